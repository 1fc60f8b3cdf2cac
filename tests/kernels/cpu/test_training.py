"""What training does to a layer: odd tensors, odd graphs and odd values."""

import copy
import weakref

import pytest
import torch
from torch.autograd import forward_ad, grad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.utils.rnn import PackedSequence
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import lstmbench
from lstmbench.backends import UnsupportedError
from lstmbench.kernels.cpu import launch
from tests.oracle import assert_matches_oracle, make_model

STEPS, BATCH, INPUTS, HIDDEN = 6, 5, 11, 13


@pytest.fixture(params=[False, True], ids=["plain", "layer_norm"])
def model(request):
    return make_model(INPUTS, HIDDEN, layer_norm=request.param, backend="numba")


@pytest.fixture
def x():
    return torch.randn(STEPS, BATCH, INPUTS, requires_grad=True)


def eager(model):
    twin = copy.deepcopy(model)
    twin.backend = "eager"
    return twin


def assert_same_gradients(model, gradients):
    assert_close(gradients(model), gradients(eager(model)), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("steps", [1, STEPS])
def test_weights_changed_behind_autograds_back(model, x, steps):
    before = model(x[:steps])[0]
    for parameter in model.parameters():
        parameter.data.mul_(0.5)
    assert not torch.allclose(model(x[:steps])[0], before)
    assert_close(model(x[:steps]), eager(model)(x[:steps]))


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.permute(2, 1, 0).contiguous().permute(2, 1, 0),
        lambda x: x.transpose(0, 1).contiguous().transpose(0, 1),
        lambda x: x.repeat_interleave(2, -1)[..., 1::2],
        lambda x: x[:1, :1].expand_as(x),
        lambda x: x[..., :1].expand_as(x),
        lambda x: torch._neg_view(x),
    ],
)
def test_strided_inputs_states_and_gradients(model, x, view):
    state = tuple(view(torch.randn(1, BATCH, HIDDEN)).resolve_neg() for _ in "hc")
    pushed = view(torch.randn(STEPS, BATCH, HIDDEN))
    model.weight_hh_l0.data = model.weight_hh_l0.data.t().contiguous().t()
    assert_same_gradients(model, lambda m: grad(m(view(x), state)[0], [x, *m.parameters()], pushed))


@pytest.mark.parametrize("frozen", ["weight_ih", "weight_hh", "weight", "bias_ih", ""])
def test_frozen_parameters(model, frozen):
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(not name.startswith(frozen))
    assert_matches_oracle(model, STEPS, BATCH)


def test_an_input_without_a_gradient(model, x):
    assert_same_gradients(model, lambda m: grad(m(x.detach())[0].sum(), [*m.parameters()]))


@pytest.mark.parametrize("part", [0, 1], ids=["h", "c"])
def test_a_loss_on_the_final_state_alone(model, x, part):
    assert_same_gradients(
        model, lambda m: grad(m(x)[1][part].square().sum(), [x, *m.parameters()], materialize_grads=True)
    )


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(model, x, reentrant):
    expected = grad(model(x)[0].sum(), [x, *model.parameters()])
    checkpoint(lambda x: model(x)[0], x, use_reentrant=reentrant).sum().backward()
    assert_close([leaf.grad for leaf in (x, *model.parameters())], list(expected), rtol=0, atol=0)


def test_retain_graph(model, x):
    loss, leaves = model(x)[0].square().sum(), [x, *model.parameters()]
    first, second, last = (grad(loss, leaves, retain_graph=keep) for keep in (True, True, False))
    assert_close((second, last), (first, first), rtol=0, atol=0)
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()


def test_an_output_changed_in_place_raises(model, x):
    with pytest.raises(RuntimeError, match="inplace"):
        model(x)[0].relu_().sum().backward()


def _with_tangent(model, x):
    with forward_ad.dual_level():
        model(forward_ad.make_dual(x, x))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "attempt",
    [
        lambda model, x: grad(model(x)[0].sum(), x, create_graph=True),
        lambda model, x: torch.autograd.functional.jacobian(lambda x: model(x)[1][0], x, vectorize=True),
        lambda model, x: torch.func.grad(lambda x: model(x)[0].sum())(x),
        lambda model, x: torch.jit._trace.trace(model, x),
        lambda model, x: make_fx(model)(x),
        _with_tangent,
    ],
    ids=["second derivative", "batched gradients", "torch.func", "jit.trace", "make_fx", "forward mode"],
)
def test_what_it_cannot_do_names_eager(attempt, x):
    with pytest.raises(RuntimeError, match="eager"):
        attempt(make_model(INPUTS, HIDDEN, backend="numba"), x)


