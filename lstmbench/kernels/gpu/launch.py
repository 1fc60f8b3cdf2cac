"""The functions of `autograd.Kernels` on a GPU. Every product that is not recurrent is left to cuBLAS."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from lstmbench.kernels.gpu.backward import backward_kernel
from lstmbench.kernels.gpu.cell import STATISTICS_STRIDE
from lstmbench.kernels.gpu.forward import forward_kernel
from lstmbench.kernels.gpu.plan import Gpu, Layer, Plan, choose, stepwise
from lstmbench.kernels.weights import Weights

# The gates; for training also the cells, with LayerNorm the statistics, and with a projection its input.
Saved = Sequence[Tensor]


def plan_for(device: torch.device, dtype: torch.dtype, batch: int, weights: Weights) -> Plan:
    exact = dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision != "tf32"
    layer = Layer(weights.weight_hh.shape[0] // 4, weights.layer_norm, exact)
    return choose(layer, batch, _describe(device)) if weights.weight_hr is None else stepwise(layer)


@cache
def _describe(device: torch.device) -> Gpu:
    if device.type != "cuda":
        return Gpu(1, 1 << 20)  # the interpreter runs one program at a time, so it gets no teams
    properties: Any = torch.cuda.get_device_properties(device)
    return Gpu(properties.multi_processor_count, properties.shared_memory_per_block_optin)


def allocate_saved(x: Tensor, h: Tensor, weights: Weights) -> Saved:
    gates = x.new_empty(math.prod(x.shape[:-1]), weights.weight_hh.shape[0])
    return gates, *_beside_gates(gates, h, weights)


def _beside_gates(gates: Tensor, h: Tensor, weights: Weights) -> Saved:
    tokens, hidden = gates.shape[0], gates.shape[1] // 4
    saved = [gates.new_empty(h.shape[1] + tokens, hidden)]
    if weights.layer_norm:
        saved.append(gates.new_empty(tokens, STATISTICS_STRIDE.value, dtype=torch.float32))
    if weights.weight_hr is not None:
        saved.append(gates.new_empty(tokens, hidden))
    return saved


def forward(
    x: Tensor, starts: Tensor | None, h: Tensor, c: Tensor, weights: Weights, save: bool
) -> tuple[Tensor, Tensor, Tensor, Saved]:
    gates = torch.mm(x.flatten(0, -2), weights.weight_ih.t())  # first, so the GPU works while Python does
    (_, batch, hidden), widths, weight_hr = c.shape, _widths(x, starts), weights.weight_hr
    plan = plan_for(x.device, x.dtype, batch, weights)
    saved = (gates, *_beside_gates(gates, h, weights)) if save else (gates,)
    y = x.new_empty(*x.shape[:-1], h.shape[2])
    m = (
        y if weight_hr is None else saved[-1] if save else x.new_empty(len(gates), hidden)
    )  # before projection
    common = (forward_kernel, plan, batch, starts, saved, weights, _contiguous(weights[2:4]), m)
    if plan.resident:
        last = (x.new_empty(1, batch, hidden), x.new_empty(1, batch, hidden))
        _launcher(*common, _contiguous((h, c)), last)(0, len(widths))
        return y, *last, saved

    last_h, last_c = _running_state(x, h, c, h.shape, c.shape)
    state = (last_h if weight_hr is None else x.new_zeros(c.shape), last_c)
    launch, h, transposed = _launcher(*common, state, state), last_h[0], weights.weight_hh.t()
    for step, (z, width) in enumerate(zip(gates.split(widths), widths, strict=True)):
        live_h = h if width == batch else h[:width]
        z.addmm_(live_h, transposed)
        launch(step, step + 1)
        if weight_hr is not None:
            torch.mm(state[0][0, :width], weight_hr.t(), out=live_h)
    if weight_hr is not None:
        torch.mm(m, weight_hr.t(), out=y.view(len(m), -1))
    return y, last_h, last_c.to(x.dtype), saved


def backward(
    x: Tensor,
    starts: Tensor | None,
    h: Tensor,
    weights: Weights,
    saved: Saved,
    d_outputs: Sequence[Tensor | None],
    overwrite: bool,
) -> tuple[Tensor, Tensor, Tensor, Sequence[Tensor | None]]:
    batch, widths, weight_hr, d_weight_hr = h.shape[1], _widths(x, starts), weights.weight_hr, None
    plan = plan_for(x.device, x.dtype, batch, weights)
    d_z, *beside, d_y, d_h, d_c = _contiguous((*saved, *d_outputs))
    d_z, hidden = d_z if overwrite else d_z.clone(), plan.hidden
    allocate = x.new_empty if plan.resident else x.new_zeros
    sums = allocate(-(-batch // plan.rows), plan.sum_words, dtype=torch.float32)
    common = (backward_kernel, plan, batch, starts, (d_z, *beside), weights, sums)
    if plan.resident:
        first = (x.new_empty(1, batch, hidden), x.new_empty(1, batch, hidden))
        _launcher(*common, d_y, (d_h, d_c), first)(0, len(widths))
    else:
        state = first = _running_state(x, d_h, d_c, h.shape, (1, batch, hidden))
        if weight_hr is not None:
            # Each token's whole gradient is summed here, and reaches the kernel as that of the state.
            d_projected = x.new_zeros(len(d_z), h.shape[2]) if d_y is None else d_y.flatten(0, -2).clone()
            by_step, state, d_y = d_projected.split(widths), (x.new_zeros(1, batch, hidden), first[1]), None
        launch, d_h = _launcher(*common, d_y, state, state), first[0][0]
        for step, (rows, width) in reversed(list(enumerate(zip(d_z.split(widths), widths, strict=True)))):
            live_d_h = d_h if width == batch else d_h[:width]
            if weight_hr is not None:
                torch.mm(by_step[step].add_(live_d_h), weight_hr, out=state[0][0, :width])
            launch(step, step + 1)
            torch.mm(rows, weights.weight_hh, out=live_d_h)
        if weight_hr is not None:
            d_weight_hr = torch.mm(d_projected.t(), beside[-1])

    sizes = [4 * hidden] * 3 + [hidden] * 2 if plan.layer_norm else [4 * hidden]
    d_bias, *d_norms = sums.sum(0).to(x.dtype).split_with_sizes(sizes)
    d_biases = [None if weights.bias_ih is None else d_bias] * 2
    return d_z, *first, (*d_biases, d_weight_hr, *(d_norms if plan.layer_norm else [None] * 4))


def gradients(
    x: Tensor,
    starts: Tensor | None,
    h: Tensor,
    weights: Weights,
    y: Tensor,
    d_z: Tensor,
    wanted: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    wants_x, wants_ih, wants_hh = wanted
    d_hh = _weight_hh_gradient(starts, h[0], y.flatten(0, -2), d_z) if wants_hh else None
    d_ih = torch.mm(d_z.t(), x.flatten(0, -2)) if wants_ih else None
    return torch.mm(d_z, weights.weight_ih).view(x.shape) if wants_x else None, d_ih, d_hh


def _weight_hh_gradient(starts: Tensor | None, h: Tensor, y: Tensor, d_z: Tensor) -> Tensor:
    """d z^T times each token's earlier h, which is the first state, and after that the output."""
    batch = h.shape[0]
    if starts is None:
        earlier = y[:-batch]
    else:
        widths = starts.diff()
        tokens = torch.arange(batch, y.shape[0]) - widths[:-1].repeat_interleave(widths[1:])
        earlier = y[tokens.to(y.device, non_blocking=True)]
    return torch.mm(d_z[:batch].t(), h).addmm_(d_z[batch:].t(), earlier)


