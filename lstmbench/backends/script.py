"""`script`: the reference loop in TorchScript."""

import warnings
from functools import partial

# torch 2.16 no longer exports it as torch.jit.script, and still uses it under this name.
from torch.jit._script import script

from lstmbench.backends import reference
from lstmbench.backends.cuda_graph import graphed
from lstmbench.backends.interface import Backend
from lstmbench.backends.stack import stacked

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", message=r".*torch\.jit\.script.*")  # deprecated upstream
    scripted_unroll = script(reference.unroll)

_layer = partial(reference.layer, scripted_unroll)
BACKEND = Backend(stacked(_layer))
GRAPHED = graphed(_layer)
