"""Reads an experiment's TOML file, and checks it against the type hints of the settings."""

import math
import tomllib
from dataclasses import MISSING, fields, is_dataclass
from itertools import dropwhile, product
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from lstmbench.errors import UsageError, unknown
from lstmbench.experiments.settings import MAX_CASES, Experiment, check_backends
from lstmbench.results.records import MAX_SIZE, Dtype, Mode, Shape

SHIPPED = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.toml"))}
MAX_FILE_BYTES = 2**18
MAX_LAYERS = 1000
_SHAPE_HINTS = get_type_hints(Shape)
_REQUIRED = ["seq_len", "batch", "hidden_size"]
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
            raise ValueError("an experiment may be at most 256 KiB long")
        table = tomllib.loads(text.decode("utf-8-sig"))
        if _grid_shapes(table) > MAX_CASES:  # before any is made
            raise ValueError(f"an experiment may have at most {MAX_CASES:,} cases")
        return _convert({"name": path.stem} | table, Experiment, "")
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
    """TxBxH, and then any other key of a shape, as `key=value` or, for true, `key`."""
    parts = [part.strip() for part in text.lower().split(",")]
    options = list(dropwhile(lambda part: not part[:1].isalpha(), parts))
    sizes = "x".join(parts[: len(parts) - len(options)]).split("x")
    try:
        table = dict(zip(_REQUIRED, map(int, sizes), strict=True))
        table |= tomllib.loads("\n".join(each if "=" in each else f"{each}=true" for each in options))
    except ValueError:
        raise UsageError(
            f"a shape must be TxBxH, such as 100x64x512 or 50x8x128,layers=2, got {text!r}"
        ) from None
    return _shape(table, "the shape")


def _convert(value: Any, hint: Any, where: str) -> Any:
    """`value` as the type `hint`, or a `UsageError` that names `where` it stands."""
    origin, options = get_origin(hint), [option for option in get_args(hint) if option is not NoneType]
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
        if options[0] is Shape:
            grids = (_grid(each, f"{where}[{index}]") for index, each in enumerate(value))
            return tuple(shape for grid in grids for shape in grid)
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


def _grid_shapes(value: Any) -> int:
    """How many shapes the tables anywhere in `value` stand for."""
    if isinstance(value, dict) and "seq_len" in value:
        return math.prod(len(each) for each in value.values() if isinstance(each, list))
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return sum(map(_grid_shapes, parts))


def _grid(value: Any, where: str) -> list[Shape]:
    """Every combination of the keys that have a list of values."""
    if isinstance(value, list) and len(value) == len(_REQUIRED):
        value = dict(zip(_REQUIRED, value, strict=True))
    if not isinstance(value, dict):
        raise UsageError(f"{where} must be [T, B, H] or a table, got {value!r}")
    lists = [each if isinstance(each, list) else [each] for each in value.values()]
    if not all(lists):
        raise UsageError(f"{where} has an empty list")
    return [_shape(dict(zip(value, each, strict=True)), where) for each in product(*lists)]


def _shape(table: dict[str, Any], where: str) -> Shape:
    values = _values(table, _SHAPE_HINTS, _REQUIRED, where)
    shape = Shape(**{"input_size": values["hidden_size"]} | values)
    if min(shape[:5]) < 1 or shape.threads < 0:
        raise UsageError(f"every size of {where} must be at least 1")
    if max(shape[:4]) > MAX_SIZE or shape.layers > MAX_LAYERS:
        raise UsageError(f"every size of {where} may be at most {MAX_SIZE:,}, and layers {MAX_LAYERS:,}")
    if not 0 <= shape.proj_size < shape.hidden_size:
        raise UsageError(f"proj_size of {where} must be at least 0 and less than hidden_size")
    if not 0 <= shape.dropout < 1 or (shape.dropout and shape.layers == 1):
        raise UsageError(
            f"dropout of {where} must be at least 0 and less than 1, and needs two layers or more"
        )
    return shape
