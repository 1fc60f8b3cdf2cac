"""Moves rows between memory and registers.

A tile is [rows, units], float32. The four gates form one tile of [rows, units, 2, 2], whose last two
dimensions stay inside a thread, so that one reduction serves all four norms.
"""

import triton
import triton.language as tl


@triton.jit
def join_gates(i: tl.tensor, f: tl.tensor, g: tl.tensor, o: tl.tensor) -> tl.tensor:
    return tl.join(tl.join(i, g), tl.join(f, o))


@triton.jit
def split_gates(gates: tl.tensor) -> tl.tuple:
    ig, fo = tl.split(gates)
    i, g = tl.split(ig)
    f, o = tl.split(fo)
    return i, f, g, o


@triton.jit
def only_if(condition: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """Triton 3.9's interpreter makes integers of a scalar `condition & mask`."""
    return tl.where(condition, mask, False)


@triton.jit
def fetch(
    base: tl.tensor, offsets: tl.tensor, mask: tl.tensor, count: tl.constexpr, stride: tl.constexpr
) -> tl.tuple:
    """`count` tiles, `stride` apart, in their stored dtype: nothing waits for them until they are used.

    They are zero where masked, and throughout for a tensor that is absent.
    """
    tiles: tl.tuple = ()
    for n in tl.static_range(count):
        if base is None:
            tiles += (tl.zeros(offsets.shape, tl.float32),)
        else:
            tiles += (tl.load(base + offsets + n * stride, mask, other=0.0),)
    return tiles


@triton.jit
def as_gates(tiles: tl.tuple) -> tl.tensor:
    return join_gates(
        tiles[0].to(tl.float32), tiles[1].to(tl.float32), tiles[2].to(tl.float32), tiles[3].to(tl.float32)
    )


@triton.jit
def load(base: tl.tensor, offsets: tl.tensor, mask: tl.tensor) -> tl.tensor:
    return fetch(base, offsets, mask, 1, 0)[0].to(tl.float32)


@triton.jit
def load_gates(base: tl.tensor, offsets: tl.tensor, mask: tl.tensor, stride: tl.constexpr) -> tl.tensor:
    return as_gates(fetch(base, offsets, mask, 4, stride))


@triton.jit
def store_gates(pointers: tl.tensor, gates: tl.tensor, mask: tl.tensor, stride: tl.constexpr) -> None:
    each = split_gates(gates)
    for gate in tl.static_range(4):
        tl.store(pointers + gate * stride, each[gate], mask)


@triton.jit
def own_place(first_team: tl.tensor, batch: tl.tensor, plan: tl.constexpr) -> tl.tuple:
    """Where this program works.

    Its tile's batch rows, hidden units and mask; then the tile's first row, and the team's. A program
    for which its team has no rows left gets rows past the batch.
    """
    team_top = (first_team + tl.program_id(0) // plan.team).to(tl.int64) * plan.team_rows
    in_team = tl.program_id(0) % plan.team * plan.rows
    top = tl.where(in_team < plan.team_rows, team_top + in_team, batch)
    row, unit = top + tl.arange(0, plan.rows)[:, None], tl.arange(0, plan.units)[None, :]
    return row, unit, (row < batch) & (unit < plan.hidden), top, team_top


@triton.jit
def step_tokens(
    starts: tl.tensor, step: tl.tensor, wanted: tl.tensor, batch: tl.tensor, row: tl.tensor
) -> tl.tuple:
    """Each row's token at `step`, and whether it has one. `starts` is absent unless the batch is packed."""
    if starts is None:
        start, width = step.to(tl.int64) * batch, batch
    else:
        start = tl.load(starts + step, wanted, other=0)
        width = tl.load(starts + step + 1, wanted, other=0) - start
    return start + row, only_if(wanted, row < width)
