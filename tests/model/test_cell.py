import pytest
import torch
from torch.testing import assert_close

from lstmbench import LSTM, LSTMCell


def with_only_a_bias(hidden, layer_norm, bias_ih, bias_hh):
    cell = LSTMCell(2, hidden, layer_norm)
    with torch.no_grad():
        cell.weight_ih.zero_()
        cell.weight_hh.zero_()
        cell.bias_ih.copy_(torch.tensor(bias_ih))
        cell.bias_hh.copy_(torch.tensor(bias_hh))
    return cell


def test_plain_step_worked_by_hand():
    cell = with_only_a_bias(1, False, [0, 0.5, 1, 1.5], [0, 0.5, 1, 1.5])
    h, c = cell(torch.randn(1, 2), torch.zeros(1, 1), torch.ones(1, 1))
    assert (c.item(), h.item()) == pytest.approx((1.2131, 0.7979), abs=1e-4)


def test_two_layer_norm_steps_worked_by_hand():
    cell = with_only_a_bias(3, True, [0, 1, 3, 2, 0, 1, 1, 4, 0, 3, 1, 0], [0] * 12)
    h, c = torch.zeros(1, 3), torch.tensor([[1.0, 2, -1]])
    for _ in range(2):
        h, c = cell(torch.randn(1, 2), h, c)
    assert c[0].tolist() == pytest.approx([0.4282, 0.5710, -1.1448], abs=1e-4)
    assert h[0].tolist() == pytest.approx([0.4327, 0.2872, -0.2268], abs=1e-4)


def test_plain_cell_is_nn_lstm_cell():
    ours, theirs = LSTMCell(3, 5), torch.nn.LSTMCell(3, 5)
    ours.load_state_dict(theirs.state_dict())
    x, h, c = torch.randn(4, 3), torch.randn(4, 5), torch.randn(4, 5)
    assert_close(ours(x, h, c), theirs(x, (h, c)))


def test_cell_is_one_step_of_the_stack():
    cell, stack = LSTMCell(3, 5, layer_norm=True), LSTM(3, 5, layer_norm=True)
    stack.load_state_dict({f"{name}_l0": value for name, value in cell.state_dict().items()})
    x, h, c = torch.randn(1, 4, 3), torch.randn(1, 4, 5), torch.randn(1, 4, 5)
    assert_close(torch.stack(cell(x[0], h[0], c[0])), torch.cat(stack(x, (h, c))[1]))


def test_state_of_another_batch_is_refused_rather_than_broadcast():
    with pytest.raises(RuntimeError, match=r"expected c of shape \(4, 5\), got \(1, 5\)"):
        LSTMCell(3, 5)(torch.randn(4, 3), torch.zeros(4, 5), torch.zeros(1, 5))
