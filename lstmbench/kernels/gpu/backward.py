"""The backward kernel."""

import triton
import triton.language as tl

from lstmbench.kernels.gpu import cell, recurrence
from lstmbench.kernels.gpu.cell import STATISTICS, STATISTICS_STRIDE
from lstmbench.kernels.gpu.tiles import (
    as_gates,
    fetch,
    load,
    only_if,
    own_place,
    split_gates,
    step_tokens,
    store_gates,
)


@triton.jit
def _fetch_step(
    buffers: tl.tuple,
    starts: tl.tensor,
    step: tl.tensor,
    wanted: tl.tensor,
    batch: tl.tensor,
    own: tl.tuple,
    plan: tl.constexpr,
) -> tl.tuple:
    H: tl.constexpr = plan.hidden
    dy, gates, cells, statistics = buffers
    row, unit, _, top, _team_top = own
    token, active = step_tokens(starts, step, wanted, batch, row)
    earlier_token, _active = step_tokens(starts, step - 1, wanted & (step > 0), batch, row)
    now, earlier = batch + token, tl.where(step > 0, batch + earlier_token, row)
    mask = active & (unit < H)
    tiles = (
        fetch(dy, token * H + unit, mask, 1, 0)
        + fetch(cells, now * H + unit, mask, 1, 0)
        + fetch(cells, earlier * H + unit, mask, 1, 0)
        + fetch(gates, token * (4 * H) + unit, mask, 4, H)
    )
    # Scalars, which every thread gets with no trip through shared memory.
    scalars: tl.tuple = ()
    for n in tl.static_range(tl.constexpr(plan.rows)):
        token, active = step_tokens(starts, step, wanted, batch, top + n)
        scalars += fetch(statistics, token * STATISTICS_STRIDE, active, STATISTICS, 1)
    return tiles, scalars


@triton.jit
def _as_columns(scalars: tl.tuple, plan: tl.constexpr) -> tl.tuple:
    ROWS: tl.constexpr = plan.rows
    columns: tl.tuple = ()
    for statistic in tl.static_range(STATISTICS):
        column = tl.zeros((ROWS, 1), tl.float32)
        for n in tl.static_range(ROWS):
            column = tl.where(tl.arange(0, ROWS)[:, None] == n, scalars[n * STATISTICS + statistic], column)
        columns += (column,)
    return columns


@triton.jit
def _add_to_sums(pointers: tl.tensor, tiles: tl.tuple, mask: tl.tensor, plan: tl.constexpr) -> None:
    for n in tl.static_range(len(tiles)):
        total = tl.sum(tiles[n], 0, keep_dims=True)
        if plan.resident:
            tl.store(pointers + n * plan.hidden, total, mask)
        else:
            # No other program touches these words. The atomic is an addition that need not wait for a load.
            tl.atomic_add(pointers + n * plan.hidden, total, mask, sem="relaxed")


@triton.jit(do_not_specialize=["first", "end", "first_team", "batch"])
def backward_kernel(
    first: tl.int32,  # runs steps end - 1 down to first
    end: tl.int32,
    first_team: tl.int32,
    batch: tl.int32,
    starts: tl.tensor,
    gates: tl.tensor,  # as the forward kernel left them; leaves as dz
    cells: tl.tensor,
    statistics: tl.tensor,
    weight_hh: tl.tensor,
    norm_weights: tl.tuple,
    mail: tl.tensor,
    sums: tl.tensor,  # [row tiles, plan.sum_words]: the gradients of the bias, then of the norms' weights
    dy: tl.tensor,
    state_in: tl.tuple,  # dh and dc, [B, H]. Unless the plan holds W_h, the caller replaces dh by W_h^T dz
    state_out: tl.tuple,
    plan: tl.constexpr,
) -> None:
    H: tl.constexpr = plan.hidden
    if not plan.resident:
        end = first + 1  # so that the compiler drops the loop and the registers that it carries
    own = own_place(first_team, batch, plan)
    row, unit, exists, top = own[:4]
    real = unit < H
    dh, dc = load(state_in[0], row * H + unit, exists), load(state_in[1], row * H + unit, exists)
    norms = cell.load_norms(norm_weights, unit + 0 * row, exists, plan)
    if plan.resident:
        held = recurrence.hold_weights(weight_hh, True, plan)
    dz = tl.zeros(norms[0].shape, tl.float32)
    d_bias, d_norms = dz, (dz, dz, tl.zeros_like(dh), tl.zeros_like(dh))

    buffers = (dy, gates, cells, statistics)
    step = end - 1
    tiles, scalars = _fetch_step(buffers, starts, step, step >= first, batch, own, plan)
    # Each round starts with the product for the step after it, so the first h takes one round more.
    while step >= first - plan.resident:
        d_output = tiles[0].to(tl.float32)
        saved = (
            as_gates(tiles[3:]),
            tiles[1].to(tl.float32),
            tiles[2].to(tl.float32),
            _as_columns(scalars, plan),
        )
        if plan.resident:
            _, had_step = step_tokens(starts, step + 1, step + 1 < end, batch, row)
            dh = tl.where(
                had_step, recurrence.from_gates(held, dz, mail, (end - step) & 1, batch, own, plan), dh
            )
            # Asked for a step early, so that memory's latency passes during this one.
            tiles, scalars = _fetch_step(buffers, starts, step - 1, step > first, batch, own, plan)
        token, active = step_tokens(starts, step, step >= first, batch, row)
        live = active & real
        dz, new_dc, shares = cell.step_backward(
            tl.where(live, dh + d_output, 0.0), tl.where(live, dc, 0.0), saved, norms, real, plan
        )
        dc = tl.where(live, new_dc, dc)
        store_gates(gates + (token * (4 * H) + unit), dz, live, H)
        d_bias += dz
        d_norms = (
            d_norms[0] + shares[0],
            d_norms[1] + shares[1],
            d_norms[2] + shares[2],
            d_norms[3] + shares[3],
        )
        step -= 1

    if plan.resident:
        tl.store(state_out[0] + (row * H + unit), dh, exists)
    tl.store(state_out[1] + (row * H + unit), dc, exists)
    totals = split_gates(d_bias)
    if plan.layer_norm:
        totals += split_gates(d_norms[0]) + split_gates(d_norms[1]) + d_norms[2:]
    _add_to_sums(sums + (top // plan.rows * plan.sum_words + unit), totals, only_if(top < batch, real), plan)
