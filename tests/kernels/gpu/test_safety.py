"""What training asks of the layer beyond the right numbers on tidy input."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from tests.kernels.gpu.device import DEVICE, INTERPRETED, needs_a_device, triton_model
from tests.oracle import relative_error

pytestmark = [*needs_a_device, pytest.mark.filterwarnings("ignore::RuntimeWarning")]  # NumPy's, on overflow


@pytest.fixture(params=[24] if INTERPRETED else [24, 200, 1600])  # solo, team, stepwise
def model(request):
    return triton_model(5, request.param, batch_first=True)


@pytest.fixture
def x():
    return torch.randn(3, 4, 5, device=DEVICE, requires_grad=True)


def assert_as_eager(model, compute):
    got = compute()
    model.backend = "eager"
    for ours, theirs in zip(got, compute(), strict=True):
        assert relative_error(ours, theirs.double()) < 1e-4


def test_loss_on_the_final_state_alone(model, x):
    assert_as_eager(model, lambda: torch.autograd.grad(model(x)[1][1].sum(), [x, *model.parameters()]))


def test_frozen_weights_and_an_expanded_state(model, x):
    model.requires_grad_(False)
    h = torch.randn(1, 1, model.hidden_size, device=DEVICE, requires_grad=True)
    assert_as_eager(model, lambda: torch.autograd.grad(model(x, (h.expand(1, 3, -1),) * 2)[0].sum(), [x, h]))


def test_retained_graph_gives_the_same_bits_again(model, x):
    loss = model(x)[0].square().sum()
    first, second = (
        torch.autograd.grad(loss, list(model.parameters()), retain_graph=k) for k in (True, False)
    )
    assert_close(first, second, rtol=0, atol=0)
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()


@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing(model, x, reentrant):
    def gradient():
        x.grad = None
        checkpoint(lambda x: model(x)[0], x, use_reentrant=reentrant).square().sum().backward()
        return [x.grad]

    assert_as_eager(model, gradient)


def test_inference_leaves_its_arguments_alone_and_matches_training(model, x):
    state = torch.randn(2, 1, 3, model.hidden_size, device=DEVICE)
    before = state.clone()
    with torch.inference_mode():
        inferred = model(x, tuple(state))
    assert_close(inferred, model(x, tuple(state)))
    assert_close(state, before, rtol=0, atol=0)


def test_second_derivative_names_eager(model, x):
    with pytest.raises(RuntimeError, match="use backend='eager'"):
        torch.autograd.grad(model(x)[0].sum(), x, create_graph=True)


@pytest.mark.parametrize("poison", [float("nan"), float("inf")])
def test_poison_stays_in_its_own_row(model, x, poison):
    clean, _ = model(x)
    x.data[1, 2, 0] = poison
    y, _ = model(x)
    (dx,) = torch.autograd.grad(y.square().sum(), x)
    assert y[1, 2:].isnan().all()
    assert_close((y[::2], y[1, :2]), (clean[::2], clean[1, :2]), rtol=0, atol=0)
    assert dx[::2].isfinite().all()


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_gradients_far_outside_float16s_range(model, x, scale):
    assert_as_eager(model, lambda: torch.autograd.grad(model(x)[0].square().sum() * scale, x))


@pytest.mark.parametrize("scale", [1e-6, 1e4])
def test_tiny_values_keep_their_digits_and_huge_ones_saturate(x, scale):
    model = triton_model(5, 24, layer_norm=False, bias=False)
    assert_as_eager(model, lambda: [model(x * scale)[0]])
