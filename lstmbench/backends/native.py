"""`native`: the operator behind `nn.LSTM`. `cudnn` is the same, and insists that cuDNN takes the call."""

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from lstmbench.backends.interface import Backend, Call, Result
from lstmbench.backends.stack import in_one_dtype

_LIBRARIES = {"aten::_cudnn_rnn": "cuDNN", "aten::mkldnn_rnn_layer": "oneDNN", "aten::miopen_rnn": "MIOpen"}


def _lstm(call: Call) -> Result:
    flat = [tensor for weights in call.weights for tensor in weights.of_nn_lstm()]
    layers = len(call.weights) // (2 if call.bidirectional else 1)
    has_bias = call.weights[0].bias_ih is not None
    # cuDNN keeps what backward needs only in training mode, so that mode follows autograd, not `.eval()`.
    keep = torch.is_grad_enabled() or (call.training and call.dropout > 0)
    options = (has_bias, layers, call.dropout if call.training else 0.0, keep, call.bidirectional)
    if call.batch_sizes is None:
        return torch.lstm(call.x, (call.h, call.c), flat, *options, False)
    return torch.lstm(call.x, call.batch_sizes, (call.h, call.c), flat, *options)


def _run(call: Call) -> Result:
    # cuDNN's own autocast rule casts the weights straight into the flat buffer that it needs.
    return _lstm(call) if _cudnn_refusal(call) is None else in_one_dtype(_lstm, call)


def _refusal(call: Call) -> str | None:
    return "has no LayerNorm" if call.weights[0].layer_norm else None


def _cudnn_refusal(call: Call) -> str | None:
    if not call.x.is_cuda:
        return f"needs CUDA tensors, and the input is on {call.device}"
    if not (torch.backends.cudnn.is_available() and torch.backends.cudnn.enabled):
        return "needs cuDNN, which this build of torch lacks or torch.backends.cudnn.enabled turns off"
    if call.x.numel() == 0:
        return "does not take an empty batch"
    if call.x.dtype == torch.bfloat16 and torch.cuda.get_device_capability(call.x.device) < (8, 0):
        return "needs compute capability 8.0 for bfloat16"
    return _refusal(call)


class _Witness(TorchDispatchMode):
    library = "ATen"

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.library = _LIBRARIES.get(func.name(), self.library)
        return func(*args, **(kwargs or {}))


def _kernel(call: Call) -> str:
    """Watches the call, since torch's rule for choosing a library changes between versions."""
    with _Witness() as witness:
        _run(call)
    return witness.library


BACKEND = Backend(_run, _refusal, _kernel)
CUDNN = Backend(_run, _cudnn_refusal, _kernel)
