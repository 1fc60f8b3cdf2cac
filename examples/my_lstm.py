"""A backend of your own:

lstmbench pick 100x16x64 --backend examples/my_lstm.py:MyLSTM --backend numba
"""

import torch
from torch import Tensor, nn


class MyLSTM(nn.Module):
    """One plain layer. It takes no other argument, so cases that need one are marked `unsupported`."""

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        # The names and shapes are nn.LSTM's. lstmbench fills in the values.
        self.weight_ih_l0 = nn.Parameter(torch.empty(4 * hidden_size, input_size))
        self.weight_hh_l0 = nn.Parameter(torch.empty(4 * hidden_size, hidden_size))
        self.bias_ih_l0 = nn.Parameter(torch.empty(4 * hidden_size))
        self.bias_hh_l0 = nn.Parameter(torch.empty(4 * hidden_size))

    def forward(self, x: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        (h,), (c,) = state
        outputs = []
        for projected in x @ self.weight_ih_l0.T + (self.bias_ih_l0 + self.bias_hh_l0):
            i, f, g, o = (projected + h @ self.weight_hh_l0.T).chunk(4, -1)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            h = o.sigmoid() * c.tanh()
            outputs.append(h)
        return torch.stack(outputs), (h[None], c[None])
