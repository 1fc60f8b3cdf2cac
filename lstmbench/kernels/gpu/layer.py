"""The fused layer as autograd sees it."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from lstmbench.kernels.gpu import launch
from lstmbench.kernels.gpu.launch import Saved, Steps
from lstmbench.kernels.gpu.plan import Gpu, Layer, Plan, choose
from lstmbench.kernels.weights import Weights


def layer(
    x: Tensor, batch_sizes: Tensor | None, h: Tensor, c: Tensor, weights: Weights
) -> tuple[Tensor, Tensor, Tensor]:
    if batch_sizes is None:
        steps = Steps([len(h)] * len(x), None)
    else:
        steps = Steps(batch_sizes.tolist(), functional.pad(batch_sizes.cumsum(0), (1, 0)).to(x.device))
    plan = plan_for(x.device, x.dtype, len(h), c.shape[1], weights.layer_norm)
    tensors = _contiguous(x, h, c, *weights)
    with torch.cuda.device_of(x):
        if torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors):
            return _Layer.apply(steps, plan, *tensors)
        x, h, c, *rest = tensors
        return launch.forward(x, h, c, Weights(*rest), steps, plan, training=False)[:3]


def plan_for(device: torch.device, dtype: torch.dtype, batch: int, hidden: int, layer_norm: bool) -> Plan:
    exact = dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision != "tf32"
    return choose(Layer(hidden, layer_norm, exact), batch, _describe(device))


@cache
def _describe(device: torch.device) -> Gpu:
    if device.type != "cuda":
        return Gpu(1, 1 << 20)  # the interpreter runs one program at a time, so it gets no teams
    properties: Any = torch.cuda.get_device_properties(device)
    return Gpu(properties.multi_processor_count, properties.shared_memory_per_block_optin)


def _contiguous(*tensors: Tensor | None) -> list[Any]:
    return [t if t is None else t.contiguous() for t in tensors]


def _weight_hh_gradient(dz: Tensor, h: Tensor, y: Tensor, steps: Steps) -> Tensor:
    """dz^T times each token's earlier h, which is the first state, and after that the output."""
    batch = len(h)
    if steps.starts is None:
        earlier = y[:-batch]
    else:
        widths = steps.starts.diff()
        back = widths[:-1].repeat_interleave(widths[1:], output_size=len(y) - batch)
        earlier = y[torch.arange(batch, len(y), device=y.device) - back]
    return torch.mm(dz[:batch].t(), h).addmm_(dz[batch:].t(), earlier)


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, steps: Steps, plan: Plan, x: Tensor, h: Tensor, c: Tensor, *weights: Any) -> Any:
        y, final_h, final_c, saved = launch.forward(x, h, c, Weights(*weights), steps, plan, training=True)
        ctx.steps, ctx.plan = steps, plan
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(x, h, y, *saved, *weights)
        return y, final_h, final_c

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        if torch.is_grad_enabled():
            raise RuntimeError("backend 'triton' has no second derivative; use backend='eager'")
        x, h, y, dz, cells, statistics, *rest = ctx.saved_tensors
        weights = Weights(*rest)
        if torch._C._autograd._get_current_graph_task_keep_graph():
            dz = dz.clone()  # the kernel overwrites the gates, and another backward pass may want them
        dy, dh, dc = _contiguous(*gradients)
        dh, dc, vectors = launch.backward(
            dy, dh, dc, Saved(dz, cells, statistics), weights, ctx.steps, ctx.plan
        )
        # The cells go before the gradients come, which lowers the peak.
        ctx.maybe_clear_saved_tensors()
        del cells, statistics

        wants_x, _, _, wants_ih, wants_hh = ctx.needs_input_grad[2:7]
        d_hh = _weight_hh_gradient(dz, h, y.flatten(0, -2), ctx.steps) if wants_hh else None
        d_ih = torch.mm(dz.t(), x.flatten(0, -2)) if wants_ih else None
        dx = torch.mm(dz, weights.weight_ih).view_as(x) if wants_x else None
        hidden = ctx.plan.hidden
        d_bias, *d_norms = vectors.split([4 * hidden] * 3 + [hidden] * 2) if weights.layer_norm else [vectors]
        d_bias = None if weights.bias_ih is None else d_bias
        return None, None, dx, dh, dc, d_ih, d_hh, d_bias, d_bias, None, *(d_norms or [None] * 4)
