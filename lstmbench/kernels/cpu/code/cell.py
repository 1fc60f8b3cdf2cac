"""The cell's equations and their derivatives.

`vectors` is a thread's padded copy of the one-dimensional parameters; `d_vectors` sums their gradients.
"""

from lstmbench.kernels.cpu.code.activations import sigmoid, tanh
from lstmbench.kernels.cpu.code.products import Matrix, row
from lstmbench.kernels.cpu.code.settings import EPSILON, LANES, function
from lstmbench.kernels.cpu.code.vector import (
    Vector,
    broadcast,
    head,
    join,
    prefetch,
    prefetch_to_write,
    split,
    sqrt,
    store_first,
    total,
    zeros,
)
from lstmbench.kernels.cpu.jobs import BIAS, CELL_GAIN, CELL_SHIFT, GATE_GAIN, GATE_SHIFT, Floats, Sizes


@function
def by_gate(first: Floats, stride: int) -> Floats:
    return join(first, first + stride, first + 2 * stride, first + 3 * stride)


@function
def gate_norm(vectors: Floats, padded: int) -> tuple[Floats, Floats]:
    return by_gate(vectors + GATE_GAIN * padded, padded), by_gate(vectors + GATE_SHIFT * padded, padded)


@function
def cell_norm(vectors: Floats, padded: int) -> tuple[Floats, Floats]:
    return vectors + CELL_GAIN * padded, vectors + CELL_SHIFT * padded


@function
def normalise(v: Floats, normal: Floats, hidden: int) -> Vector:
    """normal = (v - mean) / sqrt(variance + eps). Returns that inverse deviation."""
    share = 1 / hidden
    sums = zeros(v)
    for j in range(0, hidden, LANES):
        sums += head(v[j], hidden - j)
    mean = total(sums) * share
    squares = zeros(v)
    for j in range(0, hidden, LANES):
        centred = head(v[j] - mean, hidden - j)
        squares += centred * centred
    inverse_deviation = 1.0 / sqrt(total(squares) * share + EPSILON)
    for j in range(0, hidden, LANES):
        normal[j] = (v[j] - mean) * inverse_deviation
    return inverse_deviation


@function
def affine(sizes: Sizes, normal: Floats, norm: tuple[Floats, Floats], j: int) -> Vector:
    """LN(v) = normal * gain + shift. Without LayerNorm, `normal` is v itself."""
    gain, shift = norm
    return normal[j] * gain[j] + shift[j] if sizes.layer_norm else normal[j]


@function
def layer_norm_backward(
    d: Floats,
    normal: Floats,
    inverse_deviation: Vector,
    gain: Floats,
    d_norm: tuple[Floats, Floats],
    hidden: int,
) -> None:
    """Turns `d` from the gradient of LN(v) into that of v, and adds to those of the gain and shift."""
    d_gain, d_shift = d_norm
    sums, projections = zeros(d), zeros(d)
    for j in range(0, hidden, LANES):
        d_out, value = d[j], normal[j]
        d_gain[j] += d_out * value
        d_shift[j] += d_out
        d_normal = head(d_out * gain[j], hidden - j)
        sums += d_normal
        projections += d_normal * head(value, hidden - j)
        d[j] = d_normal
    share = 1 / hidden
    mean, projection = total(sums) * share, total(projections) * share
    for j in range(0, hidden, LANES):
        d[j] = (d[j] - mean - normal[j] * projection) * inverse_deviation


@function
def activate(gates: Vector) -> Vector:
    """sigmoid(i), sigmoid(f), tanh(g), sigmoid(o)"""
    i, f, g, o = split(gates)
    i, f, o = split(sigmoid(join(i, f, o)))
    return join(i, f, tanh(g), o)


