"""A fused layer as a differentiable function. `cpu.launch` and `gpu.launch` each supply the kernels."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lstmbench.kernels.weights import Weights


class Kernels(NamedTuple):
    """Each function starts with x and `starts`: for a packed batch, each step's first token and the total."""

    backend: str
    # (x, starts, h, c, weights, save) -> the output, the last h and c, and what was saved
    forward: Callable[..., tuple[Tensor, Tensor, Tensor, Any]]
    # (x, starts, h, weights, saved, d_outputs, overwrite) -> d z, d h, d c, the vectors' gradients by name
    backward: Callable[..., tuple[Tensor, Tensor, Tensor, dict[str, Tensor]]]
    # (x, starts, h, weights, y, d_z, wanted) -> those wanted of d x, d weight_ih and d weight_hh
    gradients: Callable[..., Sequence[Tensor | None]]


def layer(
    kernels: Kernels, x: Tensor, batch_sizes: Tensor | None, h: Tensor, c: Tensor, weights: Weights
) -> tuple[Tensor, Tensor, Tensor]:
    if torch.compiler.is_dynamo_compiling():  # Dynamo must not trace code that handles addresses
        return torch.compiler.disable(layer)(kernels, x, batch_sizes, h, c, weights)
    _check_weights(weights, x, h.shape[1])
    starts = None if batch_sizes is None else _starts(batch_sizes)
    if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in (*weights, x, h, c)):
        return _Layer.apply(kernels, starts, x, h, c, *weights)
    return kernels.forward(x, starts, h, c, weights, False)[:3]


def _check_weights(weights: Weights, x: Tensor, hidden: int) -> None:
    """Anything can be assigned to a parameter, and a kernel would read past its end."""
    gates, cell, device = (4 * hidden,), (hidden,), x.device
    shapes = ((*gates, x.shape[-1]), (*gates, hidden), gates, gates, None, gates, gates, cell, cell)
    for name, tensor, shape in zip(Weights._fields, weights, shapes, strict=True):
        if tensor is not None and (tensor.shape != shape or tensor.device != device):
            got = f"{tuple(tensor.shape)} on {tensor.device}"
            raise RuntimeError(f"expected {name} of shape {shape} on {device}, got {got}")


def _starts(batch_sizes: Tensor) -> Tensor:
    if batch_sizes[-1] < 0 or (batch_sizes.diff() > 0).any():
        raise ValueError("expected batch_sizes that never grow and are not negative")
    return functional.pad(batch_sizes.cumsum(0), (1, 0))


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, kernels: Kernels, starts: Tensor | None, x: Tensor, h: Tensor, c: Tensor, *weights: Any
    ) -> tuple[Tensor, Tensor, Tensor]:
        y, last_h, last_c, saved = kernels.forward(x, starts, h, c, Weights(*weights), True)
        ctx.save_for_backward(x, h, y, *weights, *saved)
        ctx.kernels, ctx.starts = kernels, starts
        ctx.set_materialize_grads(False)
        return y, last_h, last_c

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor | None) -> tuple[Tensor | None, ...]:
        if torch.compiler.is_dynamo_compiling():  # a compiled function has called `backward`
            return torch.compiler.disable(_Layer.backward)(ctx, *d_outputs)
        kernels = ctx.kernels
        if torch.is_grad_enabled():
            raise _needs_eager(kernels, "has no second derivative (create_graph)")
        if not all(d is None or torch._C._has_storage(d) for d in d_outputs):
            raise _needs_eager(kernels, "takes no batched or sparse gradients")
        x, h, y, *saved = ctx.saved_tensors
        weights, saved = Weights(*saved[: len(Weights._fields)]), saved[len(Weights._fields) :]
        call = (x, ctx.starts, h, weights)
        last_use = not torch._C._autograd._get_current_graph_task_keep_graph()
        ctx.maybe_clear_saved_tensors()
        d_z, d_h, d_c, d_vectors = kernels.backward(*call, saved, d_outputs, last_use)
        del saved  # makes room for d x
        wants_x, _, _, wants_ih, wants_hh = ctx.needs_input_grad[2:7]
        d_x, d_weight_ih, d_weight_hh = kernels.gradients(*call, y, d_z, (wants_x, wants_ih, wants_hh))
        # Autograd casts each gradient to the dtype of its tensor.
        return None, None, d_x, d_h, d_c, d_weight_ih, d_weight_hh, *map(d_vectors.get, Weights._fields[2:])


def _needs_eager(kernels: Kernels, reason: str) -> RuntimeError:
    return RuntimeError(f"backend {kernels.backend!r} {reason}; use backend='eager'")
