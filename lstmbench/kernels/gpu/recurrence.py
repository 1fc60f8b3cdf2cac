"""The recurrent product inside a kernel: W_h h going forward, and W_h^T dz going backward.

A solo program holds all of W_h. In a team each program holds one block of one gate's square matrix,
and every step is two messages: rows go to the blocks, and partial products come back to the rows.
"""

import triton
import triton.language as tl

from lstmbench.kernels.gpu import mailbox, product
from lstmbench.kernels.gpu.tiles import join_gates, split_gates


@triton.jit
def _own_block(plan: tl.constexpr) -> tl.tuple:
    """This program's gate, its place among those that split the inputs, its outputs, its first inputs."""
    member = tl.program_id(0) % plan.team
    split = member // 4 % plan.splits
    outputs = member // (4 * plan.splits) * plan.block_outputs + tl.arange(0, plan.block_outputs)
    return member % 4, split, outputs, split * plan.chunks * plan.chunk + tl.arange(0, plan.chunk)


@triton.jit
def _hold_block(
    weight_hh: tl.tensor,
    gate: tl.tensor,
    outputs: tl.tensor,
    inputs: tl.tensor,
    backward: tl.constexpr,
    plan: tl.constexpr,
) -> tl.tuple:
    H: tl.constexpr = plan.hidden
    outputs, inputs = outputs[:, None], inputs[None, :]
    offsets = inputs * H + outputs if backward else outputs * H + inputs
    return product.hold(tl.load(weight_hh + gate * H * H + offsets, (outputs < H) & (inputs < H), other=0.0))


@triton.jit
def hold_weights(weight_hh: tl.tensor, backward: tl.constexpr, plan: tl.constexpr) -> tl.tuple:
    held: tl.tuple = ()
    if plan.team == 1:
        units = tl.arange(0, plan.units)
        for gate in tl.static_range(4):
            held += (_hold_block(weight_hh, gate, units, units, backward, plan),)
    else:
        gate, _, outputs, inputs = _own_block(plan)
        for n in tl.static_range(tl.constexpr(plan.chunks)):
            held += (_hold_block(weight_hh, gate, outputs, inputs + n * plan.chunk, backward, plan),)
    return held


@triton.jit
def _total(tiles: tl.tuple) -> tl.tensor:
    total = tiles[0]
    for n in tl.static_range(1, len(tiles)):
        total = tl.fma(tiles[n], 1.0, total)  # a plain sum of products would be chained into one slow product
    return total


@triton.jit
def _through_team(
    held: tl.tuple,
    tiles: tl.tuple,
    mail: tl.tensor,
    parity: tl.tensor,
    batch: tl.tensor,
    own: tl.tuple,
    plan: tl.constexpr,
) -> tl.tuple:
    """Each gate's matrix times its tile of `tiles`, or times the only one."""
    # A row's mail is a slot for each of: four operands, then four partial products for each split.
    SLOT: tl.constexpr = plan.units
    ROW: tl.constexpr = plan.mail_words
    row, unit, exists, _, team_top = own
    own_mail = mail + (row * ROW + unit)
    for n in tl.static_range(len(tiles)):
        mailbox.send(own_mail + n * SLOT, tiles[n], row < batch, parity)

    gate, split, outputs, inputs = _own_block(plan)
    rows = team_top + tl.arange(0, plan.team_rows)[:, None]
    operand = mail + (rows * ROW + gate % len(tiles) * SLOT + inputs[None, :])
    chunks = mailbox.receive(operand, rows < batch, parity, plan.chunks, plan.chunk)
    partial = mail + (rows * ROW + (4 + 4 * split + gate) * SLOT + outputs[None, :])
    mailbox.send(partial, tl.trans(_total(product.multiply(held, chunks, plan))), rows < batch, parity)

    parts = mailbox.receive(own_mail + 4 * SLOT, exists, parity, 4 * plan.splits, SLOT)
    if not plan.layer_norm:  # a norm's reduction is a barrier already
        tl.debug_barrier()  # no warp replies before all have read
    return _total(parts[0::4]), _total(parts[1::4]), _total(parts[2::4]), _total(parts[3::4])


@triton.jit
def to_gates(
    held: tl.tuple,
    h: tl.tensor,
    mail: tl.tensor,
    parity: tl.tensor,
    batch: tl.tensor,
    own: tl.tuple,
    plan: tl.constexpr,
) -> tl.tensor:
    """W_h h."""
    if plan.team == 1:
        i, f, g, o = product.multiply(held, (h,), plan)
        return tl.permute(join_gates(i, f, g, o), 1, 0, 2, 3)
    else:
        i, f, g, o = _through_team(held, (h,), mail, parity, batch, own, plan)
        return join_gates(i, f, g, o)


@triton.jit
def from_gates(
    held: tl.tuple,
    dz: tl.tensor,
    mail: tl.tensor,
    parity: tl.tensor,
    batch: tl.tensor,
    own: tl.tuple,
    plan: tl.constexpr,
) -> tl.tensor:
    """W_h^T dz."""
    if plan.team == 1:
        return tl.trans(_total(product.multiply(held, split_gates(dz), plan)))
    else:
        return _total(_through_team(held, split_gates(dz), mail, parity, batch, own, plan))
