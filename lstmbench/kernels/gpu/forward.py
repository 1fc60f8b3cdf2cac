"""The forward kernel."""

import triton
import triton.language as tl

from lstmbench.kernels.gpu import cell, recurrence
from lstmbench.kernels.gpu.cell import STATISTICS, STATISTICS_STRIDE
from lstmbench.kernels.gpu.tiles import (
    as_gates,
    fetch,
    load,
    load_gates,
    only_if,
    own_place,
    step_tokens,
    store_gates,
)


@triton.jit
def _store_statistics(pointers: tl.tensor, values: tl.tuple, unit: tl.tensor, active: tl.tensor) -> None:
    # Written as the first columns of a whole tile, which spares a trip through shared memory.
    columns = tl.where(unit == 0, values[0], 0.0)
    for n in tl.static_range(1, STATISTICS):
        columns = tl.where(unit == n, values[n], columns)
    tl.store(pointers + unit, columns, active & (unit < STATISTICS_STRIDE))


@triton.jit(do_not_specialize=["first", "end", "first_team", "batch"])
def forward_kernel(
    first: tl.int32,  # runs steps first to end - 1
    end: tl.int32,
    first_team: tl.int32,
    batch: tl.int32,
    starts: tl.tensor,  # packed: [T + 1], each step's first token
    gates: tl.tensor,  # [tokens, 4H]: W_x x, plus W_h h unless the plan holds W_h; leaves as saved gates
    cells: tl.tensor,  # training: [B + tokens, H], the first c and then every c'
    statistics: tl.tensor,  # training with LayerNorm: [tokens, STATISTICS]
    weight_hh: tl.tensor,
    norm_weights: tl.tuple,
    mail: tl.tensor,
    biases: tl.tuple,
    y: tl.tensor,  # [tokens, H]
    state_in: tl.tuple,  # h and c, [B, H]
    state_out: tl.tuple,
    plan: tl.constexpr,
) -> None:
    H: tl.constexpr = plan.hidden
    if not plan.resident:
        end = first + 1  # so that the compiler drops the loop and the registers that it carries
    own = own_place(first_team, batch, plan)
    row, unit, exists = own[:3]
    real, in_weights = unit < H, unit + 0 * row
    h, c = load(state_in[0], row * H + unit, exists), load(state_in[1], row * H + unit, exists)
    bias = load_gates(biases[0], in_weights, exists, H) + load_gates(biases[1], in_weights, exists, H)
    norms = cell.load_norms(norm_weights, in_weights, exists, plan)
    if plan.resident:
        held = recurrence.hold_weights(weight_hh, False, plan)
    if cells is not None:
        tl.store(cells + (row * H + unit), c, only_if(first == 0, exists))

    token, active = step_tokens(starts, first, first < end, batch, row)
    projected = fetch(gates, token * (4 * H) + unit, active & real, 4, H)
    step = first
    while step < end:
        z = as_gates(projected) + bias
        if plan.resident:
            z += recurrence.to_gates(held, h, mail, (step + 1) & 1, batch, own, plan)
            # Asked for a step early, so that memory's latency passes during this one.
            token, active = step_tokens(starts, step + 1, step + 1 < end, batch, row)
            projected = fetch(gates, token * (4 * H) + unit, active & real, 4, H)
        token, active = step_tokens(starts, step, step < end, batch, row)
        live = active & real
        new_h, new_c, saved_gates, saved_statistics = cell.step(z, c, norms, real, y.dtype.element_ty, plan)
        h, c = tl.where(live, new_h, h), tl.where(live, new_c, c)
        tl.store(y + (token * H + unit), h, live)
        if cells is not None:
            store_gates(gates + (token * (4 * H) + unit), saved_gates, live, H)
            tl.store(cells + ((batch + token) * H + unit), c, live)
            if plan.layer_norm:
                _store_statistics(statistics + token * STATISTICS_STRIDE, saved_statistics, unit, active)
        step += 1

    tl.store(state_out[0] + (row * H + unit), h, exists)
    tl.store(state_out[1] + (row * H + unit), c, exists)
