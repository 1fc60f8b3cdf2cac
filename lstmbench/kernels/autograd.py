"""A fused layer as a differentiable function."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from lstmbench.kernels import operators
from lstmbench.kernels.interface import Kernels, refuse_second_derivative
from lstmbench.kernels.weights import Weights

_SAVED = 3 + len(Weights._fields)  # what the kernels saved follows x, h, y and the weights


def differentiable(kernels: Kernels) -> Callable[..., tuple[Tensor, Tensor, Tensor]]:
    operator = operators.register(kernels)

    def layer(
        x: Tensor, batch_sizes: Tensor | None, h: Tensor, c: Tensor, weights: Weights
    ) -> tuple[Tensor, Tensor, Tensor]:
        _check_weights(weights, x, c.shape[2], h.shape[2])
        starts = None if batch_sizes is None else _starts(batch_sizes)
        save = torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in (*weights, x, h, c))
        if torch.compiler.is_dynamo_compiling():  # Dynamo must not trace code that handles addresses
            return tuple(operator(save, starts, x, h, c, *weights)[:3])  # type: ignore[return-value]
        if save:
            return _apply(kernels, starts, x, h, c, *weights)
        return kernels.forward(x, starts, h, c, weights, False)[:3]

    return layer


def _check_weights(weights: Weights, x: Tensor, hidden: int, outputs: int) -> None:
    """Anything can be assigned to a parameter, and a kernel would read past its end."""
    gates, cell, device = (4 * hidden,), (hidden,), x.device
    projection = (outputs, hidden) if outputs < hidden else None
    shapes = ((*gates, x.shape[-1]), (*gates, outputs), gates, gates, projection, gates, gates, cell, cell)
    if projection and weights.weight_hr is None:
        raise RuntimeError(f"expected weight_hr of shape {projection}, got None")
    for n, tensor in enumerate(weights):
        if tensor is not None and (tensor.shape != shapes[n] or tensor.device != device):
            got = f"{tuple(tensor.shape)} on {tensor.device}"
            raise RuntimeError(f"expected {Weights._fields[n]} of shape {shapes[n]} on {device}, got {got}")


def _starts(batch_sizes: Tensor) -> Tensor:
    if batch_sizes[-1] < 0 or (batch_sizes.diff() > 0).any():
        raise ValueError("expected batch_sizes that never grow and are not negative")
    return functional.pad(batch_sizes.cumsum(0), (1, 0))


class FusedLSTM(torch.autograd.Function):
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
            return torch.compiler.disable(FusedLSTM.backward)(ctx, *d_outputs)
        kernels = ctx.kernels
        refuse_second_derivative(kernels)
        if not all(d is None or torch._C._has_storage(d) for d in d_outputs):
            raise kernels.needs_eager("takes no batched or sparse gradients")
        tensors = ctx.saved_tensors
        (x, h, y), weights, saved = tensors[:3], Weights._make(tensors[3:_SAVED]), tensors[_SAVED:]
        last_use = not torch._C._autograd._get_current_graph_task_keep_graph()
        ctx.maybe_clear_saved_tensors()
        d_z, d_h, d_c, d_vectors = kernels.backward(x, ctx.starts, h, weights, saved, d_outputs, last_use)
        del tensors, saved  # makes room for d x
        wants_x, _, _, wants_ih, wants_hh = ctx.needs_input_grad[2:7]
        d_x, d_ih, d_hh = kernels.gradients(x, ctx.starts, h, weights, y, d_z, (wants_x, wants_ih, wants_hh))
        # Autograd casts each gradient to the dtype of its tensor.
        return None, None, d_x, d_h, d_c, d_ih, d_hh, *d_vectors


# Goes around a wrapper that only serves torch.func, which the fused backends refuse.
_apply = super(torch.autograd.Function, FusedLSTM).apply
