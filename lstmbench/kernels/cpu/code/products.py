"""Matrix products, blocked for the caches.

The right-hand matrix is packed: cut into panels of PANEL columns, each stored row after row.
In a paired product each float of both matrices is two bfloat16 values, so the depth is half as long.
"""

from typing import NamedTuple

from lstmbench.kernels.cpu.code.rows import read_floats
from lstmbench.kernels.cpu.code.settings import LANES, PANEL, TILE_ROWS, function
from lstmbench.kernels.cpu.code.tile import WIDTHS, dots, narrow_tile, tile, transpose, wide_tile
from lstmbench.kernels.cpu.code.vector import zeros
from lstmbench.kernels.cpu.jobs import Floats, Sizes

_ROW_BLOCK = 16 * TILE_ROWS
_DEPTH_BLOCK = 512
LINE = 16


class Matrix(NamedTuple):
    data: Floats
    stride: int  # between rows or, when packed, between panels


class Blocks(NamedTuple):
    """How a weight's rows map to padded ones: each block of `rows` takes the room of `padded`."""

    rows: int
    padded: int


class Strides(NamedTuple):
    """Along the depth of a product, in each operand."""

    a: int
    b: int


@function
def row(matrix: Matrix, r: int) -> Floats:
    return matrix.data + r * matrix.stride


@function
def at(matrix: Matrix, r: int, column: int) -> Matrix:
    return Matrix(row(matrix, r) + column, matrix.stride)


@function
def parts(count: int, most: int) -> int:
    return (count + most - 1) // most


@function
def even_part(count: int, most: int) -> int:
    """The size that cuts `count` into as few parts as `most` does, with no small one left over."""
    return parts(count, parts(count, most))


@function
def _tile(
    rows: int,
    columns: int,
    paired: bool,
    depth: int,
    out: Matrix,
    start: Matrix,
    add: bool,
    a: Matrix,
    b: Matrix,
    steps: Strides,
    ahead: Matrix,
) -> None:
    """One tile of a panel, from which on the matrix has `columns`."""
    if columns > PANEL - LANES:
        tile(rows, paired, depth, out, start, add, a, b, steps, ahead)
    else:
        _narrow_tile(rows, parts(columns, LANES), depth, out, start, add, a, b, steps, ahead)


@function
def _narrow_tile(
    rows: int,
    vectors: int,
    depth: int,
    out: Matrix,
    start: Matrix,
    add: bool,
    a: Matrix,
    b: Matrix,
    steps: Strides,
    ahead: Matrix,
) -> None:
    """A function of its own, so that its many shapes are compiled once."""
    narrow_tile(rows, vectors, depth, out, start, add, a, b, steps, ahead)


@function
def direction_at(t: int) -> int:
    """Steps sweep the weights to and fro, so that each starts with what the last one left in the cache."""
    return 1 - 2 * (t & 1)


