"""The forward pass over time."""

from lstmbench.kernels.cpu.code.cell import step
from lstmbench.kernels.cpu.code.parameters import load_vectors
from lstmbench.kernels.cpu.code.products import Matrix, multiply, multiply_unpacked, pack_transposed
from lstmbench.kernels.cpu.code.rows import first_token, read_token, write_floats, write_token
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
from lstmbench.kernels.cpu.jobs import BIAS, Floats, Forward, Launch


@function
def _packed(job: Forward) -> tuple[Matrix, Matrix]:
    plan, workspace = job.plan, job.workspace
    return Matrix(workspace + plan.packed_ih, plan.ih_panel), Matrix(
        workspace + plan.packed_hh, plan.hh_panel
    )


@function
def _add_product(
    job: Forward, team: Group, z: Matrix, start: Matrix, a: Matrix, rows: int, of_x: bool
) -> None:
    """z = start + W_x a, or start + W_h a, in this member's columns."""
    sizes = job.sizes
    first, last = share(team, 4 * sizes.padded // PANEL)
    depth = sizes.inputs if of_x else sizes.hidden
    if job.plan.packs:
        multiply(z, start, True, a, _packed(job)[0 if of_x else 1], rows, depth, first, last)
    else:
        multiply_unpacked(
            sizes, z, start, a, job.weight_ih if of_x else job.weight_hh, rows, depth, first, last
        )


@function
def _gather(job: Forward, team: Group, rows: Rows, t: int, x: Matrix) -> tuple[int, int]:
    """Copies the input of as many steps from t on as fit in a chunk. Returns the next step, and the tokens."""
    tokens = 0
    while t < job.steps.count:
        live = live_rows(job.steps, rows, t)
        if live == 0 or tokens + live > job.plan.chunk:
            break
        first, last = share(team, live)
        for r in range(first, last):
            place = x.data + (tokens + r) * x.stride
            read_token(job.x, job.steps, t, rows.first + r * rows.every, 0, job.sizes.inputs, place, PANEL)
        tokens += live
        t += 1
    return t, tokens


@function
def _run_rows(job: Forward, team: Group, rows: Rows, own: Floats, vectors: Floats) -> None:
    steps, sizes, plan = job.steps, job.sizes, job.plan
    hidden, padded, training = sizes.hidden, sizes.padded, address_of(job.gates) != 0
    h, c = Matrix(own, plan.state_stride), Matrix(own + plan.c, plan.state_stride)
    x = Matrix(own + plan.x, plan.input_stride)
    load_state(team, rows, hidden, h, job.first_h)
    load_state(team, rows, hidden, c, job.first_c)
    if training:
        store_state(team, rows, padded, c, job.cells)

    begin = 0
    while begin < steps.count and live_rows(steps, rows, begin):
        end, tokens = _gather(job, team, rows, begin, x)
        wait(team)
        z = Matrix(own + plan.z, sizes.gate_stride)
        _add_product(job, team, z, Matrix(vectors + BIAS * padded, 0), x, tokens, True)  # z = b + W_x x
        for t in range(begin, end):
            live = live_rows(steps, rows, t)
            _add_product(job, team, z, z, h, live, False)  # z += W_h h
            wait(team)
            first, last = share(team, live)
            for r in range(first, last):
                row = rows.first + r * rows.every
                token = first_token(steps, t) + row
                my_z, my_c, my_h = z.data + r * z.stride, c.data + r * c.stride, h.data + r * h.stride
                step(sizes, vectors, my_z, job.gates + token * z.stride if training else my_z, my_c, my_h)
                write_token(job.y, steps, t, row, hidden, my_h)
                if training:
                    write_floats(job.cells + (steps.batch + token) * padded, padded, my_c)
            wait(team)
            z = Matrix(z.data + live * z.stride, z.stride)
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
    if plan.packs:
        first, last = share(threads, 4 * sizes.padded // PANEL)
        packed_ih, packed_hh = _packed(job)
        pack_transposed(sizes, packed_ih, job.weight_ih, sizes.inputs, first, last)
        pack_transposed(sizes, packed_hh, job.weight_hh, sizes.hidden, first, last)
        wait(threads)
    team, first, last = my_teams(threads, plan)
    for number in range(first, last):
        own = job.workspace + (plan.team_start + number * plan.team_size)
        _run_rows(job, team, rows_of(job.steps, number, plan.teams), own, vectors)
