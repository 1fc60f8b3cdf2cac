"""A shortcut for calls of one step, where checking a call and choosing a backend cost more than the step."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from lstmbench.backends.interface import Backend, Call

if TYPE_CHECKING:
    from lstmbench.model.lstm import LSTM


def begin(
    model: "LSTM", backend: Backend, call: Call, given: tuple[Tensor, ...], y: Tensor
) -> "Stream | None":
    """None if the backend has no shortcut, or if the weights are not simply the module's parameters."""
    weights = [id(tensor) for layer in call.weights for tensor in layer if tensor is not None]
    if weights != list(map(id, model._parameters.values())) or not (step := backend.stepper(call)):
        return None
    return Stream(model, given, y, step)


class Stream:
    """Repeats a call that has gone the long way, for as long as nothing but the values has changed."""

    def __init__(
        self, model: "LSTM", given: tuple[Tensor, ...], y: Tensor, step: Callable[..., bool]
    ) -> None:
        tensors = (*given, *model._parameters.values())
        # torch.compile's own check: each tensor's type, dtype, device, sizes and strides, and the thread's
        # autocast, tracing and dispatch modes.
        guards: Any = torch._C._dynamo.guards.TensorGuards
        self._unchanged = guards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None).check
        self._settings = (model.training, model.dropout, model.batch_first, *model._parameters)
        self._like_y, self._step = torch.empty_like(y), step

    def repeat(self, model: "LSTM", x: Any, state: Any) -> tuple[Tensor, tuple[Tensor, Tensor]] | None:
        parameters = model._parameters
        if (
            type(state) is not tuple
            or len(state) != 2
            or torch.is_grad_enabled()
            or forward_ad._current_level >= 0
            or (model.training, model.dropout, model.batch_first, *parameters) != self._settings
            or not self._unchanged(x, *state, *parameters.values())
        ):
            return None
        y, h, c = torch.empty_like(self._like_y), torch.empty_like(state[0]), torch.empty_like(state[1])
        return (y, (h, c)) if self._step(x, *state, y, h, c, *parameters.values()) else None
