"""`triton`: our fused GPU kernels."""

import os
from functools import cache
from importlib.util import find_spec

import torch

from lstmbench.backends import fused
from lstmbench.backends.interface import Backend, Call, unavailable
from lstmbench.backends.stack import stacked
from lstmbench.kernels.autograd import differentiable
from lstmbench.kernels.interface import Kernels

# One program holds a whole row.
MAX_HIDDEN = 16384

_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


@cache
def _has_tensor_cores(device: torch.device) -> bool:
    return not torch.version.hip and torch.cuda.get_device_capability(device) >= (8, 0)


def _refusal(call: Call) -> str | None:
    if not (call.x.is_cuda or _INTERPRETED):
        return f"needs CUDA tensors, and the input is on {call.device}"
    if call.x.is_cuda and not _has_tensor_cores(call.x.device):
        return "needs an NVIDIA GPU of compute capability 8.0 or later"
    if (dtype := call.dtype) not in (torch.float32, torch.bfloat16, torch.float16):
        return f"takes float32, bfloat16 and float16, not {str(dtype).removeprefix('torch.')}"
    if dtype == torch.bfloat16 and _INTERPRETED:
        return "cannot run bfloat16 in Triton's interpreter"
    if call.c.shape[2] > MAX_HIDDEN:
        return f"takes a hidden size of at most {MAX_HIDDEN}"
    return fused.refusal(call)


def _kernel(call: Call) -> str:
    plan = launch.plan_for(call.x.device, call.dtype, call.c.shape[1], call.weights[0])
    return "stepwise" if not plan.resident else "solo" if plan.team == 1 else "teams"


if find_spec("triton"):
    from lstmbench.kernels.gpu import launch

    _KERNELS = Kernels("triton", launch.allocate_saved, launch.forward, launch.backward, launch.gradients)
    BACKEND = Backend(stacked(differentiable(_KERNELS)), _refusal, _kernel)
else:
    BACKEND = unavailable("needs the triton package, which is not installed")
