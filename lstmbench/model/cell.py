"""A single step as a module."""

from torch import Tensor, nn
from torch.nn import functional

from lstmbench.backends import reference
from lstmbench.model.checks import check_sizes, check_tensor
from lstmbench.model.parameters import add_weights, get_weights, reset_weights


class LSTMCell(nn.Module):
    """`cell(x, h, c) -> (h, c)`, with x of shape [B, input_size] and h and c of [B, hidden_size]."""

    def __init__(self, input_size: int, hidden_size: int, layer_norm: bool = False) -> None:
        super().__init__()
        check_sizes(input_size=input_size, hidden_size=hidden_size)
        self.input_size, self.hidden_size, self.layer_norm = input_size, hidden_size, layer_norm
        self._names = add_weights(self, "", input_size, hidden_size, layer_norm=layer_norm)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_weights(get_weights(self, self._names), self.hidden_size)

    def forward(self, x: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        weights = get_weights(self, self._names)
        if x.dim() != 2:
            raise ValueError(f"expected x of shape (batch, {self.input_size}), got {tuple(x.shape)}")
        check_tensor("x", x, (len(x), self.input_size), weights.weight_ih)
        check_tensor("h", h, (len(x), self.hidden_size), weights.weight_ih)
        check_tensor("c", c, (len(x), self.hidden_size), weights.weight_ih)
        projected = functional.linear(x, weights.weight_ih, weights.total_bias())
        return reference.step(projected, h, c, *reference.recurrent_weights(weights))

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}, layer_norm={self.layer_norm}"
