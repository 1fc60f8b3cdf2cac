"""What every backend becomes inside `torch.onnx.export`: standard operators, for any T and B."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._higher_order_ops import scan

from lstmbench.backends import native, reference
from lstmbench.backends.interface import Backend, Call, Result
from lstmbench.backends.stack import stacked
from lstmbench.kernels.weights import Weights


def in_onnx_order(weight: Any) -> Tensor:
    """Gates as i, o, f, g, under a dimension for the direction."""
    i, f, g, o = weight.chunk(4)
    return torch.cat([i, o, f, g]).unsqueeze(0)


def _lstm_operator(x: Tensor, _: Tensor | None, h: Tensor, c: Tensor, weights: Weights) -> Result:
    weight_ih, weight_hh, *biases = map(in_onnx_order, weights.of_nn_lstm())
    inputs = (x, weight_ih, weight_hh, torch.cat(biases, 1) if biases else None, None, h, c)
    shapes = ((x.shape[0], *h.shape), h.shape, c.shape)
    sizes = {"hidden_size": int(c.shape[2])}
    y, h, c = torch.onnx.ops.symbolic_multi_out("LSTM", inputs, sizes, dtypes=[x.dtype] * 3, shapes=shapes)  # type: ignore[arg-type]
    return y.squeeze(1), h, c


def _scan(projected: Tensor, h: Tensor, c: Tensor, *weights: Any) -> Result:
    def step(state: tuple[Tensor, Tensor], now: Tensor) -> tuple[tuple[Tensor, Tensor], Tensor]:
        h, c = reference.step(now, *state, *weights)
        return (h, c), h.clone()  # the results of a scan may not share memory

    (h, c), y = scan(step, (h.clone(), c.clone()), projected)
    return y, h, c


def _run(call: Call) -> Result:
    """ONNX's LSTM operator has neither LayerNorm nor a projection, so those become a loop."""
    if call.batch_sizes is not None:
        raise RuntimeError("a PackedSequence cannot be exported to ONNX; export with padded input")
    plain = not call.weights[0].layer_norm and call.weights[0].weight_hr is None
    if torch.jit.is_tracing():
        if not plain:
            raise RuntimeError("with LayerNorm or a projection, torch.onnx.export needs dynamo=True")
        return native.BACKEND.run(call)
    # A scan over tensors that want gradients would be traced together with its backward pass.
    x, h, c = (tensor.detach() for tensor in (call.x, call.h, call.c))
    weights = [Weights._make(w if w is None else w.detach() for w in each) for each in call.weights]
    run = stacked(_lstm_operator if plain else partial(reference.layer, _scan))
    return run(call._replace(x=x, h=h, c=c, weights=weights))


BACKEND = Backend(_run)
