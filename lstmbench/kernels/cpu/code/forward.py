"""The forward pass over time."""

from typing import NamedTuple

from lstmbench.kernels.cpu.code.cell import step
from lstmbench.kernels.cpu.code.parameters import load_vectors
from lstmbench.kernels.cpu.code.products import (
    Blocks,
    Matrix,
    at,
    direction_at,
    multiply,
    multiply_unpacked,
    pack_transposed,
    parts,
    row,
)
from lstmbench.kernels.cpu.code.rows import (
    fill_with_zeros,
    first_token,
    pair_up,
    read_token,
    rows_in,
    write_floats,
    write_token,
)
from lstmbench.kernels.cpu.code.settings import PANEL, function
from lstmbench.kernels.cpu.code.team import (
    Group,
    Rows,
    everyone,
    live_rows,
    load_state,
    my_teams,
    rows_of,
    share,
    store_state,
    wait,
)
from lstmbench.kernels.cpu.code.vector import address_of
from lstmbench.kernels.cpu.jobs import BIAS, PACKED, PACKED_LATE, VECTORS_END, Floats, Forward, Launch


class _Weight(NamedTuple):
    dense: Floats
    depth: int
    blocks: Blocks
    panels: int
    packing: int
    packed: Matrix
    paired: bool


@function
def _weights(job: Forward) -> tuple[_Weight, _Weight, _Weight]:
    """W_x, W_h, and W_hr, which has no panels unless there is a projection."""
    sizes, plan, paired = job.sizes, job.plan, job.plan.paired != 0
    gates, panels = Blocks(sizes.hidden, sizes.padded), 4 * sizes.padded // PANEL
    hr_panels = parts(sizes.outputs, PANEL) if plan.m else 0
    ih = Matrix(job.workspace + plan.packed_ih, plan.ih_panel)
    hh = Matrix(job.workspace + plan.packed_hh, plan.hh_panel)
    hr = Matrix(job.workspace + plan.packed_hr, plan.hr_panel)
    outputs = Blocks(sizes.outputs, hr_panels * PANEL)
    return (
        _Weight(job.weight_ih, parts(sizes.inputs, 1 + paired), gates, panels, plan.ih_packing, ih, paired),
        _Weight(job.weight_hh, parts(sizes.outputs, 1 + paired), gates, panels, plan.hh_packing, hh, paired),
        _Weight(job.vectors.weight_hr, sizes.hidden, outputs, hr_panels, plan.hh_packing, hr, paired),
    )


@function
def _add_product(
    team: Group, z: Matrix, start: Matrix, weight: _Weight, a: Matrix, rows: int, direction: int
) -> None:
    """z = start + W a, in this member's columns."""
    dense, depth, blocks, panels, packing, packed, paired = weight
    first, last = share(team, panels)
    if packing == PACKED:
        multiply(z, start, True, a, packed, rows, depth, first * PANEL, last * PANEL, direction, paired)
    elif packing == PACKED_LATE:
        reused = Matrix(row(packed, team.rank), 0)
        for p in range(first, last):
            pack_transposed(blocks, reused, dense, depth, p, p + 1)
            multiply(z, start, True, a, reused, rows, depth, p * PANEL, (p + 1) * PANEL, 1, paired)
    else:
        multiply_unpacked(blocks, z, start, a, dense, rows, depth, first, last, paired)


@function
def _pair_up(job: Forward, team: Group, live: int, h: Matrix, pairs: Matrix) -> None:
    first, last = share(team, live if job.plan.paired else 0)
    for r in range(first, last):
        pair_up(row(pairs, r), job.sizes.outputs, row(h, r))


@function
def _gather(job: Forward, team: Group, rows: Rows, t: int, x: Matrix) -> tuple[int, int]:
    """Copies as many steps of input as fit in a chunk, from t on. Returns the next step and the tokens."""
    tokens = 0
    while t < job.steps.length:
        live = live_rows(job.steps, rows, t)
        if live == 0 or tokens + live > job.plan.chunk:
            break
        first, last = share(team, live)
        for r in range(first, last):
            place = row(x, tokens + r)
            read_token(job.x, job.steps, t, rows.first + r * rows.every, 0, job.sizes.inputs, place, PANEL)
            if job.plan.paired:
                pair_up(place, job.sizes.inputs, place)
        tokens += live
        t += 1
    return t, tokens


