"""sigmoid and tanh on vectors, to a few units in the last place. Both saturate exactly and keep a NaN."""

import math

from lstmbench.kernels.cpu.code.settings import function
from lstmbench.kernels.cpu.code.vector import Vector, at_least, at_most, copysign, shift_bits

_LN2 = math.log(2)
_LOG2_E = 1 / _LN2
_EVEN_0, _ODD_1, _ODD_3 = 10 / _LN2**2, 5 / _LN2, _LN2 / 12  # the approximant below, in r = u / ln 2
# Adding this rounds to a whole n and leaves n + 127, the exponent field of 2^n, in the lowest bits.
_ROUNDER = 1.5 * 2**23 + 127


@function
def _power_of_two(t: Vector) -> tuple[Vector, Vector, Vector]:
    """2^t = scale * (even + odd) / (even - odd), for -127 <= t <= 127. At -127, scale is 0.

    The fraction is the Padé approximant of e^u: (120 + 60u + 12u² + u³) / (120 - 60u + 12u² - u³).
    Its division is left to the caller, who has one to make anyway.
    """
    rounded = t + _ROUNDER
    r = t - (rounded - _ROUNDER)
    square = r * r
    even = square + _EVEN_0
    odd = r * (square * _ODD_3 + _ODD_1)
    return shift_bits(rounded, 23), even, odd


@function
def sigmoid(x: Vector) -> Vector:
    """e^x / (e^x + 1)"""
    scale, even, odd = _power_of_two(at_most(at_least(x * _LOG2_E, -127.0), 64.0))
    above = scale * (even + odd)
    return above / (above + (even - odd))


@function
def tanh(x: Vector) -> Vector:
    """(e^2|x| - 1) / (e^2|x| + 1), arranged so that nothing cancels near 0."""
    scale, even, odd = _power_of_two(at_most(copysign(x, 1.0) * (2 * _LOG2_E), 64.0))
    above = (scale * 0.5 - 0.5) * (even + odd) + odd
    return copysign(above / (above + (even - odd)), x)
