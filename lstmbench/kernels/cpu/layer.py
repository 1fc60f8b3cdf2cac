"""One layer as a differentiable function."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from lstmbench.kernels.cpu import launch
from lstmbench.kernels.weights import Weights


def layer(
    x: Tensor, batch_sizes: Tensor | None, h: Tensor, c: Tensor, weights: Weights
) -> tuple[Tensor, Tensor, Tensor]:
    if torch.compiler.is_dynamo_compiling():  # Dynamo must not trace code that handles addresses
        return torch.compiler.disable(layer)(x, batch_sizes, h, c, weights)
    starts = None if batch_sizes is None else _starts(batch_sizes)
    if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in (*weights, x, h, c)):
        return _Layer.apply(x, starts, h, c, *weights)
    return launch.forward(x, starts, h, c, weights, save=False)[:3]


def _starts(batch_sizes: Tensor) -> Tensor:
    if batch_sizes[-1] < 0 or (batch_sizes.diff() > 0).any():
        raise ValueError("expected batch_sizes that never grow and are not negative")
    return functional.pad(batch_sizes.cumsum(0), (1, 0))


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, starts: Tensor | None, h: Tensor, c: Tensor, *weights: Any
    ) -> tuple[Tensor, Tensor, Tensor]:
        y, last_h, last_c, saved = launch.forward(x, starts, h, c, Weights(*weights), save=True)
        ctx.save_for_backward(x, h, y, *(saved or ()), *weights)
        ctx.starts = starts
        ctx.set_materialize_grads(False)
        return y, last_h, last_c

    @staticmethod
    def backward(ctx: Any, *d_outputs: Tensor | None) -> tuple[Tensor | None, ...]:
        if torch.compiler.is_dynamo_compiling():  # a compiled function has called `backward`
            return torch.compiler.disable(_Layer.backward)(ctx, *d_outputs)
        if torch.is_grad_enabled():
            raise RuntimeError("backend 'numba' has no second derivative (create_graph); use backend='eager'")
        if not all(d is None or torch._C._has_storage(d) for d in d_outputs):
            raise RuntimeError("backend 'numba' takes no batched or sparse gradients; use backend='eager'")
        x, h, y, gates, cells, *rest = ctx.saved_tensors
        weights = Weights(*rest)
        call = (x, ctx.starts, h, weights)
        last_use = not torch._C._autograd._get_current_graph_task_keep_graph()
        ctx.maybe_clear_saved_tensors()
        d_z, d_h, d_c, d_weights = launch.backward(*call, launch.Saved(gates, cells), d_outputs, last_use)
        del cells  # makes room for d x
        needs = ctx.needs_input_grad
        d_x, d_weight_ih, d_weight_hh = launch.gradients(*call, y, d_z, (needs[0], needs[4], needs[5]))
        # Autograd casts each gradient to the dtype of its tensor.
        return d_x, None, d_h, d_c, d_weight_ih, d_weight_hh, *map(d_weights.get, Weights._fields[2:])