@function
def multiply(
    out: Matrix,
    start: Matrix,
    add: bool,
    a: Matrix,
    b: Matrix,
    rows: int,
    depth: int,
    left: int,
    right: int,
    direction: int,
    paired: bool,
) -> None:
    """out = a @ b, plus `start` if `add`, in columns `left`, where a panel starts, to `right`.

    With a `direction` of -1, it goes through the panels and the depth from the end.
    """
    first, steps = left // PANEL, Strides(direction, direction * PANEL)
    if direction < 0:
        a, b = at(a, 0, depth - 1), at(b, 0, (depth - 1) * PANEL)
    width = WIDTHS[min(rows, TILE_ROWS)]
    groups = ((right + LANES - 1) // PANEL - first) // width if width > 1 else 0
    for n in range(groups):
        p = first + width * (n if direction > 0 else groups - 1 - n)
        place, before = at(out, 0, p * PANEL), at(start, 0, p * PANEL)
        wide_tile(rows, paired, depth, place, before, add, a, at(b, p, 0), steps, Matrix(b.data, 0))
    first += groups * width
    panels = parts(right, PANEL) - first
    if direction < 0:
        first += panels - 1

    # A piece of a panel stays close while a block of rows passes it; meanwhile the next piece is fetched.
    most_rows, most_depth = even_part(rows, _ROW_BLOCK), even_part(depth, _DEPTH_BLOCK)
    top = 0
    while top < rows:
        block = min(most_rows, rows - top)
        tiles = parts(block, TILE_ROWS)
        short, taller = block // tiles, block % tiles
        pace = direction * min(LINE, parts(PANEL, tiles))
        k = 0
        while k < depth:
            piece = min(most_depth, depth - k)
            base, adds = (out, True) if k else (start, add)
            for count in range(panels):
                p = first + direction * count
                panel = at(b, p, k * steps.b)
                following = (
                    at(panel, direction, 0)
                    if count + 1 < panels
                    else at(b, first, (k + piece) % depth * steps.b)
                )
                r = top
                for n in range(tiles):
                    height, ahead = short + (n < taller), Matrix(following.data + n * piece * pace, pace)
                    place, before = at(out, r, p * PANEL), at(base, r, p * PANEL)
                    strip = at(a, r, k * steps.a)
                    _tile(
                        height,
                        right - p * PANEL,
                        paired,
                        piece,
                        place,
                        before,
                        adds,
                        strip,
                        panel,
                        steps,
                        ahead,
                    )
                    r += height
            k += piece
        top += block


@function
def multiply_gates(
    sizes: Sizes, out: Matrix, d_z: Matrix, b: Matrix, rows: int, left: int, right: int, direction: int
) -> None:
    """out = d z @ b, as `multiply`. It goes gate by gate if that skips much padding."""
    gates, depth = (4, sizes.hidden) if 4 * sizes.hidden <= 3 * sizes.padded else (1, 4 * sizes.padded)
    for gate in range(gates):
        k = gate * sizes.padded
        multiply(
            out, out, gate > 0, at(d_z, 0, k), at(b, 0, k * PANEL), rows, depth, left, right, direction, False
        )


@function
def multiply_transposed(
    out: Matrix, add: bool, a: Matrix, b: Matrix, rows: int, depth: int, columns: int
) -> None:
    """out = aᵀ @ b, or out += that if `add`. A few columns of `a` stay in L1 while b passes from L2."""
    tiles = parts(rows, TILE_ROWS)
    short, taller = rows // tiles, rows % tiles
    r = 0
    for n in range(tiles):
        height = short + (n < taller)
        strip, steps = Matrix(a.data + r, 1), Strides(a.stride, PANEL)
        for p in range(parts(columns, PANEL)):
            place, ahead = at(out, r, p * PANEL), Matrix(a.data + (r + 2 * LINE), 0 if p else a.stride)
            _tile(
                height, columns - p * PANEL, False, depth, place, place, add, strip, at(b, p, 0), steps, ahead
            )
        r += height


@function
def _source(blocks: Blocks, weight: Floats, depth: int, padded_row: int) -> tuple[Floats, int]:
    """The weight's row for a padded one, or the last before it, and how many its block has from there."""
    block, unit = padded_row // blocks.padded, padded_row % blocks.padded
    return weight + (block * blocks.rows + min(unit, blocks.rows - 1)) * depth, blocks.rows - unit


@function
def pack_transposed(blocks: Blocks, out: Matrix, weight: Floats, depth: int, first: int, last: int) -> None:
    """Packs panels `first` to `last` of the padded weightᵀ."""
    for column in range(first * PANEL, last * PANEL, LANES):
        source, count = _source(blocks, weight, depth, column)
        transpose(out.data + (column // PANEL * out.stride + column % PANEL), source, count, depth)


@function
def pack(blocks: Blocks, out: Matrix, weight: Floats, width: int, first: int, last: int) -> None:
    """Packs rows `first` to `last` of the padded weight, with zeros between its blocks."""
    for r in range(first, last):
        source, count = _source(blocks, weight, width, r)
        place = out.data + r * PANEL
        if count > 0:
            read_floats(source, width, place, out.stride)
        else:
            for j in range(0, width, LANES):
                place[j // PANEL * out.stride + j % PANEL] = zeros(place)


@function
def multiply_unpacked(
    blocks: Blocks,
    out: Matrix,
    start: Matrix,
    a: Matrix,
    weight: Floats,
    rows: int,
    depth: int,
    first: int,
    last: int,
    paired: bool,
) -> None:
    """out = start + a @ weightᵀ, as `multiply` after `pack_transposed`, but from the weight as it lies."""
    for column in range(first * PANEL, last * PANEL, LANES):
        source, count = _source(blocks, weight, depth, column)
        for r in range(rows):
            product = dots(row(a, r), source, count, depth, paired)
            row(out, r)[column] = row(start, r)[column] + product
