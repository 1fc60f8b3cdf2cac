"""Tensor-core products with a matrix that stays on the chip for the whole sequence.

16-bit weights are used as they are. float32 values are scaled, row by row, into float16's range and
cut into float16 pieces: one piece has TF32's 11 significant bits in half the space, and two have 22.
"""

import triton
import triton.language as tl


@triton.jit
def _row_scales(tiles: tl.tuple) -> tl.tuple:
    """For each row, the power of two that takes its largest element into [2^14, 2^15), and its inverse."""
    exponents = tl.zeros(tiles[0].shape, tl.int32)
    for n in tl.static_range(len(tiles)):
        exponents = tl.maximum(exponents, tiles[n].to(tl.int32, bitcast=True) & 0x7F800000)
    undo = tl.maximum(tl.max(exponents, 1) - (14 << 23), 1 << 23)
    return ((254 << 23) - undo).to(tl.float32, bitcast=True), undo.to(tl.float32, bitcast=True)


@triton.jit
def _cut(x: tl.tensor) -> tl.tuple:
    high = x.to(tl.float16)
    return high, (x - high.to(tl.float32)).to(tl.float16)


@triton.jit
def hold(matrix: tl.tensor) -> tl.tuple:
    """Prepares a matrix of [outputs, inputs] for `multiply`."""
    if matrix.dtype == tl.float32:
        scale, undo = _row_scales((matrix,))
        high, low = _cut(matrix * scale[:, None])
        return high, low, undo
    else:
        return (matrix,)


@triton.jit
def multiply(matrices: tl.tuple, tiles: tl.tuple, plan: tl.constexpr) -> tl.tuple:
    """Each held matrix times its own tile of [rows, inputs], or times the only one, as [outputs, rows].

    The matrix is the left operand, whose tile is tall, so that few rows need little padding.
    """
    scaled: tl.constexpr = len(matrices[0]) > 1
    if scaled:
        scale, undo = _row_scales(tiles)
    # All operands first, so that one barrier covers their way through shared memory.
    operands: tl.tuple = ()
    for n in tl.static_range(len(tiles)):
        if scaled:
            operands += (_cut(tiles[n] * scale[:, None]),)
        else:
            operands += ((tiles[n].to(matrices[0][0].dtype),),)
    results: tl.tuple = ()
    for n in tl.static_range(len(matrices)):
        held, operand = matrices[n], operands[n % len(tiles)]
        result = tl.dot(held[0], operand[0].T)
        if plan.exact:
            # Summed apart, since tensor cores truncate what they accumulate.
            result = tl.fma(tl.dot(held[0], operand[1].T, tl.dot(held[1], operand[0].T)), 1.0, result)
        if scaled:
            result = result * held[2][:, None] * undo[None, :]
        results += (result,)
    return results
