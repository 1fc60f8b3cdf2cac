"""The specification: the cell's equations and the loop over time, in PyTorch operators.

The cell is the one that labml.ai's annotated LSTM defines. `eager` runs this code as it stands;
`script` and `compile` hand the same code to their compilers.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from lstmbench.backends.interface import Result
from lstmbench.kernels.weights import EPSILON, Weights


def step(
    projected: Tensor,
    h: Tensor,
    c: Tensor,
    weight_hh: Tensor,
    weight_hr: Tensor | None,
    norms: list[Tensor],
    epsilon: float = EPSILON,
) -> tuple[Tensor, Tensor]:
    """One step. `projected` is W_x x + b, [B, 4H]; `norms` is as `recurrent_weights` gives it."""
    hidden = c.size(1)
    # z = W_x x + b + W_h h, cut into i, f, g, o
    z = torch.addmm(projected, h, weight_hh.t()).unflatten(1, (4, hidden))
    if len(norms) > 0:
        # i, f, g, o = LN_i(i), LN_f(f), LN_g(g), LN_o(o)
        z = torch.addcmul(norms[1], functional.layer_norm(z, [hidden], eps=epsilon), norms[0])
    i, f, g, o = z.unbind(1)
    # c' = sigmoid(f) * c + sigmoid(i) * tanh(g)
    c = torch.sigmoid(f) * c + torch.sigmoid(i) * torch.tanh(g)
    # h' = sigmoid(o) * tanh(LN_c(c'))
    exposed = functional.layer_norm(c, [hidden], norms[2], norms[3], epsilon) if len(norms) > 0 else c
    h = torch.sigmoid(o) * torch.tanh(exposed)
    if weight_hr is not None:
        h = functional.linear(h, weight_hr)
    return h, c


def unroll(
    projected: Tensor, h: Tensor, c: Tensor, weight_hh: Tensor, weight_hr: Tensor | None, norms: list[Tensor]
) -> tuple[Tensor, Tensor, Tensor]:
    """Every step of `projected`, [T, B, 4H]."""
    outputs = []
    for now in projected.unbind():
        h, c = step(now, h, c, weight_hh, weight_hr, norms)
        outputs.append(h)
    return torch.stack(outputs), h, c


def recurrent_weights(weights: Weights) -> tuple[Tensor, Tensor | None, list[Tensor]]:
    """W_h, W_hr, and a list that is empty or holds the gates' gain and shift, [4, H], then the cell's."""
    gates = [w.unflatten(0, (4, -1)) for w in (weights.gate_gain, weights.gate_shift) if w is not None]
    cell = [w for w in (weights.cell_gain, weights.cell_shift) if w is not None]
    return weights.weight_hh, weights.weight_hr, gates + cell


def layer(
    loop: Callable[..., Result], x: Tensor, batch_sizes: Tensor | None, h: Tensor, c: Tensor, weights: Weights
) -> Result:
    """One layer around `loop`, which is `unroll` or a compiled form of it."""
    projected = functional.linear(x, weights.weight_ih, weights.total_bias())
    h, c, recurrent = h.squeeze(0), c.squeeze(0), recurrent_weights(weights)
    if batch_sizes is None:
        y, h, c = loop(projected, h, c, *recurrent)
        return y, torch.stack([h]), torch.stack([c])

    # A packed batch is a few dense stretches, each narrower than the one before.
    widths, lengths = batch_sizes.unique_consecutive(return_counts=True)
    outputs, final_h, final_c = [], [], []
    for stretch, width in zip(projected.split((widths * lengths).tolist()), widths.tolist(), strict=True):
        final_h.append(h[width:])
        final_c.append(c[width:])
        y, h, c = loop(stretch.unflatten(0, (-1, width)), h[:width], c[:width], *recurrent)
        outputs.append(y.flatten(0, 1))
    h, c = torch.cat([h, *final_h[::-1]]), torch.cat([c, *final_c[::-1]])
    return torch.cat(outputs), torch.stack([h]), torch.stack([c])
