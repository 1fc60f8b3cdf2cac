"""`numba`: our fused CPU kernels."""

import torch

from lstmbench.backends import fused
from lstmbench.backends.interface import Backend, Call
from lstmbench.backends.stack import stacked
from lstmbench.kernels.autograd import differentiable
from lstmbench.kernels.cpu import launch
from lstmbench.kernels.interface import Kernels


def _refusal(call: Call) -> str | None:
    if call.device != "cpu":
        return f"needs CPU tensors, and the input is on {call.device}"
    if (dtype := call.dtype) not in (torch.float32, torch.bfloat16):
        return f"takes float32 and bfloat16, not {str(dtype).removeprefix('torch.')}"
    return fused.refusal(call)


_KERNELS = Kernels("numba", launch.allocate_saved, launch.forward, launch.backward, launch.gradients)
BACKEND = Backend(stacked(differentiable(_KERNELS)), _refusal)