@function
def step(
    sizes: Sizes, vectors: Floats, rows: int, z: Matrix, kept: Matrix, c: Matrix, h: Matrix, ahead: int
) -> None:
    """Advances c and h, given z = W_x x + W_h h + b, which it uses up.

    `kept`, which may be z, gets the gates for `step_backward`: normalised with LayerNorm, else activated.
    The next step's `kept` lies `ahead` floats on, and is fetched meanwhile.
    Each stage goes over all the rows, so that the next row can start while one waits for its sums.
    """
    hidden, padded = sizes.hidden, sizes.padded
    if sizes.layer_norm:
        for r in range(rows):
            inverse_deviations = normalise(by_gate(row(z, r), padded), by_gate(row(kept, r), padded), hidden)
            store_first(by_gate(row(kept, r) + 4 * padded, 1), inverse_deviations)
    given, active = (kept, z) if sizes.layer_norm else (z, kept)
    for r in range(rows):
        source, gates = by_gate(row(given, r), padded), by_gate(row(active, r), padded)
        for j in range(0, hidden, LANES):
            prefetch_to_write(by_gate(row(kept, r) + ahead, padded) + j)
            gates[j] = activate(affine(sizes, source, gate_norm(vectors, padded), j))
    for r in range(rows):
        (i, f, g, _), cell = split(by_gate(row(active, r), padded)), row(c, r)
        for j in range(0, hidden, LANES):
            cell[j] = f[j] * cell[j] + i[j] * g[j]  # c' = sigmoid(f) * c + sigmoid(i) * tanh(g)
    exposed = h if sizes.layer_norm else c
    if sizes.layer_norm:
        for r in range(rows):
            normalise(row(c, r), row(exposed, r), hidden)
    for r in range(rows):
        o, out = row(active, r) + 3 * padded, row(h, r)
        for j in range(0, hidden, LANES):
            # h' = sigmoid(o) * tanh(LN_c(c'))
            out[j] = o[j] * tanh(affine(sizes, row(exposed, r), cell_norm(vectors, padded), j))


@function
def step_backward(
    sizes: Sizes,
    vectors: Floats,
    d_vectors: Floats,
    scratch: Floats,
    kept: Floats,
    old_c: Floats,
    new_c: Floats,
    d_y: Floats,
    d_h: Floats,
    d_c: Floats,
    d_z: Floats,
    ahead: Floats,
) -> None:
    """Takes one row's `d_c` a step back, and writes d z, which may replace `kept`. Fetches `ahead`."""
    hidden, padded = sizes.hidden, sizes.padded
    gates, d_gates = by_gate(kept, padded), by_gate(scratch, padded)
    active, exposed, d_exposed, inverse_deviation = gates, new_c, scratch + 4 * padded, zeros(new_c)
    if sizes.layer_norm:
        active, exposed = d_gates, scratch + 5 * padded
        inverse_deviation = normalise(new_c, exposed, hidden)
        for j in range(0, hidden, LANES):
            active[j] = activate(affine(sizes, gates, gate_norm(vectors, padded), j))
    d_i, d_f, d_g, d_o = split(d_gates)

    # Through h' = sigmoid(o) * tanh(LN_c(c'))
    for j in range(0, hidden, LANES):
        prefetch(ahead + j)
        o = split(active[j])[3]
        squashed = tanh(affine(sizes, exposed, cell_norm(vectors, padded), j))
        d_new_h = d_y[j] + d_h[j]  # h' is both this step's output and the next step's state
        d_o[j] = d_new_h * (o * (1.0 - o)) * squashed
        d_exposed[j] = d_new_h * o * (1.0 - squashed * squashed)
    if sizes.layer_norm:
        gain, d_norm = cell_norm(vectors, padded)[0], cell_norm(d_vectors, padded)
        layer_norm_backward(d_exposed, exposed, inverse_deviation, gain, d_norm, hidden)

    # Through c' = sigmoid(f) * c + sigmoid(i) * tanh(g)
    for j in range(0, hidden, LANES):
        i, f, g, _ = split(active[j])
        d_new_c = d_c[j] + d_exposed[j]
        d_i[j] = d_new_c * g * (i * (1.0 - i))
        d_f[j] = d_new_c * old_c[j] * (f * (1.0 - f))
        d_g[j] = d_new_c * i * (1.0 - g * g)
        d_c[j] = d_new_c * f
    if sizes.layer_norm:
        gains, d_norms = gate_norm(vectors, padded)[0], gate_norm(d_vectors, padded)
        layer_norm_backward(d_gates, gates, broadcast(by_gate(kept + 4 * padded, 1)), gains, d_norms, hidden)

    out, d_bias = by_gate(d_z, padded), by_gate(d_vectors + BIAS * padded, padded)
    for j in range(0, hidden, LANES):
        d = head(d_gates[j], hidden - j)  # the products sum over the padding too
        out[j] = d
        d_bias[j] += d
