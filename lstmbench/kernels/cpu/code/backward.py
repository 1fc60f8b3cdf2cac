"""The backward pass over time."""

from lstmbench.kernels.cpu.code.cell import by_gate, step_backward
from lstmbench.kernels.cpu.code.parameters import accumulate, clear, load_vectors, store_gradients
from lstmbench.kernels.cpu.code.products import (
    Blocks,
    Matrix,
    direction_at,
    multiply,
    multiply_gates,
    pack,
    parts,
)
from lstmbench.kernels.cpu.code.rows import (
    fill_with_zeros,
    first_token,
    read_token,
    token_address,
    write_floats,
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
from lstmbench.kernels.cpu.code.vector import floats_at, join, split
from lstmbench.kernels.cpu.jobs import VECTORS_END, Backward, Floats, Launch


@function
def _buffers(job: Backward, rank: int) -> tuple[Floats, Floats, Floats]:
    """A thread's one-dimensional parameters, its scratch, and its sums of their gradients."""
    vectors = job.workspace + (job.plan.thread_start + rank * job.plan.thread_size)
    size = VECTORS_END * job.sizes.padded
    return vectors, vectors + size, vectors + 2 * size


@function
def _next_reads(job: Backward, t: int, row: int, tokens: int, kept: Floats, old_c: Floats) -> Floats:
    """What this row will read at the step before t, which lies `tokens` away. It has long left the cache."""
    i, f, g, o = split(by_gate(kept + tokens * job.sizes.gate_stride, job.sizes.padded))
    d_y = floats_at(token_address(job.d_y, job.steps, max(t - 1, 0), row))
    return join(i, f, g, o, old_c + tokens * job.sizes.padded, d_y)


@function
def _through_projection(
    job: Backward, team: Group, rows: Rows, t: int, d_y: Floats, d_h: Matrix, d_m: Matrix
) -> None:
    """Adds the output's gradient to d h, and leaves zeros in `d_y`. Then d m = W_hrᵀ d h."""
    steps, sizes, plan = job.steps, job.sizes, job.plan
    live, outputs = live_rows(steps, rows, t), sizes.outputs
    first, last = share(team, live)
    for r in range(first, last):
        row, my_d_h = rows.first + r * rows.every, d_h.data + r * d_h.stride
        read_token(job.d_y, steps, t, row, 0, outputs, d_y, PANEL)
        accumulate(my_d_h, d_y, outputs)
        write_floats(job.d_projected + (first_token(steps, t) + row) * outputs, outputs, my_d_h)
    fill_with_zeros(d_y, sizes.hidden)
    wait(team)
    first, last = share(team, parts(sizes.hidden, PANEL))
    packed_hr = Matrix(job.workspace + plan.packed_hr, plan.hr_panel)
    multiply(d_m, d_m, False, d_h, packed_hr, live, outputs, first * PANEL, last * PANEL, 1, False)
    wait(team)


@function
def _run_rows(job: Backward, rank: int, team: Group, rows: Rows, own: Floats, packed_hh: Matrix) -> None:
    steps, sizes, plan = job.steps, job.sizes, job.plan
    hidden, outputs, padded, stride = sizes.hidden, sizes.outputs, sizes.padded, sizes.gate_stride
    vectors, d_y, d_vectors = _buffers(job, rank)
    scratch = d_y + padded
    d_h, d_c = Matrix(own, plan.state_stride), Matrix(own + plan.c, plan.state_stride)
    d_m = Matrix(own + plan.m, plan.state_stride)
    load_state(team, rows, outputs, d_h, job.d_last_h)
    load_state(team, rows, hidden, d_c, job.d_last_c)
    wait(team)

    for t in range(steps.length - 1, -1, -1):
        live, start = live_rows(steps, rows, t), first_token(steps, t)
        if live == 0:
            continue
        earlier = first_token(steps, t - 1) if t else -steps.batch  # the first c comes before all tokens
        if plan.m:
            _through_projection(job, team, rows, t, d_y, d_h, d_m)
        first, last = share(team, live)
        for r in range(first, last):
            row = rows.first + r * rows.every
            if not plan.m:
                read_token(job.d_y, steps, t, row, 0, hidden, d_y, PANEL)
            kept, my_d_z = job.gates + (start + row) * stride, job.d_z + (start + row) * stride
            cells = job.cells + (steps.batch + row) * padded
            old_c, new_c = cells + earlier * padded, cells + start * padded
            my_d_m, my_d_c = d_m.data + r * d_m.stride, d_c.data + r * d_c.stride
            ahead = _next_reads(job, t, row, earlier - start, kept, old_c)
            step_backward(
                sizes, vectors, d_vectors, scratch, kept, old_c, new_c, d_y, my_d_m, my_d_c, my_d_z, ahead
            )
        wait(team)
        d_z = Matrix(job.d_z + (start + rows.first) * stride, rows.every * stride)
        first, last = share(team, parts(outputs, PANEL))
        left, right = first * PANEL, min(last * PANEL, outputs)
        multiply_gates(sizes, d_h, d_z, packed_hh, live, left, right, direction_at(t))  # d h = W_hᵀ d z
        wait(team)

    store_state(team, rows, outputs, d_h, job.d_first_h)
    store_state(team, rows, hidden, d_c, job.d_first_c)


@function
def backward(launch: Launch, job: Backward) -> None:
    sizes, plan = job.sizes, job.plan
    threads = everyone(launch, plan.teams * plan.members)
    if threads.rank >= threads.size:
        return
    vectors, _, d_vectors = _buffers(job, threads.rank)
    load_vectors(sizes, job.vectors, vectors)
    clear(sizes, d_vectors)
    packed_hh = Matrix(job.workspace + plan.packed_hh, plan.hh_panel)
    first, last = share(threads, 4 * sizes.padded)
    pack(Blocks(sizes.hidden, sizes.padded), packed_hh, job.weight_hh, sizes.outputs, first, last)
    first, last = share(threads, sizes.outputs if plan.m else 0)
    packed_hr = Matrix(job.workspace + plan.packed_hr, plan.hr_panel)
    pack(Blocks(sizes.outputs, sizes.outputs), packed_hr, job.vectors.weight_hr, sizes.hidden, first, last)
    wait(threads)
    team, first, last = my_teams(threads, plan)
    for number in range(first, last):
        own = job.workspace + (plan.team_start + number * plan.team_size)
        _run_rows(job, threads.rank, team, rows_of(job.steps, number, plan.teams), own, packed_hh)
    wait(threads)
    if threads.rank == 0:  # in a fixed order, so that the bits repeat
        for rank in range(1, threads.size):
            accumulate(d_vectors, _buffers(job, rank)[2], VECTORS_END * sizes.padded)
        store_gradients(sizes, job.d_vectors, d_vectors)
