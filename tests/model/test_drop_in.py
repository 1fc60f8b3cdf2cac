"""`lstmbench.LSTM` against `nn.LSTM`, over the whole space of arguments and call forms."""

import copy
import pickle

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils import parametrizations, prune
from torch.nn.utils.rnn import PackedSequence, pack_sequence
from torch.testing import assert_close

from lstmbench import LSTM, swap_lstms
from tests.oracle import make_model

pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections", "ignore:dropout")

ARGUMENTS = st.fixed_dictionaries(
    {
        "input_size": st.integers(1, 9),
        "hidden_size": st.sampled_from([3, 20]),
        "num_layers": st.integers(1, 3),
        "bias": st.booleans(),
        "batch_first": st.booleans(),
        "dropout": st.sampled_from([0, 0, 1.0]),  # the rates at which no random draw matters
        "bidirectional": st.booleans(),
        "proj_size": st.sampled_from([0, 0, 2]),
    }
)
FORMS = st.sampled_from(["batched", "batched", "unbatched", "empty", "sorted", "unsorted"])


def make_input(form, lengths, arguments, device):
    width = arguments["input_size"]
    if form.endswith("sorted"):
        lengths = sorted(lengths, reverse=True) if form == "sorted" else lengths
        x = pack_sequence([torch.randn(n, width, device=device) for n in lengths], form == "sorted")
        return x, x.data.requires_grad_()
    leading = [lengths[0]] + {"batched": [len(lengths)], "empty": [0], "unbatched": []}[form]
    x = torch.randn(*leading[:: -1 if arguments["batch_first"] else 1], width, device=device)
    return x, x.requires_grad_()


def results(model, x, leaf, state):
    y, last = model(x, state)
    values = y.data if isinstance(y, PackedSequence) else y
    loss = values.sin().sum() + last[0].cos().sum() + last[1].square().sum()
    return y, last, torch.autograd.grad(loss, [leaf, *(state or ()), *model.parameters()])


@pytest.mark.parametrize(
    ("backend", "device"),
    [(name, "cpu") for name in ("numba", "eager", "script", "native")]
    + [pytest.param(name, "cuda", marks=pytest.mark.cuda) for name in ("auto", "triton")],
)
@settings(max_examples=40)
@given(arguments=ARGUMENTS, form=FORMS, lengths=st.lists(st.integers(1, 5), min_size=1, max_size=4))
def test_values_and_gradients(backend, device, arguments, form, lengths):
    torch.manual_seed(0)
    theirs = nn.LSTM(**arguments, device=device)
    torch.manual_seed(0)
    ours = LSTM(**arguments, device=device, backend=backend)
    assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
    assert_close(ours.all_weights, theirs.all_weights, rtol=0, atol=0)
    x, leaf = make_input(form, lengths, arguments, device)
    state = tuple(torch.randn_like(each, requires_grad=True) for each in theirs(x)[1])
    for given_state in (None, state):
        expected = results(theirs, x, leaf, given_state)
        assert_close(results(ours, x, leaf, given_state), expected, atol=1e-4, rtol=1e-4)


@given(arguments=ARGUMENTS)
@settings(max_examples=15)
def test_attributes_and_a_strict_load_in_both_directions(arguments):
    ours, theirs = LSTM(**arguments), nn.LSTM(**arguments)
    assert all(getattr(ours, name) == getattr(theirs, name) for name in [*arguments, "mode"])
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict(theirs.state_dict(), strict=True)
    assert_close(ours.all_weights, theirs.all_weights)
    ours.reset_parameters()
    theirs.load_state_dict(ours.state_dict(), strict=True)
    assert_close(ours.all_weights, theirs.all_weights)


@pytest.mark.parametrize("backend", ["numba", "eager"])
def test_the_state_can_be_detached_and_changed_in_place(backend):
    y, (h, c) = LSTM(3, 4, backend=backend)(torch.randn(2, 2, 3))
    before = y.clone()
    h.detach_().zero_(), c.detach_().zero_()
    y.sum().backward()
    assert_close(y, before)


def test_built_on_the_meta_device_and_moved():
    with torch.device("meta"):
        model = LSTM(3, 4, 2, layer_norm=True)
        assert model(torch.empty(5, 2, 3))[0].shape == (5, 2, 4)
    model.to_empty(device="cpu").reset_parameters()
    x = torch.randn(5, 2, 3)
    assert_close(model(x)[0].double(), model.to(torch.float64)(x.double())[0], atol=1e-4, rtol=0)


def drop_weights(model):
    model.raw = model._parameters.pop("weight_hh_l0")
    model.register_forward_pre_hook(lambda m, _: setattr(m, "weight_hh_l0", nn.functional.dropout(m.raw)))


CHANGES = {
    "weight dropout": drop_weights,
    "parametrised": lambda model: parametrizations.weight_norm(model, "weight_hh_l0"),
    "pruned": lambda model: prune.l1_unstructured(model, "weight_hh_l0", 0.5),
}


@pytest.mark.parametrize("change", CHANGES)
def test_weights_that_are_computed_on_each_call(change):
    model, x = make_model(3, 8, layer_norm=True), torch.randn(4, 2, 3, requires_grad=True)
    CHANGES[change](model)
    found = {}
    for model.backend in ("numba", "eager"):
        torch.manual_seed(1)
        found[model.backend] = [results(model, x, x, None) for _ in range(2)]
    assert_close(found["numba"], found["eager"], atol=1e-4, rtol=1e-4)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.LSTM(3, 6, 2, batch_first=True, dropout=0.5, bidirectional=True)
        self.rest = nn.ModuleList([nn.LSTM(12, 13, proj_size=12, bias=False)] * 2)

    def forward(self, x):
        for lstm in (self.first, *self.rest):
            x = lstm(x)[0]
        return x


@pytest.mark.parametrize("change", [None, "parametrised", "pruned"])
def test_swapping_keeps_the_weights_hooks_and_mode(change):
    model, x = Tagger().eval(), torch.randn(2, 5, 3)
    CHANGES.get(change, id)(model.first)
    model.first.register_forward_hook(lambda _module, _inputs, result: (2 * result[0], result[1]))
    parameters, expected = list(model.parameters()), model(x)
    assert swap_lstms(model, backend="numba") is model
    assert not any(isinstance(module, nn.LSTM) for module in model.modules())
    assert model.first.explain(x)[0] == "numba"
    assert list(map(id, model.parameters())) == list(map(id, parameters))
    assert_close(model(x), expected)


def test_a_swapped_module_can_be_copied():
    model, x = swap_lstms(nn.LSTM(3, 4)), torch.randn(5, 2, 3)
    assert_close([copy.deepcopy(model)(x), pickle.loads(pickle.dumps(model))(x)], [model(x)] * 2)


def test_a_subclass_stops_the_swap_before_anything_changes():
    model = nn.Sequential(nn.LSTM(3, 4), type("Special", (nn.LSTM,), {})(4, 4))
    with pytest.raises(TypeError, match="1 is a Special"):
        swap_lstms(model)
    assert type(model[0]) is nn.LSTM
