"""`script`: the reference loop in TorchScript."""

import warnings
from functools import partial

import torch

from lstmbench.backends import reference
from lstmbench.backends.cuda_graph import graphed
from lstmbench.backends.interface import Backend
from lstmbench.backends.stack import stacked

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", message=r".*torch\.jit\.script.*")  # deprecated upstream
    _layer = partial(reference.layer, torch.jit.script(reference.unroll))

BACKEND = Backend(stacked(_layer))
GRAPHED = graphed(_layer)
