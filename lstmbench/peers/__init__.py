"""Rivals from outside PyTorch, timed as their own users run them: no bridge to torch is in the call.

A peer's `prepare(weights, x, (h, c), pushed)` takes the tensors once, and gives a function of no arguments
that waits for its results. `to_torch` turns those into the output, the last h and c and, if a gradient was
`pushed` through the output, the gradients of x and of each parameter.
"""

from importlib import import_module
from types import ModuleType

from lstmbench.backends import UnsupportedError

PEERS = {"jax": "jax_scan", "onnxruntime": "onnx_runtime"}


def load(name: str) -> ModuleType:
    try:
        return import_module(f"{__name__}.{PEERS[name]}")
    except ModuleNotFoundError as error:
        raise UnsupportedError(f"{error.name} is not installed; it comes with lstmbench[peers]") from None
