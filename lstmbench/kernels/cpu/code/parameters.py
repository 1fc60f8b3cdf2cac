"""Moves the one-dimensional parameters, and their gradients, between tensors and a padded block."""

from lstmbench.kernels.cpu.code.rows import fill_with_zeros, read_floats, write_floats
from lstmbench.kernels.cpu.code.settings import LANES, PANEL, function
from lstmbench.kernels.cpu.code.vector import address_of
from lstmbench.kernels.cpu.jobs import (
    BIAS,
    CELL_GAIN,
    CELL_SHIFT,
    GATE_GAIN,
    GATE_SHIFT,
    VECTORS_END,
    Floats,
    Sizes,
    Vectors,
)


@function
def _move(sizes: Sizes, tensor: Floats, block: Floats, first: int, count: int, into_block: bool) -> None:
    for n in range(count if address_of(tensor) else 0):
        plain, padded = tensor + n * sizes.hidden, block + (first + n) * sizes.padded
        if into_block:
            read_floats(plain, sizes.hidden, padded, PANEL)
        else:
            write_floats(plain, sizes.hidden, padded)


@function
def _move_all(sizes: Sizes, vectors: Vectors, block: Floats, into_block: bool) -> None:
    _move(sizes, vectors.gate_gain, block, GATE_GAIN, 4, into_block)
    _move(sizes, vectors.gate_shift, block, GATE_SHIFT, 4, into_block)
    _move(sizes, vectors.cell_gain, block, CELL_GAIN, 1, into_block)
    _move(sizes, vectors.cell_shift, block, CELL_SHIFT, 1, into_block)
    _move(sizes, vectors.bias_ih, block, BIAS, 4, into_block)


@function
def clear(sizes: Sizes, block: Floats) -> None:
    fill_with_zeros(block, VECTORS_END * sizes.padded)


@function
def accumulate(sums: Floats, values: Floats, count: int) -> None:
    for j in range(0, count, LANES):
        sums[j] += values[j]


@function
def load_vectors(sizes: Sizes, vectors: Vectors, block: Floats) -> None:
    """The block's bias is the sum of the two. Uses as much room again after the block."""
    spare = block + VECTORS_END * sizes.padded
    clear(sizes, block)
    _move_all(sizes, vectors, block, True)
    if address_of(vectors.bias_hh):
        _move(sizes, vectors.bias_hh, spare, 0, 4, True)
        accumulate(block + BIAS * sizes.padded, spare, 4 * sizes.padded)


@function
def store_gradients(sizes: Sizes, d_vectors: Vectors, block: Floats) -> None:
    _move_all(sizes, d_vectors, block, False)
    _move(sizes, d_vectors.bias_hh, block, BIAS, 4, False)
