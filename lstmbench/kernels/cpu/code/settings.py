"""The constants of this build, and how a function is compiled."""

import json
import os
from collections.abc import Callable
from typing import Any

import numba
from numba.core.types import unliteral

from lstmbench.kernels.cpu.target import Target

_REQUEST = json.loads(os.environ["LSTMBENCH_CPU_BUILD"])
TARGET = Target(*_REQUEST["target"])
EPSILON = _REQUEST["epsilon"]
LANES, TILE_ROWS, TILE_VECTORS = TARGET.geometry[:3]
PANEL = TARGET.geometry.panel

# No wrappers, reference counts or exceptions: the object file must not need Numba's runtime.
_OPTIONS: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "error_model": "numpy"}


def function(body: Callable[..., Any]) -> Any:
    compiled: Any = numba.njit(**_OPTIONS)(body)
    specialise = compiled.get_call_template
    # Or Numba compiles the function again for each constant that it is called with.
    compiled.get_call_template = lambda kinds, named: specialise(tuple(map(unliteral, kinds)), named)
    return compiled
