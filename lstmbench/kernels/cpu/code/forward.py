"""The forward pass over time."""

from typing import NamedTuple

from lstmbench.kernels.cpu.code.cell import step
from lstmbench.kernels.cpu.code.parameters import load_vectors
from lstmbench.kernels.cpu.code.products import (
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
from lstmbench.kernels.cpu.jobs import BIAS, PACKED, PACKED_LATE, Floats, Forward, Launch, Sizes


class _Weight(NamedTuple):
    dense: Floats
    depth: int
    packing: int
    packed: Matrix
    paired: bool


@function
def _weights(job: Forward) -> tuple[_Weight, _Weight]:
    sizes, plan, paired = job.sizes, job.plan, job.plan.paired != 0
    ih, hh = (
        Matrix(job.workspace + plan.packed_ih, plan.ih_panel),
        Matrix(job.workspace + plan.packed_hh, plan.hh_panel),
    )
    return (
        _Weight(job.weight_ih, parts(sizes.inputs, 1 + paired), plan.ih_packing, ih, paired),
        _Weight(job.weight_hh, parts(sizes.hidden, 1 + paired), plan.hh_packing, hh, paired),
    )


@function
def _add_product(
    sizes: Sizes, team: Group, z: Matrix, start: Matrix, weight: _Weight, a: Matrix, rows: int, direction: int
) -> None:
    """z = start + W a, in this member's columns."""
    first, last = share(team, 4 * sizes.padded // PANEL)
    dense, depth, packing, packed, paired = weight
    if packing == PACKED:
        multiply(z, start, True, a, packed, rows, depth, first * PANEL, last * PANEL, direction, paired)
    elif packing == PACKED_LATE:
        reused = Matrix(row(packed, team.rank), 0)
        for p in range(first, last):
            pack_transposed(sizes, reused, dense, depth, p, p + 1)
            multiply(z, start, True, a, reused, rows, depth, p * PANEL, (p + 1) * PANEL, 1, paired)
    else:
        multiply_unpacked(sizes, z, start, a, dense, rows, depth, first, last, paired)


@function
def _operand(job: Forward, team: Group, live: int, h: Matrix, own: Floats) -> Matrix:
    """h as the product takes it, in this member's rows."""
    if not job.plan.paired:
        return h
    pairs = Matrix(own + job.plan.paired_h, h.stride)
    first, last = share(team, live)
    for r in range(first, last):
        pair_up(row(pairs, r), job.sizes.hidden, row(h, r))
    return pairs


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
    job: Forward, team: Group, rows: Rows, vectors: Floats, t: int, z: Matrix, c: Matrix, h: Matrix
) -> None:
    """The cell at step t, for this member's rows."""
    steps, sizes = job.steps, job.sizes
    first, last = share(team, live_rows(steps, rows, t))
    z, c, h = at(z, first, 0), at(c, first, 0), at(h, first, 0)
    top, training = rows.first + first * rows.every, address_of(job.gates) != 0
    token = first_token(steps, t) + top
    kept = Matrix(job.gates + token * z.stride, rows.every * z.stride) if training else z
    for r in range(last - first if training else 0):  # or an operator's results would not repeat
        fill_with_zeros(row(kept, r) + 4 * sizes.padded, sizes.gate_stride - 4 * sizes.padded)
    step(sizes, vectors, last - first, z, kept, c, h, rows_in(steps, t) * z.stride if training else 0)
    for r in range(last - first):
        write_token(job.y, steps, t, top + r * rows.every, sizes.hidden, row(h, r))
        if training:
            place = job.cells + (steps.batch + token + r * rows.every) * sizes.padded
            write_floats(place, sizes.padded, row(c, r))


@function
def _run_rows(job: Forward, team: Group, rows: Rows, own: Floats, vectors: Floats) -> None:
    steps, sizes, plan = job.steps, job.sizes, job.plan
    hidden, padded = sizes.hidden, sizes.padded
    h, c = Matrix(own, plan.state_stride), Matrix(own + plan.c, plan.state_stride)
    x, bias = Matrix(own + plan.x, plan.input_stride), Matrix(vectors + BIAS * padded, 0)
    weight_ih, weight_hh = _weights(job)
    load_state(team, rows, hidden, h, job.first_h)
    load_state(team, rows, hidden, c, job.first_c)
    if address_of(job.gates):
        store_state(team, rows, padded, c, job.cells)
    operand = _operand(job, team, rows.held, h, own)

    begin = 0
    while begin < steps.length and live_rows(steps, rows, begin):
        end, tokens = _gather(job, team, rows, begin, x)
        wait(team)
        z = Matrix(own + plan.z, sizes.gate_stride)
        _add_product(sizes, team, z, bias, weight_ih, x, tokens, 1)  # z = b + W_x x
        for t in range(begin, end):
            live = live_rows(steps, rows, t)
            _add_product(sizes, team, z, z, weight_hh, operand, live, direction_at(t))  # z += W_h h
            wait(team)
            _advance(job, team, rows, vectors, t, z, c, h)
            _operand(job, team, live, h, own)
            wait(team)
            z = at(z, live, 0)
        begin = end

    store_state(team, rows, hidden, h, job.last_h)
    store_state(team, rows, hidden, c, job.last_c)


@function
def forward(launch: Launch, job: Forward) -> None:
    sizes, plan = job.sizes, job.plan
    threads = everyone(launch, plan.teams * plan.members)
    if threads.rank >= threads.size:
        return
    vectors = job.workspace + (plan.thread_start + threads.rank * plan.thread_size)
    load_vectors(sizes, job.vectors, vectors)
    first, last = share(threads, 4 * sizes.padded // PANEL)
    for weight in _weights(job):
        if weight.packing == PACKED:
            pack_transposed(sizes, weight.packed, weight.dense, weight.depth, first, last)
    wait(threads)
    team, first, last = my_teams(threads, plan)
    for number in range(first, last):
        own = job.workspace + (plan.team_start + number * plan.team_size)
        _run_rows(job, team, rows_of(job.steps, number, plan.teams), own, vectors)
