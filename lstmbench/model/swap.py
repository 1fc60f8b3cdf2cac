"""Turns the `nn.LSTM` modules of an existing model into ours."""

from typing import Any

from torch import nn
from torch.nn.utils import parametrize

from lstmbench.backends import check_name
from lstmbench.model.lstm import LSTM

_ARGUMENTS = (
    "input_size",
    "hidden_size",
    "num_layers",
    "bias",
    "batch_first",
    "dropout",
    "bidirectional",
    "proj_size",
)
_CACHES = ("_flat_weights", "_flat_weight_refs", "_flat_weights_names", "_all_weights")


def swap_lstms[Model: nn.Module](model: Model, backend: str = "auto") -> Model:
    """Swaps every `nn.LSTM` in `model`, itself included, and returns `model`.

    Each module is changed in place, so its parameters, its hooks and every reference to it stay as they are.
    """
    check_name(backend)
    found = {name: module for name, module in model.named_modules() if isinstance(module, nn.LSTM)}
    for name, module in found.items():
        if (kind := parametrize.type_before_parametrizations(module)) is not nn.LSTM:
            raise TypeError(
                f"{name or 'the model'} is a {kind.__name__}, whose additions to nn.LSTM would be lost"
            )
    for module in found.values():
        _convert(module, backend)
    return model


def _convert(module: Any, backend: str) -> None:
    template = LSTM(*(getattr(module, name) for name in _ARGUMENTS), device="meta", backend=backend)  # type: ignore[misc]
    state = vars(module)
    for name in _CACHES:
        state.pop(name, None)
    state.update({name: value for name, value in vars(template).items() if name not in state})
    # Parametrisations live as properties of a class that was made for this module.
    kind = type(module)
    module.__class__ = LSTM if kind is nn.LSTM else type(kind.__name__, (LSTM,), dict(vars(kind)))
