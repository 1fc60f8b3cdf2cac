"""The cell's equations and their derivatives, on tiles in registers. Padding units hold zero."""

import triton
import triton.language as tl

from lstmbench.kernels import weights
from lstmbench.kernels.gpu.tiles import join_gates, load, load_gates, split_gates

EPSILON = tl.constexpr(weights.EPSILON)
# Kept for each token: the four gates' inverse deviations, then the cell's, then the cell's mean.
STATISTICS = tl.constexpr(6)
STATISTICS_STRIDE = tl.constexpr(8)  # aligned as the other tiles are, so that it shares their layout


@triton.jit
def sigmoid(x: tl.tensor) -> tl.tensor:
    return tl.fdiv(1.0, 1.0 + tl.exp2(x * -1.4426950408889634))


@triton.jit
def tanh(x: tl.tensor) -> tl.tensor:
    # Near zero 2 sigmoid(2x) - 1 cancels, and the Taylor series is exact to float32.
    square = x * x
    series = x + x * square * (-1 / 3 + square * (2 / 15 + square * (-17 / 315 + square * (62 / 2835))))
    return tl.where(square < 0.09, series, 2.0 * sigmoid(2.0 * x) - 1.0)


@triton.jit
def means(a: tl.tensor, b: tl.tensor, plan: tl.constexpr) -> tl.tuple:
    """Both means over the units, from one reduction."""
    return tl.split(tl.sum(tl.join(a, b), 1, keep_dims=True) * (1 / plan.hidden))


@triton.jit
def normalise(x: tl.tensor, real: tl.tensor, plan: tl.constexpr) -> tl.tuple:
    """(x - mean) / deviation, the mean, and 1 / deviation."""
    if plan.exact:
        mean = tl.sum(x, 1, keep_dims=True) * (1 / plan.hidden)
        centred = tl.where(real, x - mean, 0.0)
        variance = tl.sum(centred * centred, 1, keep_dims=True) * (1 / plan.hidden)
    else:
        # One pass cancels, but by less than operands of 11 bits have already lost.
        mean, mean_square = means(x, x * x, plan)
        centred = tl.where(real, x - mean, 0.0)
        variance = tl.abs(mean_square - mean * mean)
    inverse = tl.rsqrt(variance + EPSILON)
    return centred * inverse, mean, inverse


@triton.jit
def normalise_backward(
    gradient: tl.tensor, normal: tl.tensor, inverse: tl.tensor, real: tl.tensor, plan: tl.constexpr
) -> tl.tensor:
    along_ones, along_normal = means(gradient, gradient * normal, plan)
    return tl.where(real, inverse * (gradient - along_ones - normal * along_normal), 0.0)


@triton.jit
def load_norms(pointers: tl.tuple, offsets: tl.tensor, mask: tl.tensor, plan: tl.constexpr) -> tl.tuple:
    """The gates' gain and shift, then the cell's."""
    return (
        load_gates(pointers[0], offsets, mask, plan.hidden),
        load_gates(pointers[1], offsets, mask, plan.hidden),
        load(pointers[2], offsets, mask),
        load(pointers[3], offsets, mask),
    )


@triton.jit
def activate_gates(gates: tl.tensor, norms: tl.tuple, plan: tl.constexpr) -> tl.tuple:
    if plan.layer_norm:
        gates = gates * norms[0] + norms[1]
    i, f, g, o = split_gates(gates)
    return sigmoid(i), sigmoid(f), tanh(g), sigmoid(o)


@triton.jit
def activate_cell(cell: tl.tensor, norms: tl.tuple, plan: tl.constexpr) -> tl.tensor:
    if plan.layer_norm:
        cell = cell * norms[2] + norms[3]
    return tanh(cell)


@triton.jit
def step(
    z: tl.tensor, c: tl.tensor, norms: tl.tuple, real: tl.tensor, dtype: tl.constexpr, plan: tl.constexpr
) -> tl.tuple:
    """h' and c', then what backward needs: the gates, normalised if at all, and the statistics."""
    gates, statistics = z, ()
    if plan.layer_norm:
        gates, _, gate_inverse = normalise(z, real[:, :, None, None], plan)
    i, f, g, o = activate_gates(gates, norms, plan)
    c = f * c + i * g
    cell = c
    if plan.layer_norm:
        # The statistics are those of c' as it is saved, or backward would magnify its rounding.
        cell, mean, inverse = normalise(c.to(dtype).to(tl.float32), real, plan)
        statistics = split_gates(gate_inverse) + (inverse, mean)  # noqa: RUF005  Triton cannot unpack here
    return o * activate_cell(cell, norms, plan), c, gates, statistics


@triton.jit
def step_backward(
    dh: tl.tensor, dc: tl.tensor, saved: tl.tuple, norms: tl.tuple, real: tl.tensor, plan: tl.constexpr
) -> tl.tuple:
    """The gradients of z and of the earlier c, then each element's share in those of `norms`."""
    gates, cell, earlier_c, statistics = saved
    if plan.layer_norm:
        cell = (cell - statistics[5]) * statistics[4]
    i, f, g, o = activate_gates(gates, norms, plan)
    squashed = activate_cell(cell, norms, plan)
    # h' = o * tanh(LN_c(c'))
    d_cell = dh * (o * (1.0 - squashed * squashed))
    if plan.layer_norm:
        dc += normalise_backward(d_cell * norms[2], cell, statistics[4], real, plan)
    else:
        dc += d_cell
    # c' = f * c + i * g
    d_gates = join_gates(
        dc * (g * i * (1.0 - i)),
        dc * (earlier_c * f * (1.0 - f)),
        dc * (i * (1.0 - g * g)),
        dh * (squashed * o * (1.0 - o)),
    )
    dz = d_gates
    if plan.layer_norm:
        inverse = join_gates(statistics[0], statistics[1], statistics[2], statistics[3])
        dz = normalise_backward(d_gates * norms[0], gates, inverse, real[:, :, None, None], plan)
    return dz, dc * f, (d_gates * gates, d_gates, d_cell * cell, d_cell)
