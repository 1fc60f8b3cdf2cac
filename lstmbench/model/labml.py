"""Reads the `state_dict` of labml.ai's LSTM."""

from collections.abc import Mapping

import torch
from torch import Tensor


def convert(state_dict: Mapping[str, Tensor]) -> list[dict[str, Tensor]]:
    """Each layer's tensors, under the names of `Weights`."""
    left = dict(state_dict)

    def take(layer: int, name: str, shape: tuple[int, ...] | None = None) -> Tensor:
        key = f"cells.{layer}.{name}"
        if key not in left:
            raise ValueError(f"not a labml LSTM state_dict: {key!r} is missing")
        tensor = left.pop(key)
        if tensor.shape != shape if shape else tensor.dim() != 2:
            raise ValueError(f"{key!r} has shape {tuple(tensor.shape)}, expected {shape or 'a matrix'}")
        return tensor

    layer_norm = any(".layer_norm" in key for key in left)
    layers: list[dict[str, Tensor]] = []
    hidden = 0
    while not layers or f"cells.{len(layers)}.input_lin.weight" in left:
        n = len(layers)
        weight_ih = take(n, "input_lin.weight", (4 * hidden, hidden) if layers else None)
        hidden = len(weight_ih) // 4
        bias = take(n, "hidden_lin.bias", (4 * hidden,))
        layer = {
            "weight_ih": weight_ih,
            "weight_hh": take(n, "hidden_lin.weight", (4 * hidden, hidden)),
            "bias_ih": torch.zeros_like(bias),
            "bias_hh": bias,
        }
        if layer_norm:
            for ours, theirs in (("gain", "weight"), ("shift", "bias")):
                gates = [take(n, f"layer_norm.{gate}.{theirs}", (hidden,)) for gate in range(4)]
                layer[f"gate_{ours}"] = torch.cat(gates)
                layer[f"cell_{ours}"] = take(n, f"layer_norm_c.{theirs}", (hidden,))
        layers.append(layer)
    if left:
        raise ValueError(f"not a labml LSTM state_dict: unexpected key {next(iter(left))!r}")
    return layers
