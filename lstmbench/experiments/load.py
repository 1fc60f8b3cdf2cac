"""Reads an experiment's TOML file, and checks it against the type hints of the settings."""

import tomllib
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from lstmbench.errors import UsageError, unknown
from lstmbench.experiments.settings import Experiment, check_backends
from lstmbench.results.records import Dtype, Mode, Shape

SHIPPED = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.toml"))}
MAX_FILE_BYTES = 2**20
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def load_experiment(name: str) -> Experiment:
    """`name` is a shipped experiment's, or the path of a TOML file."""
    path = SHIPPED.get(name, Path(name))
    if not path.suffix and path.name == name and not path.exists():
        raise unknown("experiment", name, SHIPPED)
    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise ValueError("an experiment may be at most 1 MiB long")
        return _convert({"name": path.stem} | tomllib.loads(text.decode()), Experiment, "")
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name}: {error}") from None


def parse_narrowing(
    backends: list[str], shapes: list[str], modes: list[str], dtypes: list[str]
) -> dict[str, list[Any]]:
    """The command line's flags, checked, as `Experiment.resolve` takes them."""
    check_backends(backends)
    return {
        "backends": backends,
        "shapes": [_parse_shape(text) for text in shapes],
        "modes": [_convert(mode, Mode, "--mode") for mode in modes],
        "dtypes": [_convert(dtype, Dtype, "--dtype") for dtype in dtypes],
    }


def _parse_shape(text: str) -> Shape:
    sizes = text.lower().replace(",", "x").split("x")
    if len(sizes) != 3 or not all(size.strip().isdecimal() for size in sizes):
        raise UsageError(f"--shape must be TxBxH, such as 100x64x512, got {text!r}")
    return _shape([int(size) for size in sizes], "--shape")


def _convert(value: Any, hint: Any, where: str) -> Any:
    """`value` as the type `hint`, or a `UsageError` that names `where` it stands."""
    origin, options = get_origin(hint), [option for option in get_args(hint) if option is not NoneType]
    if hint is Shape:
        return _shape(value, where)
    if is_dataclass(hint):
        return _table(value, hint, where)
    if origin in (Union, UnionType):
        return _convert(value, type(value) if type(value) in options else options[-1], where)
    if origin is Literal:
        if value not in options:
            raise unknown(f"value for {where}:", value, options)
        return value
    if origin is tuple:
        if not isinstance(value, list) or not value:
            raise UsageError(f"{where} must be a list of one or more, got {value!r}")
        return tuple(_convert(each, options[0], f"{where}[{index}]") for index, each in enumerate(value))
    if type(value) is not hint and (type(value), hint) != (int, float):
        raise UsageError(f"{where} must be {_KINDS[hint]}, got {value!r}")
    if type(value) is int and abs(value) >= 2**63:
        raise UsageError(f"{where} is too large")
    return hint(value)


def _table(table: Any, kind: Any, where: str) -> Any:
    required = [f.name for f in fields(kind) if f.default is MISSING and f.default_factory is MISSING]
    values = _values(table, get_type_hints(kind), required, where)
    try:
        return kind(**values)
    except ValueError as error:
        raise UsageError(f"{where}: {error}" if where else str(error)) from None


def _values(table: Any, hints: dict[str, Any], required: list[str], where: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise UsageError(f"{where} must be a table, got {table!r}")
    for key in table:
        if key not in hints:
            raise unknown(f"key in {where}:" if where else "key", key, hints)
    for key in required:
        if key not in table:
            raise UsageError(f"{where} needs the key {key!r}")
    return {key: _convert(value, hints[key], f"{where}.{key}".lstrip(".")) for key, value in table.items()}


def _shape(value: Any, where: str) -> Shape:
    required = ["seq_len", "batch", "hidden_size"]
    if isinstance(value, list) and len(value) == len(required):
        value = dict(zip(required, value, strict=True))
    if not isinstance(value, dict):
        raise UsageError(f"{where} must be [T, B, H] or a table, got {value!r}")
    sizes = _values(value, get_type_hints(Shape), required, where)
    if min(sizes.values()) < 1:
        raise UsageError(f"every size of {where} must be at least 1")
    return Shape(**{"input_size": sizes["hidden_size"]} | sizes)
