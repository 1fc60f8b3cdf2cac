"""What a backend is: a function over plain tensors, and the reason why it cannot run a call."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from lstmbench.kernels.weights import Weights

# The output, the final h and the final c.
Result = tuple[Tensor, Tensor, Tensor]

# One layer, first step to last: (x, batch_sizes, h [1, B, R], c [1, B, H], weights), all of one dtype.
# x and batch_sizes are as in `Call`, and the output is laid out like x. Tensors may have any strides.
Layer = Callable[[Tensor, Tensor | None, Tensor, Tensor, Weights], Result]


class Call(NamedTuple):
    """One call of a whole stack of L layers in D directions. Shapes have been checked."""

    x: Tensor  # [T, B, I]; packed, [tokens, I]
    batch_sizes: Tensor | None  # packed: the rows in each step, never growing; int64, on the CPU
    h: Tensor  # [L * D, B, R]
    c: Tensor  # [L * D, B, H]
    weights: list[Weights]  # L * D, each layer's reverse direction after its forward one
    bidirectional: bool
    dropout: float
    training: bool
    device: str  # its type, such as "cuda"
    autocast: torch.dtype | None  # as `autocast_dtype` gives it

    @property
    def dtype(self) -> torch.dtype:
        """The dtype to compute in: the weights', unless autocast lowers it."""
        return self.autocast or self.weights[0].weight_ih.dtype


def autocast_dtype(device: str, weights: torch.dtype) -> torch.dtype | None:
    """What autocast lowers these weights to, if it is on."""
    if (device in ("cpu", "cuda") or torch.amp.is_autocast_available(device)) and torch.is_autocast_enabled(
        device
    ):
        return None if weights == torch.float64 else torch.get_autocast_dtype(device)
    return None


class Backend(NamedTuple):
    run: Callable[[Call], Result]
    # Ends the sentence "backend 'name' ...", or is None when the backend can run the call.
    refusal: Callable[[Call], str | None] = lambda call: None
    # Names what really runs, for backends that choose between kernels. It may run the call.
    kernel: Callable[[Call], str] = lambda call: ""
    # After a call of one step without gradients: a quicker way to repeat it. See `model.streaming`.
    stepper: Callable[[Call], Callable[..., bool] | None] = lambda call: None


def unavailable(reason: str) -> Backend:
    """Stands in for a backend whose library is missing."""

    def run(call: Call) -> Result:
        raise RuntimeError(reason)

    return Backend(run, lambda call: reason)
