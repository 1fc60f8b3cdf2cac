"""`onnxruntime`: its own LSTM operator on the CPU, with constant weights, which it packs once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

from lstmbench.backends import UnsupportedError
from lstmbench.backends.onnx import in_onnx_order
from lstmbench.kernels.weights import Weights


def _in_onnx_order(weight: Any) -> np.ndarray:
    return in_onnx_order(weight.detach()).numpy()


def _model(weights: list[Weights], inputs: dict[str, np.ndarray]) -> bytes:
    """Layer n takes x{n}, h{n} and c{n}, and gives x{n + 1}, last_h{n} and last_c{n}."""
    nodes, constants = [], {"direction": np.array([1])}
    for n, w in enumerate(weights):
        constants |= {f"w{n}": _in_onnx_order(w.weight_ih), f"r{n}": _in_onnx_order(w.weight_hh)}
        constants[f"b{n}"] = np.hstack([_in_onnx_order(w.bias_ih), _in_onnx_order(w.bias_hh)])
        taken = [f"x{n}", f"w{n}", f"r{n}", f"b{n}", "", f"h{n}", f"c{n}"]
        given = [f"y{n}", f"last_h{n}", f"last_c{n}"]
        nodes.append(helper.make_node("LSTM", taken, given, hidden_size=w.weight_hh.shape[1]))
        if n + 1 < len(weights):  # as an output, the squeezed tensor would be copied
            nodes.append(helper.make_node("Squeeze", [f"y{n}", "direction"], [f"x{n + 1}"]))
    outputs = [f"y{len(weights) - 1}", *(f"last_{name}{n}" for name in "hc" for n in range(len(weights)))]
    graph = helper.make_graph(
        nodes,
        "lstm",
        [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape)
            for name, array in inputs.items()
        ],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8
    ).SerializeToString()


def prepare(
    weights: list[Weights], x: Tensor, state: Sequence[Tensor], pushed: Tensor | None
) -> Callable[[], Sequence[np.ndarray]]:
    if weights[0].layer_norm or pushed is not None or x.is_cuda or x.dtype != torch.float32:
        raise UnsupportedError("onnxruntime is timed for plain float32 inference on the CPU only")
    inputs = {"x0": x.detach().numpy()}
    for name, tensor in zip("hc", state, strict=True):
        inputs |= {f"{name}{n}": layer.numpy() for n, layer in enumerate(tensor.split(1))}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(_model(weights, inputs), options, ["CPUExecutionProvider"])
    return lambda: session.run(None, inputs)


def to_torch(results: Sequence[np.ndarray]) -> list[Tensor]:
    y, *last = map(torch.from_numpy, results)
    return [y.squeeze(1), *torch.cat(last).chunk(2)]
