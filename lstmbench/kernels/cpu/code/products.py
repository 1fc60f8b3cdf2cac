"""Matrix products, blocked for the caches.

The right-hand matrix is packed: cut into panels of PANEL columns, each stored row after row.
"""

from typing import NamedTuple

from lstmbench.kernels.cpu.code.rows import read_floats
from lstmbench.kernels.cpu.code.settings import LANES, PANEL, TILE_ROWS, function
from lstmbench.kernels.cpu.code.tile import WIDTHS, dots, tile, transpose, wide_tile
from lstmbench.kernels.cpu.code.vector import zeros
from lstmbench.kernels.cpu.jobs import Floats, Sizes

_ROW_BLOCK = 16 * TILE_ROWS
_DEPTH_BLOCK = 256
_LINE = 16


class Matrix(NamedTuple):
    data: Floats
    stride: int  # between rows or, when packed, between panels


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
def multiply(
    out: Matrix, start: Matrix, add: bool, a: Matrix, b: Matrix, rows: int, depth: int, first: int, last: int
) -> None:
    """out = a @ b, plus `start` if `add`, in the columns of panels `first` to `last`."""
    width = WIDTHS[min(rows, TILE_ROWS)]
    while width > 1 and first + width <= last:
        column, panel = first * PANEL, at(b, first, 0)
        wide_tile(rows, depth, at(out, 0, column), at(start, 0, column), add, a, 1, panel, Matrix(b.data, 0))
        first += width

    # A piece of a panel stays in L1 while a block of rows passes it; meanwhile the next piece is fetched.
    most_rows, most_depth = even_part(rows, _ROW_BLOCK), even_part(depth, _DEPTH_BLOCK)
    top = 0
    while top < rows:
        block = min(most_rows, rows - top)
        tiles = parts(block, TILE_ROWS)
        short, taller = block // tiles, block % tiles
        pace = min(_LINE, parts(PANEL, tiles))
        k = 0
        while k < depth:
            piece = min(most_depth, depth - k)
            base, adds = (out, True) if k else (start, add)
            for p in range(first, last):
                panel = at(b, p, k * PANEL)
                following = at(panel, 1, 0) if p + 1 < last else at(b, first, (k + piece) % depth * PANEL)
                r = top
                for n in range(tiles):
                    height, ahead = short + (n < taller), Matrix(following.data + n * piece * pace, pace)
                    place, before = at(out, r, p * PANEL), at(base, r, p * PANEL)
                    tile(height, piece, place, before, adds, at(a, r, k), 1, panel, ahead)
                    r += height
            k += piece
        top += block


@function
def multiply_transposed(
    out: Matrix, add: bool, a: Matrix, b: Matrix, rows: int, depth: int, panels: int
) -> None:
    """out = aᵀ @ b, or out += that if `add`. A few columns of `a` stay in L1 while b passes from L2."""
    tiles = parts(rows, TILE_ROWS)
    short, taller = rows // tiles, rows % tiles
    r = 0
    for n in range(tiles):
        height = short + (n < taller)
        for p in range(panels):
            place, ahead = at(out, r, p * PANEL), Matrix(a.data + (r + 2 * _LINE), 0 if p else a.stride)
            tile(height, depth, place, place, add, Matrix(a.data + r, 1), a.stride, at(b, p, 0), ahead)
        r += height


@function
def _gate_rows(sizes: Sizes, weight: Floats, depth: int, column: int) -> tuple[Floats, int]:
    """The row of a weight that gives a column of the padded gates, and how many its gate has from there."""
    gate, unit = column // sizes.padded, column % sizes.padded
    return weight + (gate * sizes.hidden + unit) * depth, sizes.hidden - unit


@function
def pack_transposed(sizes: Sizes, out: Matrix, weight: Floats, depth: int, first: int, last: int) -> None:
    """Packs panels `first` to `last` of weightᵀ, [depth, 4 * padded]."""
    for column in range(first * PANEL, last * PANEL, LANES):
        source, count = _gate_rows(sizes, weight, depth, column)
        transpose(out.data + (column // PANEL * out.stride + column % PANEL), source, count, depth)


@function
def pack(sizes: Sizes, out: Matrix, weight: Floats, width: int, first: int, last: int) -> None:
    """Packs rows `first` to `last` of the weight as [4 * padded, width], with zeros between its gates."""
    for r in range(first, last):
        source, count = _gate_rows(sizes, weight, width, r)
        place = out.data + r * PANEL
        if count > 0:
            read_floats(source, width, place, out.stride)
        else:
            for j in range(0, width, LANES):
                place[j // PANEL * out.stride + j % PANEL] = zeros(place)


@function
def multiply_unpacked(
    sizes: Sizes,
    out: Matrix,
    start: Matrix,
    a: Matrix,
    weight: Floats,
    rows: int,
    depth: int,
    first: int,
    last: int,
) -> None:
    """out = start + a @ weightᵀ, as `multiply` after `pack_transposed`, but from the weight as it lies."""
    for column in range(first * PANEL, last * PANEL, LANES):
        source, count = _gate_rows(sizes, weight, depth, column)
        for r in range(rows):
            product = dots(row(a, r), source, count, depth)
            row(out, r)[column] = row(start, r)[column] + product
