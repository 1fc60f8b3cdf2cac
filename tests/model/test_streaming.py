"""One step a call takes a shortcut, which must notice every change."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.utils import parametrizations
from torch.testing import assert_close

from lstmbench import LSTM
from tests.oracle import make_model


def stream(model, x, state, time=0):
    outputs = []
    for step in x.split(1, time):
        y, state = model(step.contiguous(), state)
        outputs.append(y)
    return torch.cat(outputs, time), state


@settings(max_examples=25)
@given(
    options=st.fixed_dictionaries({name: st.booleans() for name in ("layer_norm", "bias", "batch_first")}),
    layers=st.integers(1, 3),
    hidden=st.sampled_from([20, 300]),
    proj_size=st.sampled_from([0, 7]),
    batch=st.sampled_from([(), (1,), (3,)]),
    mode=st.sampled_from([torch.no_grad, torch.inference_mode]),
)
def test_a_stream_equals_the_whole_sequence(options, layers, hidden, proj_size, batch, mode):
    torch.manual_seed(0)
    model = make_model(5, hidden, layers, proj_size=proj_size, **options)
    time = int(options["batch_first"] and bool(batch))
    x = torch.randn(6, *batch, 5).movedim(0, time)
    with mode(), pytest.MonkeyPatch.context() as patch:
        _, state = model(x)
        expected, long_way, call = model(x, state), [], LSTM._call
        patch.setattr(LSTM, "_call", lambda *arguments: long_way.append(1) or call(*arguments))
        assert_close(stream(model, x, state, time), expected, atol=1e-4, rtol=1e-4)
    assert len(long_way) <= 2


@pytest.fixture
def streaming():
    """A model whose shortcut is ready, and its arguments."""
    model = make_model(5, 8, 2, layer_norm=True, dropout=1.0).eval()
    x, state = torch.randn(1, 1, 5), (torch.randn(2, 1, 8), torch.randn(2, 1, 8))
    with torch.no_grad():
        model(x, state)
    assert model._stream is not None
    return model, x, state


CHANGES = {
    "values": lambda model: model.weight_hh_l1.data.mul_(-2),
    "storage": lambda model: setattr(model.weight_hh_l0, "data", torch.randn(32, 8)),
    "layout": lambda model: setattr(model.weight_hh_l0, "data", torch.randn(8, 32).T),
    "parameter": lambda model: setattr(model, "gate_gain_l0", torch.nn.Parameter(torch.randn(32))),
    "order": lambda model: model._parameters.update(gate_gain_l1=model._parameters.pop("gate_gain_l1")),
    "parametrised": lambda model: parametrizations.orthogonal(model, "weight_hh_l0"),
    "dropout": lambda model: model.train(),
}


@pytest.mark.parametrize("change", CHANGES)
@torch.no_grad()
def test_a_change_takes_effect(streaming, change):
    model, x, state = streaming
    CHANGES[change](model)
    got = [model(x, state) for _ in range(2)]
    model.backend = "eager"
    assert_close(got, [model(x, state)] * 2, atol=1e-4, rtol=1e-4)


def test_other_modes_and_bad_calls_go_the_long_way(streaming):
    model, x, state = streaming
    assert model(x, state)[0].requires_grad
    with torch.no_grad():
        with pytest.raises(RuntimeError, match="expected c of shape"):
            model(x, (state[0], state[1][:1]))
        with torch.autocast("cpu", torch.bfloat16):
            assert model(x, state)[0].dtype == torch.bfloat16
        model(x, state)
        assert_close(
            torch.vmap(lambda x: model(x, state)[0])(x[None])[0], model(x, state)[0], atol=1e-4, rtol=0
        )
        with pytest.raises(ValueError, match="dtype"):
            model.double()(x, state)


def test_copies_and_threads_do_not_share_a_workspace(streaming):
    model, _, state = streaming
    inputs = torch.randn(4, 200, 1, 5)
    run = torch.no_grad()(lambda x: stream(model, x, state))
    expected = list(map(run, inputs))
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(run, inputs)), expected, rtol=0, atol=0)
    assert copy.deepcopy(model)._stream is None
