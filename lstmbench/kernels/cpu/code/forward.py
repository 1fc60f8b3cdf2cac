"""The forward pass over time."""

from typing import NamedTuple

from lstmbench.kernels.cpu.code.cell import step
from lstmbench.kernels.cpu.code.parameters import load_vectors
from lstmbench.kernels.cpu.code.products import Matrix, at, multiply, multiply_unpacked, pack_transposed, row
from lstmbench.kernels.cpu.code.rows import (
    fill_with_zeros,
    first_token,
    read_token,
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


@function
def _weights(job: Forward) -> tuple[_Weight, _Weight]:
    sizes, plan, workspace = job.sizes, job.plan, job.workspace
    return (
        _Weight(
            job.weight_ih, sizes.inputs, plan.ih_packing, Matrix(workspace + plan.packed_ih, plan.ih_panel)
        ),
        _Weight(
            job.weight_hh, sizes.hidden, plan.hh_packing, Matrix(workspace + plan.packed_hh, plan.hh_panel)
        ),
    )


@function
def _add_product(
    sizes: Sizes, team: Group, z: Matrix, start: Matrix, weight: _Weight, a: Matrix, rows: int
) -> None:
    """z = start + W a, in this member's columns."""
    first, last = share(team, 4 * sizes.padded // PANEL)
    if weight.packing == PACKED:
        multiply(z, start, True, a, weight.packed, rows, weight.depth, first, last)
    elif weight.packing == PACKED_LATE:
        reused = Matrix(row(weight.packed, team.rank), 0)
        for p in range(first, last):
            pack_transposed(sizes, reused, weight.dense, weight.depth, p, p + 1)
            multiply(z, start, True, a, reused, rows, weight.depth, p, p + 1)
    else:
        multiply_unpacked(sizes, z, start, a, weight.dense, rows, weight.depth, first, last)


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
    step(sizes, vectors, last - first, z, kept, c, h)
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

    begin = 0
    while begin < steps.length and live_rows(steps, rows, begin):
        end, tokens = _gather(job, team, rows, begin, x)
        wait(team)
        z = Matrix(own + plan.z, sizes.gate_stride)
        _add_product(sizes, team, z, bias, weight_ih, x, tokens)  # z = b + W_x x
        for t in range(begin, end):
            live = live_rows(steps, rows, t)
            _add_product(sizes, team, z, z, weight_hh, h, live)  # z += W_h h
            wait(team)
            _advance(job, team, rows, vectors, t, z, c, h)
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
