"""`triton`: our fused GPU kernels."""

import os
from importlib.util import find_spec

import torch
from torch import Tensor

from lstmbench.backends.interface import Backend, Call, Result
from lstmbench.backends.stack import stacked
from lstmbench.kernels.weights import Weights

# One program holds a whole row.
MAX_HIDDEN = 16384

_INSTALLED = find_spec("triton") is not None
_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


def _layer(x: Tensor, batch_sizes: Tensor | None, h: Tensor, c: Tensor, weights: Weights) -> Result:
    from lstmbench.kernels.gpu.layer import layer  # here, so that a machine without Triton gets a refusal

    return layer(x, batch_sizes, h, c, weights)


def _refusal(call: Call) -> str | None:
    if not (call.x.is_cuda or _INTERPRETED):
        return f"needs CUDA tensors, and the input is on {call.x.device.type}"
    if not _INSTALLED:
        return "needs the triton package, which is not installed"
    if call.x.is_cuda and (torch.version.hip or torch.cuda.get_device_capability(call.x.device) < (8, 0)):
        return "needs an NVIDIA GPU of compute capability 8.0 or later"
    if call.dtype not in (torch.float32, torch.bfloat16, torch.float16):
        return f"runs float32, bfloat16 and float16, not {call.dtype}"
    if call.dtype == torch.bfloat16 and _INTERPRETED:
        return "cannot run bfloat16 in Triton's interpreter"
    if call.weights[0].weight_hr is not None:
        return "has no projection (proj_size)"
    if call.c.shape[2] > MAX_HIDDEN:
        return f"takes a hidden size of at most {MAX_HIDDEN}"
    if call.x.numel() == 0:
        return "does not take an empty batch"
    return None


def _kernel(call: Call) -> str:
    from lstmbench.kernels.gpu.layer import plan_for

    _, batch, hidden = call.c.shape
    plan = plan_for(call.x.device, call.dtype, batch, hidden, call.weights[0].layer_norm)
    return "stepwise" if not plan.resident else "solo" if plan.team == 1 else "team"


BACKEND = Backend(stacked(_layer), _refusal, _kernel)
