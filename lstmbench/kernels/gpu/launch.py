"""Runs the kernels over a whole sequence, with every product that is not recurrent left to cuBLAS."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from triton import cdiv

from lstmbench.kernels.gpu.backward import backward_kernel
from lstmbench.kernels.gpu.cell import STATISTICS_STRIDE
from lstmbench.kernels.gpu.forward import forward_kernel
from lstmbench.kernels.gpu.plan import Plan
from lstmbench.kernels.weights import Weights


class Steps(NamedTuple):
    widths: list[int]  # rows in each step
    starts: Tensor | None  # packed: each step's first token, and the total, on the device


class Saved(NamedTuple):
    gates: Tensor
    cells: Tensor | None
    statistics: Tensor | None


def _launcher(
    kernel: Any, plan: Plan, steps: Steps, saved: Saved, weights: Weights, *rest: Any
) -> Callable[[int, int], None]:
    """A function that runs `kernel` on a range of steps."""
    batch = steps.widths[0]
    mail = saved.gates.new_zeros(batch, plan.mail_words, dtype=torch.int32) if plan.team > 1 else None
    arguments = (batch, steps.starts, *saved, weights.weight_hh, weights[5:], mail, *rest, plan)
    teams = cdiv(batch, plan.team_rows)
    wave = plan.wave or teams
    # A team waits for its members, so the driver must promise that all of them run at once.
    options = {"num_warps": plan.warps, "launch_cooperative_grid": plan.team > 1, "enable_fp_fusion": True}
    again = None

    def launch(first: int, end: int) -> None:
        nonlocal again
        if again:
            again(first, end, 0, *arguments)
            return
        for first_team in range(0, teams, wave):
            grid = (min(wave, teams - first_team) * plan.team, 1, 1)
            compiled = kernel[grid](first, end, first_team, *arguments, **options)
        if compiled is not None and not plan.resident:  # the interpreter compiles nothing
            again = compiled[grid]  # skips the look-up, which takes as long as a step does

    return launch


def forward(
    x: Tensor, h: Tensor, c: Tensor, weights: Weights, steps: Steps, plan: Plan, training: bool
) -> tuple[Tensor, Tensor, Tensor, Saved]:
    """The output, the final h and c, and what `backward` needs if `training`. Tensors are contiguous."""
    gates = torch.mm(x.flatten(0, -2), weights.weight_ih.t())
    saved = Saved(
        gates,
        x.new_empty(len(h) + len(gates), plan.hidden) if training else None,
        x.new_empty(len(gates), STATISTICS_STRIDE.value, dtype=torch.float32)
        if training and plan.layer_norm
        else None,
    )
    y = x.new_empty(*x.shape[:-1], plan.hidden)
    biases = (weights.bias_ih, weights.bias_hh)
    if plan.resident:
        final = (torch.empty_like(h), torch.empty_like(c))
        _launcher(forward_kernel, plan, steps, saved, weights, biases, y, (h, c), final)(0, len(steps.widths))
        return y, *final, saved

    h, c = state = (h.clone(), c.to(torch.float32, copy=True))
    launch = _launcher(forward_kernel, plan, steps, saved, weights, biases, y, state, state)
    transposed = weights.weight_hh.t()
    for step, (z, width) in enumerate(zip(gates.split(steps.widths), steps.widths, strict=True)):
        z.addmm_(h if width == steps.widths[0] else h[:width], transposed)
        launch(step, step + 1)
    return y, h, c.to(h.dtype), saved


def backward(
    dy: Tensor | None,
    dh: Tensor | None,
    dc: Tensor | None,
    saved: Saved,
    weights: Weights,
    steps: Steps,
    plan: Plan,
) -> tuple[Tensor, Tensor, Tensor]:
    """Turns the saved gates into dz. Gives the gradients of the first h and c, then `plan.sum_words` more."""
    dz, batch = saved.gates, steps.widths[0]
    sums_shape = (cdiv(batch, plan.rows), plan.sum_words)
    if plan.resident:
        sums = dz.new_empty(sums_shape, dtype=torch.float32)
        first = (dz.new_empty(batch, plan.hidden), dz.new_empty(batch, plan.hidden))
        _launcher(backward_kernel, plan, steps, saved, weights, sums, dy, (dh, dc), first)(
            0, len(steps.widths)
        )
        return *first, sums.sum(0).to(dz.dtype)

    sums = dz.new_zeros(sums_shape, dtype=torch.float32)
    dh = dz.new_zeros(batch, plan.hidden) if dh is None else dh.clone()
    dc = torch.zeros_like(dh, dtype=torch.float32) if dc is None else dc.to(torch.float32, copy=True)
    launch = _launcher(backward_kernel, plan, steps, saved, weights, sums, dy, (dh, dc), (dh, dc))
    each = dz.split(steps.widths)
    for step, width in reversed(list(enumerate(steps.widths))):
        launch(step, step + 1)
        torch.mm(each[step], weights.weight_hh, out=dh if width == batch else dh[:width])
    return dh, dc.to(dz.dtype), sums.sum(0).to(dz.dtype)
