"""Inside a worker: builds a contestant that is a whole module, with the weights that everyone gets."""

import inspect
import sys
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any

from torch import nn

from lstmbench.backends import UnsupportedError
from lstmbench.errors import UsageError
from lstmbench.experiments.custom import ENTRY_POINTS
from lstmbench.model import LSTM

# The files of users' backends, by label.
FILES: dict[str, Path] = {}


def build(name: str, like: LSTM) -> nn.Module:
    """Only arguments that differ from their defaults are passed, so a module takes just those it supports."""
    kind, options = _class_of(name), like.changed_arguments()
    if name == "nn.LSTM" and like.layer_norm:
        raise UnsupportedError("nn.LSTM has no LayerNorm")
    try:
        inspect.signature(kind).bind(like.input_size, like.hidden_size, **options)
    except TypeError as error:
        raise UnsupportedError(f"{name} cannot be built for this case: {error}") from None
    module = kind(like.input_size, like.hidden_size, **options)
    if not isinstance(module, nn.Module):
        raise TypeError(f"{name} must give a torch.nn.Module, not a {type(module).__name__}")
    expected, own = dict(like.named_parameters()), dict(module.named_parameters())
    if expected.keys() != own.keys():
        raise TypeError(
            f"expected the parameters {', '.join(expected)}; {name} has {', '.join(own) or 'none'}"
        )
    module.to(like.all_weights[0][0]).train(like.training).load_state_dict(expected, strict=False)
    return module


def build_cell(like: LSTM) -> nn.LSTMCell:
    if like.changed_arguments().keys() - {"bias"}:
        raise UnsupportedError("nn.LSTMCell is one plain layer, with no other option")
    cell = nn.LSTMCell(like.input_size, like.hidden_size, like.bias).to(like.all_weights[0][0])
    cell.load_state_dict({name.removesuffix("_l0"): value for name, value in like.state_dict().items()})
    return cell


def origin(name: str) -> Path:
    """The file that a user's backend is taken from."""
    if name in FILES:
        return FILES[name]
    return Path(sys.modules[metadata.entry_points(group=ENTRY_POINTS)[name].module].__file__ or "").resolve()


def _class_of(name: str) -> Any:
    if name == "nn.LSTM":
        return nn.LSTM
    if name not in FILES:
        return metadata.entry_points(group=ENTRY_POINTS)[name].load()
    file, _, attribute = name.rpartition(":")
    if not hasattr(module := _import(FILES[name]), attribute):
        raise UsageError(f"{file} defines no {attribute}")
    return getattr(module, attribute)


@cache
def _import(file: Path) -> Any:
    """As Python would run it: its neighbours can be imported."""
    sys.path.append(str(file.parent))
    spec: Any = util.spec_from_file_location(f"lstmbench_custom_{file.stem}", file)
    sys.modules[spec.name] = module = util.module_from_spec(spec)  # TorchScript and dataclasses look there
    spec.loader.exec_module(module)
    return module