@pytest.mark.filterwarnings("ignore")
def test_inside_a_compiled_training_step(x):
    model = make_model(INPUTS, HIDDEN, layer_norm=True, backend="numba")

    def step():
        return grad(model(x)[0].sum(), [x, *model.parameters()])

    assert_close(torch.compile(step, backend="eager")(), step(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"dtype": torch.float64}, "float64"),
        ({"dtype": torch.float16}, "float16"),
        ({"device": "meta"}, "CPU"),
    ],
)
def test_refusals(options, reason):
    model = lstmbench.LSTM(3, 4, backend="numba", **options)
    with pytest.raises(UnsupportedError, match=reason):
        model(model.weight_ih_l0.new_zeros(2, 2, 3))


def test_what_would_be_read_out_of_bounds_raises(model, x):
    with pytest.raises(ValueError, match="never grow"):
        model(PackedSequence(torch.randn(5, INPUTS), torch.tensor([2, 3])))
    model.bias_hh_l0.data = torch.zeros(3)
    with pytest.raises(RuntimeError, match="bias_hh of shape"):
        model(x)


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
@pytest.mark.parametrize("where", ["x", "h", "c", "d y"])
def test_nan_and_infinity_spread_as_in_eager(model, x, where, value):
    tensors = {"x": x.detach(), "d y": torch.randn(STEPS, BATCH, HIDDEN)}
    tensors |= {name: torch.randn(1, BATCH, HIDDEN) for name in "hc"}
    tensors[where][len(tensors[where]) // 2, 1, 2] = value
    results = []
    for each in (model, eager(model)):
        y, state = each(x, (tensors["h"], tensors["c"]))
        results.append([y, *state, *grad(y, x, tensors["d y"])])
    for got, expected in zip(*results, strict=True):
        assert got[:, [0, 2, 3, 4]].isfinite().all()
        assert torch.equal(got.isfinite(), expected.isfinite())
        assert_close(got[got.isfinite()], expected[got.isfinite()], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("scale", [0, 1e6, 1e15])
def test_zero_and_large_inputs(model, x, scale):
    y, state = model(x * scale)
    assert_close((y, state), eager(model)(x * scale), rtol=1e-4, atol=1e-4)
    assert all(d.isfinite().all() for d in grad(y.sum(), [x, *model.parameters()]))


def test_vanishing_gradients_never_become_denormal():
    model, x = make_model(4, 8, backend="numba"), torch.randn(400, 2, 4, requires_grad=True)
    size = grad(model(x)[1][0].sum(), x)[0].abs()
    assert size[0].max() == 0
    assert size[size > 0].min() >= torch.finfo().tiny


@pytest.fixture
def peak_floats(monkeypatch):
    """Runs a function, and gives the most that the kernels' launcher held at once."""
    empty, held = launch._empty, [0]

    def counted(*shape, **options):
        tensor = empty(*shape, **options)
        held.append(held[-1] + tensor.numel())
        weakref.finalize(tensor.untyped_storage(), lambda size: held.append(held[-1] - size), tensor.numel())
        return tensor

    def measure(function):
        del held[:-1]
        function()
        return max(held) - held[0]

    monkeypatch.setattr(launch, "_empty", counted)
    return measure


def test_training_memory(peak_floats, set_threads):
    set_threads(2)
    model, x = make_model(128, 128, layer_norm=True, backend="numba"), torch.randn(100, 32, 128)
    assert 6 < peak_floats(lambda: model(x.requires_grad_())[0].sum().backward()) / x.numel() < 7


@torch.no_grad()
def test_inference_memory_grows_only_by_the_output(model, peak_floats, set_threads):
    set_threads(1)
    short, long = (peak_floats(lambda n=n: model(torch.randn(n, BATCH, INPUTS))) for n in (100, 1100))
    assert long - short == 1000 * BATCH * HIDDEN
