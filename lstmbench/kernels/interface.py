"""What `cpu.launch` and `gpu.launch` each supply."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Kernels(NamedTuple):
    """h is [1, B, R], c [1, B, H]. `starts`, if packed, is each step's first token and then the total."""

    backend: str
    # (x, h, weights) -> empty tensors for what `forward` saves
    allocate_saved: Callable[..., Sequence[Tensor]]
    # (x, starts, h, c, weights, save) -> the output, the last h and c, and what was saved
    forward: Callable[..., tuple[Tensor, Tensor, Tensor, Any]]
    # (x, starts, h, weights, saved, d_outputs, overwrite) -> d z, d h, d c, and one for each of weights[2:]
    backward: Callable[..., tuple[Tensor, Tensor, Tensor, Sequence[Tensor | None]]]
    # (x, starts, h, weights, y, d_z, wanted) -> those wanted of d x, d weight_ih and d weight_hh
    gradients: Callable[..., Sequence[Tensor | None]]

    def needs_eager(self, reason: str) -> RuntimeError:
        return RuntimeError(f"backend {self.backend!r} {reason}; use backend='eager'")


def refuse_second_derivative(kernels: Kernels) -> None:
    if torch.is_grad_enabled():
        raise kernels.needs_eager("has no second derivative (create_graph)")
