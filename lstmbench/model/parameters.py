"""Creates, initialises and collects the parameters of one direction of one layer."""

import math

import torch
from torch import nn

from lstmbench.kernels.weights import Weights

Names = tuple[str | None, ...]


def add_weights(
    module: nn.Module,
    suffix: str,
    input_size: int,
    hidden_size: int,
    *,
    layer_norm: bool,
    bias: bool = True,
    proj_size: int = 0,
    device: torch.device | str | None = None,
    dtype: torch.dtype | None = None,
) -> Names:
    """Gives, for each field of `Weights`, the name of its parameter, if it has one."""
    gates = 4 * hidden_size
    shapes: dict[str, tuple[int, ...]] = {
        "weight_ih": (gates, input_size),
        "weight_hh": (gates, proj_size or hidden_size),
    }
    if bias:
        shapes |= {"bias_ih": (gates,), "bias_hh": (gates,)}
    if proj_size:
        shapes |= {"weight_hr": (proj_size, hidden_size)}
    if layer_norm:
        shapes |= {"gate_gain": (gates,), "gate_shift": (gates,)}
        shapes |= {"cell_gain": (hidden_size,), "cell_shift": (hidden_size,)}
    for name, shape in shapes.items():
        module.register_parameter(name + suffix, nn.Parameter(torch.empty(shape, device=device, dtype=dtype)))
    return tuple(name + suffix if name in shapes else None for name in Weights._fields)


def get_weights(module: nn.Module, names: Names) -> Weights:
    """Looked up on every call, since weight dropout and parametrisations replace the attributes."""
    own = module._parameters  # several times quicker than `getattr`
    return Weights._make([name and (own[name] if name in own else getattr(module, name)) for name in names])


def reset_weights(weights: Weights, hidden_size: int) -> None:
    """Draws what `nn.LSTM` draws from the same seed. LayerNorm starts with gain 1 and shift 0."""
    bound = 1 / math.sqrt(hidden_size)
    for tensor in weights.of_nn_lstm():
        nn.init.uniform_(tensor, -bound, bound)
    for gain, shift in ((weights.gate_gain, weights.gate_shift), (weights.cell_gain, weights.cell_shift)):
        if gain is not None and shift is not None:
            nn.init.ones_(gain)
            nn.init.zeros_(shift)
