"""`numba`: our fused CPU kernels."""

from functools import partial

import torch

from lstmbench.backends import fused
from lstmbench.backends.interface import Backend, Call
from lstmbench.backends.stack import stacked
from lstmbench.kernels.autograd import Kernels, layer
from lstmbench.kernels.cpu import launch


def _refusal(call: Call) -> str | None:
    if not call.x.is_cpu:
        return f"needs CPU tensors, and the input is on {call.x.device.type}"
    if (dtype := call.dtype) not in (torch.float32, torch.bfloat16):
        return f"takes float32 and bfloat16, not {str(dtype).removeprefix('torch.')}"
    return fused.refusal(call)


_KERNELS = Kernels("numba", launch.forward, launch.backward, launch.gradients)
BACKEND = Backend(stacked(partial(layer, _KERNELS)), _refusal)