def _widths(x: Tensor, starts: Tensor | None) -> list[int]:
    return [x.shape[1]] * x.shape[0] if starts is None else starts.diff().tolist()


def _contiguous(tensors: Sequence[Tensor | None]) -> tuple[Any, ...]:
    return tuple(t if t is None else t.contiguous() for t in tensors)


def _running_state(
    x: Tensor, h: Tensor | None, c: Tensor | None, h_shape: Sequence[int], c_shape: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """Copies that pass from launch to launch: h as cuBLAS takes it, and c in float32."""
    own_h, own_c = x.new_empty(h_shape), x.new_empty(c_shape, dtype=torch.float32)
    return own_h.zero_() if h is None else own_h.copy_(h), own_c.zero_() if c is None else own_c.copy_(c)


def _launcher(
    kernel: Any, plan: Plan, batch: int, starts: Tensor | None, saved: Saved, weights: Weights, *rest: Any
) -> Callable[[int, int], None]:
    """A function that runs `kernel` on a range of steps."""
    gates = saved[0]
    starts = None if starts is None else starts.to(gates.device, non_blocking=True)
    mail = gates.new_zeros(batch, plan.mail_words, dtype=torch.int32) if plan.team > 1 else None
    held = (weights.weight_hh.contiguous(), _contiguous(weights[5:]))
    buffers = (*saved[: 2 + plan.layer_norm], None, None)[:3]  # the gates, the cells and the statistics
    arguments = (batch, starts, *buffers, *held, mail, *rest, plan)
    teams = -(-batch // plan.team_rows)
    wave = plan.wave or teams
    # A team waits for its members, so the driver must promise that all of them run at once.
    options = {"num_warps": plan.warps, "launch_cooperative_grid": plan.team > 1, "enable_fp_fusion": True}
    again = None

    def launch(first: int, end: int) -> None:
        nonlocal again
        with torch.cuda.device_of(gates):
            if again:
                again(first, end, 0, *arguments)
                return
            for first_team in range(0, teams, wave):
                grid = (min(wave, teams - first_team) * plan.team, 1, 1)
                compiled = kernel[grid](first, end, first_team, *arguments, **options)
        if compiled is not None and not plan.resident:  # the interpreter compiles nothing
            again = compiled[grid]  # skips the look-up, which takes as long as a step does

    return launch
