"""`compile`: the reference loop through torch.compile, a fixed number of steps at a time."""

import sys
from collections.abc import Callable
from functools import partial

import torch
import torch._dynamo
from torch import Tensor

from lstmbench.backends import reference
from lstmbench.backends.cuda_graph import graphed
from lstmbench.backends.interface import Backend, Result
from lstmbench.backends.stack import stacked
from lstmbench.kernels.weights import Weights

# Dynamo unrolls time, so a longer chunk saves calls and costs compile time.
CHUNK = 2

_static = torch.compile(reference.unroll, fullgraph=True, dynamic=False)
_any_batch = torch.compile(reference.unroll, fullgraph=True, dynamic=True)


def _in_chunks(
    compiled: Callable[..., Result], projected: Tensor, h: Tensor, c: Tensor, *weights: object
) -> Result:
    # The first chunk's state is made to look like every later one's, so that one graph serves them all.
    h, c = h.contiguous(), c.contiguous()
    if projected.requires_grad:
        h, c = (s if s.requires_grad else s.clone().requires_grad_() for s in (h, c))
    outputs = []
    # Past its limit on recompiles, Dynamo stops compiling.
    with torch._dynamo.config.patch(recompile_limit=sys.maxsize, accumulated_recompile_limit=sys.maxsize):
        for chunk in projected.split(CHUNK):
            y, h, c = compiled(chunk, h, c, *weights)
            outputs.append(y)
    return torch.cat(outputs), h, c


def _layer(x: Tensor, batch_sizes: Tensor | None, h: Tensor, c: Tensor, weights: Weights) -> Result:
    compiled = _static if batch_sizes is None else _any_batch
    return reference.layer(partial(_in_chunks, compiled), x, batch_sizes, h, c, weights)


BACKEND = Backend(stacked(_layer))
GRAPHED = graphed(_layer)