@function
def _advance(
    job: Forward, team: Group, rows: Rows, vectors: Floats, t: int, z: Matrix, c: Matrix, m: Matrix
) -> None:
    """The cell at step t, for this member's rows."""
    steps, sizes = job.steps, job.sizes
    first, last = share(team, live_rows(steps, rows, t))
    z, c, m = at(z, first, 0), at(c, first, 0), at(m, first, 0)
    top, training = rows.first + first * rows.every, address_of(job.gates) != 0
    token = first_token(steps, t) + top
    kept = Matrix(job.gates + token * z.stride, rows.every * z.stride) if training else z
    for r in range(last - first if training else 0):  # or an operator's results would not repeat
        fill_with_zeros(row(kept, r) + 4 * sizes.padded, sizes.gate_stride - 4 * sizes.padded)
    step(sizes, vectors, last - first, z, kept, c, m, rows_in(steps, t) * z.stride if training else 0)
    for r in range(last - first if training else 0):
        mine = token + r * rows.every
        write_floats(job.cells + (steps.batch + mine) * sizes.padded, sizes.padded, row(c, r))
        if job.plan.m:
            write_floats(job.unprojected + mine * sizes.hidden, sizes.hidden, row(m, r))


@function
def _run_rows(job: Forward, team: Group, rows: Rows, own: Floats, vectors: Floats) -> None:
    steps, sizes, plan = job.steps, job.sizes, job.plan
    hidden, padded, stride = sizes.hidden, sizes.padded, plan.state_stride
    h, m, c = Matrix(own, stride), Matrix(own + plan.m, stride), Matrix(own + plan.c, stride)
    operand = Matrix(own + plan.paired_h, stride) if plan.paired else h
    x, bias = Matrix(own + plan.x, plan.input_stride), Matrix(vectors + BIAS * padded, 0)
    nothing = Matrix(vectors + VECTORS_END * padded, 0)
    weight_ih, weight_hh, weight_hr = _weights(job)
    fill_with_zeros(nothing.data, weight_hr.panels * PANEL)
    load_state(team, rows, sizes.outputs, h, job.first_h)
    load_state(team, rows, hidden, c, job.first_c)
    if address_of(job.gates):
        store_state(team, rows, padded, c, job.cells)
    _pair_up(job, team, rows.held, h, operand)

    begin = 0
    while begin < steps.length and live_rows(steps, rows, begin):
        end, tokens = _gather(job, team, rows, begin, x)
        wait(team)
        z = Matrix(own + plan.z, sizes.gate_stride)
        _add_product(team, z, bias, weight_ih, x, tokens, 1)  # z = b + W_x x
        for t in range(begin, end):
            live = live_rows(steps, rows, t)
            _add_product(team, z, z, weight_hh, operand, live, direction_at(t))  # z += W_h h
            wait(team)
            _advance(job, team, rows, vectors, t, z, c, m)
            if plan.m:
                wait(team)
                _add_product(team, h, nothing, weight_hr, m, live, 1)  # h' = W_hr m
                wait(team)
            first, last = share(team, live)
            for r in range(first, last):
                write_token(job.y, steps, t, rows.first + r * rows.every, sizes.outputs, row(h, r))
            _pair_up(job, team, live, h, operand)
            wait(team)
            z = at(z, live, 0)
        begin = end

    store_state(team, rows, sizes.outputs, h, job.last_h)
    store_state(team, rows, hidden, c, job.last_c)


@function
def forward(launch: Launch, job: Forward) -> None:
    sizes, plan = job.sizes, job.plan
    threads = everyone(launch, plan.teams * plan.members)
    if threads.rank >= threads.size:
        return
    vectors = job.workspace + (plan.thread_start + threads.rank * plan.thread_size)
    load_vectors(sizes, job.vectors, vectors)
    for weight in _weights(job):
        if weight.packing == PACKED:
            first, last = share(threads, weight.panels)
            pack_transposed(weight.blocks, weight.packed, weight.dense, weight.depth, first, last)
    wait(threads)
    team, first, last = my_teams(threads, plan)
    for number in range(first, last):
        own = job.workspace + (plan.team_start + number * plan.team_size)
        _run_rows(job, team, rows_of(job.steps, number, plan.teams), own, vectors)
