"""Turns a function for one layer into a backend's `run`: stacking, both directions, dropout, autocast."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from lstmbench.backends import reference
from lstmbench.backends.interface import Call, Layer, Result
from lstmbench.kernels.weights import Weights


def stacked(layer: Layer) -> Callable[[Call], Result]:
    return partial(in_one_dtype, partial(_run_stack, layer))


def in_one_dtype(run: Callable[[Call], Result], call: Call) -> Result:
    """Under autocast, casts every tensor once, rather than leaving it to each operator of each step."""
    if (dtype := call.autocast) is None:
        return run(call)
    x, h, c = (tensor.to(dtype) for tensor in (call.x, call.h, call.c))
    weights = [Weights._make(w if w is None else w.to(dtype) for w in each) for each in call.weights]
    with torch.autocast(call.device, enabled=False):
        return run(call._replace(x=x, h=h, c=c, weights=weights, autocast=None))


def _run_stack(layer: Layer, call: Call) -> Result:
    x, sizes = call.x, call.batch_sizes
    if x.numel() == 0:  # nothing to compute, but the results need their shapes, and the weights gradients
        layer = partial(reference.layer, reference.unroll)
    if len(call.weights) == 1:
        return layer(x, sizes, call.h, call.c, call.weights[0])
    states = list(zip(call.h.split(1), call.c.split(1), call.weights, strict=True))
    final_h, final_c = [], []
    for first in range(0, len(states), 2 if call.bidirectional else 1):
        if first and call.dropout:
            x = functional.dropout(x, call.dropout, call.training)
        y, h, c = layer(x, sizes, *states[first])
        final_h.append(h)
        final_c.append(c)
        if call.bidirectional:
            backwards, h, c = layer(_reverse(x, sizes), sizes, *states[first + 1])
            y = torch.cat([y, _reverse(backwards, sizes)], -1)
            final_h.append(h)
            final_c.append(c)
        x = y
    return x, torch.cat(final_h), torch.cat(final_c)


def _reverse(x: Tensor, batch_sizes: Tensor | None) -> Tensor:
    """Each sequence, last step first, in the same layout."""
    if batch_sizes is None:
        return x.flip(0)
    starts = batch_sizes.cumsum(0) - batch_sizes
    step = torch.repeat_interleave(batch_sizes)
    row = torch.arange(len(step)) - starts[step]
    lengths = torch.bincount(row)
    return x.index_select(0, (starts[lengths[row] - 1 - step] + row).to(x.device))
