import copy
import pickle

import pytest
import torch
from torch.nn.utils.rnn import pack_sequence, unpack_sequence
from torch.testing import assert_close

from lstmbench import LSTM
from tests.oracle import make_model

pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections")


@pytest.mark.parametrize("backend", ["auto", "eager"])
def test_packed_sequences_equal_each_one_run_alone(backend):
    model = make_model(3, 16, 2, bidirectional=True, layer_norm=True, backend=backend)
    sequences = [torch.randn(length, 3) for length in (6, 3, 5)]
    packed, (h, c) = model(pack_sequence(sequences, enforce_sorted=False))
    for row, (x, y) in enumerate(zip(sequences, unpack_sequence(packed), strict=True)):
        assert_close((y, (h[:, row], c[:, row])), model(x), atol=1e-4, rtol=1e-4)


def test_batch_first_leaves_the_state_alone():
    model = LSTM(8, 12, batch_first=True)
    assert model(torch.randn(5, 8))[1][0].shape == (1, 12)
    assert model(torch.randn(32, 1, 8))[1][0].shape == (1, 32, 12)


def test_projection_is_not_labelled_onednn():
    model, x = LSTM(10, 20, proj_size=15, backend="native"), torch.randn(5, 16, 10)
    y, (_, c) = model(x)
    assert (y.shape, c.shape) == ((5, 16, 15), (1, 16, 20))
    assert model.explain(x) == ("native", "ATen")


@pytest.mark.parametrize("backend", ["eager", "native"])
def test_dropout_acts_between_layers_in_training_only(backend):
    model, x = LSTM(4, 16, 2, dropout=0.5, backend=backend), torch.randn(6, 3, 4)
    y, (h, _) = model(x)
    quiet, (quiet_h, _) = model.eval()(x)
    assert_close(h[0], quiet_h[0])
    assert not torch.allclose(h[1], quiet_h[1])
    assert y.count_nonzero() == y.numel()
    assert_close(model(x)[0], quiet, rtol=0, atol=0)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_copies_compute_the_same(clone):
    model, x = make_model(3, 4, layer_norm=True), torch.randn(5, 2, 3)
    assert_close(clone(model)(x), model(x))


@pytest.mark.parametrize(
    ("x", "state", "message"),
    [
        (torch.zeros(5, 2, 7), None, r"input of shape \(5, 2, 8\), got \(5, 2, 7\)"),
        (torch.zeros(8), None, "2 or 3 dimensions"),
        (torch.zeros(0, 2, 8), None, "at least one step"),
        (torch.zeros(5, 2, 8).double(), None, "dtype torch.float32"),
        (torch.zeros(5, 2, 8, device="meta"), None, "input on cpu"),
        (torch.zeros(5, 8), (torch.zeros(1, 1, 12),) * 2, r"h of shape \(1, 12\)"),
        (torch.zeros(5, 2, 8), torch.zeros(2, 1, 2, 12), "pair of tensors"),
    ],
)
def test_bad_call_names_what_was_expected(x, state, message):
    with pytest.raises((RuntimeError, TypeError, ValueError), match=message):
        LSTM(8, 12)(x, state)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_layers": 0}, "num_layers must be at least 1"),
        ({"dropout": 1.5}, "between 0 and 1"),
        ({"proj_size": 4}, "less than hidden_size"),
        ({"backend": "tritn"}, "did you mean 'triton'"),
    ],
)
def test_bad_argument_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        LSTM(3, 4, **arguments)
