"""Turns a function for one layer into a backend's `run`: stacking, both directions, dropout, autocast."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from lstmbench.backends.interface import Call, Layer, Result, autocasts
from lstmbench.kernels.weights import Weights


def stacked(layer: Layer) -> Callable[[Call], Result]:
    return partial(in_one_dtype, partial(_run_stack, layer))


def in_one_dtype(run: Callable[[Call], Result], call: Call) -> Result:
    """Under autocast, casts every tensor once, rather than leaving it to each operator of each step."""
    if not autocasts(call.x.device.type, call.weights[0].weight_ih.dtype):
        return run(call)
    dtype = call.dtype
    weights = [Weights._make(w if w is None else w.to(dtype) for w in each) for each in call.weights]
    with torch.autocast(call.x.device.type, enabled=False):
        return run(call._replace(x=call.x.to(dtype), h=call.h.to(dtype), c=call.c.to(dtype), weights=weights))


def _run_stack(layer: Layer, call: Call) -> Result:
    x, sizes = call.x, call.batch_sizes
    directions = 2 if call.bidirectional else 1
    states = list(zip(_unstack(call.h), _unstack(call.c), call.weights, strict=True))
    final_h, final_c = [], []
    for first in range(0, len(states), directions):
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
    return x, torch.stack(final_h), torch.stack(final_c)


def _unstack(state: Tensor) -> tuple[Tensor, ...]:
    # The gradient of `squeeze` is a view; that of `unbind` is a copy.
    return (state.squeeze(0),) if len(state) == 1 else state.unbind()


def _reverse(x: Tensor, batch_sizes: Tensor | None) -> Tensor:
    """Each sequence, last step first, in the same layout."""
    if batch_sizes is None:
        return x.flip(0)
    starts = batch_sizes.cumsum(0) - batch_sizes
    step = torch.repeat_interleave(batch_sizes)
    row = torch.arange(len(step)) - starts[step]
    lengths = torch.bincount(row)
    return x.index_select(0, (starts[lengths[row] - 1 - step] + row).to(x.device))
