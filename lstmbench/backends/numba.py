"""`numba`: our fused CPU kernels."""

import torch

from lstmbench.backends import fused
from lstmbench.backends.interface import Backend, Call
from lstmbench.backends.stack import stacked
from lstmbench.kernels.autograd import differentiable
from lstmbench.kernels.cpu import launch, stepper
from lstmbench.kernels.interface import Kernels


def _refusal(call: Call) -> str | None:
    if call.device != "cpu":
        return f"needs CPU tensors, and the input is on {call.device}"
    if (dtype := call.dtype) not in (torch.float32, torch.bfloat16):
        return f"takes float32 and bfloat16, not {str(dtype).removeprefix('torch.')}"
    return fused.refusal(call)


def _stepper(call: Call) -> stepper.Stepper | None:
    given = (call.x, call.h, call.c, call.weights)
    plain = not (call.bidirectional or call.autocast or (call.dropout and call.training))
    return stepper.Stepper(*given) if plain and stepper.suits(*given) else None


_KERNELS = Kernels("numba", launch.allocate_saved, launch.forward, launch.backward, launch.gradients)
BACKEND = Backend(stacked(differentiable(_KERNELS)), _refusal, stepper=_stepper)
