"""The products that need no order in time: d W_x = d zᵀ x, d W_h = d zᵀ h and d x = d z W_x.

Threads take tasks as they come free. One task computes all of each value, so the bits do not depend on who.
"""

from lstmbench.kernels.cpu.code.products import (
    LINE,
    Blocks,
    Matrix,
    multiply_gates,
    multiply_transposed,
    pack,
    parts,
)
from lstmbench.kernels.cpu.code.rows import first_token, read_floats, read_token
from lstmbench.kernels.cpu.code.settings import LANES, PANEL, function
from lstmbench.kernels.cpu.code.team import Group, everyone, next_task, share, wait
from lstmbench.kernels.cpu.code.vector import address_of, join, prefetch
from lstmbench.kernels.cpu.jobs import Floats, Gradients, Launch


@function
def _weight_task(job: Gradients, of_x: bool, task: int, packed: Matrix) -> None:
    steps, sizes, plan = job.steps, job.sizes, job.plan
    hidden = sizes.hidden
    result, width = (job.d_weight_ih, sizes.inputs) if of_x else (job.d_weight_hh, sizes.outputs)
    stride = parts(width, LANES) * LANES
    column = task // plan.gate_parts * plan.column_block
    columns = min(plan.column_block, width - column)
    first, last = share(Group(task % plan.gate_parts, plan.gate_parts, 0, 0), 4 * hidden)

    t = begin = 0
    while begin < steps.tokens:
        depth = min(plan.token_block, steps.tokens - begin)
        for token in range(begin, begin + depth):
            while token >= first_token(steps, t + 1):
                t += 1
            row, place = token - first_token(steps, t), packed.data + (token - begin) * PANEL
            first_read = job.d_z + (token * sizes.gate_stride + first)
            prefetch(join(first_read, first_read + LINE))  # the tiles fetch what follows
            if of_x:
                read_token(job.x, steps, t, row, column, columns, place, packed.stride)
            elif t:
                read_token(job.y, steps, t - 1, row, column, columns, place, packed.stride)
            else:
                read_floats(job.first_h + (row * width + column), columns, place, packed.stride)
        top = first
        while top < last:
            gate = top // hidden
            bottom = last if hidden == sizes.padded else min(last, (gate + 1) * hidden)  # skips the padding
            d_z = job.d_z + (begin * sizes.gate_stride + gate * sizes.padded + top % hidden)
            out = Matrix(result + (top * stride + column), stride)
            multiply_transposed(
                out, begin > 0, Matrix(d_z, sizes.gate_stride), packed, bottom - top, depth, columns
            )
            top = bottom
        begin += depth


@function
def _input_task(job: Gradients, task: int, packed_ih: Matrix) -> None:
    sizes, plan = job.sizes, job.plan
    blocks, stride = parts(sizes.inputs, plan.column_block), parts(sizes.inputs, LANES) * LANES
    token, left = task // blocks * plan.input_block, task % blocks * plan.column_block
    d_x = Matrix(job.d_x + token * stride, stride)
    d_z = Matrix(job.d_z + token * sizes.gate_stride, sizes.gate_stride)
    rows, right = min(plan.input_block, job.steps.tokens - token), min(left + plan.column_block, sizes.inputs)
    multiply_gates(sizes, d_x, d_z, packed_ih, rows, left, right, 1)


@function
def _blocks(job: Gradients, result: Floats, width: int) -> int:
    return parts(width, job.plan.column_block) if address_of(result) else 0


@function
def gradients(launch: Launch, job: Gradients) -> None:
    sizes, plan = job.sizes, job.plan
    threads = everyone(launch, plan.threads)
    if threads.rank >= threads.size:
        return
    packed_ih = Matrix(job.workspace, plan.ih_panel)
    if address_of(job.d_x):
        first, last = share(threads, 4 * sizes.padded)
        pack(Blocks(sizes.hidden, sizes.padded), packed_ih, job.weight_ih, sizes.inputs, first, last)
        wait(threads)

    # The long tasks come first, so that the short ones can even out the end.
    hh_end = _blocks(job, job.d_weight_hh, sizes.outputs) * plan.gate_parts
    ih_end = hh_end + _blocks(job, job.d_weight_ih, sizes.inputs) * plan.gate_parts
    end = ih_end + _blocks(job, job.d_x, sizes.inputs) * parts(job.steps.tokens, job.plan.input_block)
    own = Matrix(job.workspace + (plan.thread_start + threads.rank * plan.thread_size), plan.token_panel)
    task = next_task(launch)
    while task < end:
        if task < ih_end:
            _weight_task(job, task >= hh_end, task - hh_end if task >= hh_end else task, own)
        else:
            _input_task(job, task - ih_end, packed_ih)
        task = next_task(launch)
