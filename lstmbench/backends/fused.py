"""What no fused kernel can do, on any device."""

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

from lstmbench.backends.interface import Call

_PLAIN = {Tensor, nn.Parameter, type(None)}


def _records_operators() -> bool:
    """Whether `make_fx` or a `FakeTensorMode` is at work. Dynamo is no obstacle: it gets an operator."""
    if torch.compiler.is_dynamo_compiling() or not torch._C._len_torch_dispatch_stack():
        return False
    keys = torch._C._TorchDispatchModeKey
    return any(torch._C._get_dispatch_mode(key) is not None for key in (keys.PROXY, keys.FAKE))


def refusal(call: Call) -> str | None:
    # The kernels work on raw memory, where nothing that watches or wraps torch's operators can follow.
    if torch._C._get_tracing_state() or _records_operators():
        return "cannot be traced; use backend='eager'"
    if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
        return "supports neither torch.func nor forward-mode derivatives; use backend='eager'"
    for tensors in ((call.x, call.h, call.c), *call.weights):
        if not _PLAIN.issuperset(map(type, tensors)):
            return "takes no tensor subclasses, such as those of torch.export; use backend='eager'"
    return None
