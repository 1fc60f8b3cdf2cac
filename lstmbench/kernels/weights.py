"""The tensors that define one direction of one layer."""

from typing import NamedTuple

from torch import Tensor

EPSILON = 1e-5


class Weights(NamedTuple):
    """Gates are ordered i, f, g, o. R is `proj_size` where there is a projection, and H otherwise."""

    weight_ih: Tensor  # [4H, I]
    weight_hh: Tensor  # [4H, R]
    bias_ih: Tensor | None = None  # [4H]; both biases or neither
    bias_hh: Tensor | None = None  # [4H]
    weight_hr: Tensor | None = None  # [R, H]
    gate_gain: Tensor | None = None  # [4H]; all four LayerNorm tensors or none
    gate_shift: Tensor | None = None  # [4H]
    cell_gain: Tensor | None = None  # [H]
    cell_shift: Tensor | None = None  # [H]

    @property
    def layer_norm(self) -> bool:
        return self.gate_gain is not None

    def total_bias(self) -> Tensor | None:
        return None if self.bias_ih is None or self.bias_hh is None else self.bias_ih + self.bias_hh

    def of_nn_lstm(self) -> list[Tensor]:
        """The tensors that `nn.LSTM` has too, in its order."""
        return [tensor for tensor in self[:5] if tensor is not None]
