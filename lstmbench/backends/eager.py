"""`eager`: the reference cell in a Python loop."""

from functools import partial

from lstmbench.backends import reference
from lstmbench.backends.interface import Backend
from lstmbench.backends.stack import stacked

BACKEND = Backend(stacked(partial(reference.layer, reference.unroll)))
