"""What every backend must get right, on each device that it runs on."""

import pytest
import torch
from torch.testing import assert_close

from tests.oracle import assert_matches_oracle, make_model, relative_error

ON_CPU = ["eager", "script", "compile", "native", "numba"]
ON_CUDA = ["eager", "script", "script-graph", "compile", "compile-graph", "native", "cudnn", "triton"]
# Every test uses this shape, so that `compile` compiles as few graphs as it can.
STEPS, BATCH, INPUT, HIDDEN = 4, 3, 5, 24


@pytest.fixture(
    params=[pytest.param((name, "cpu"), id=f"{name}-cpu") for name in ON_CPU]
    + [pytest.param((name, "cuda"), id=f"{name}-cuda", marks=pytest.mark.cuda) for name in ON_CUDA]
)
def build(request):
    backend, device = request.param

    def build(**options):
        options = {"layer_norm": backend not in ("native", "cudnn")} | options
        return make_model(INPUT, HIDDEN, backend=backend, device=device, **options)

    return build


def random_input(model):
    return torch.randn(STEPS, BATCH, INPUT).to(model.weight_ih_l0)


def test_five_passes_match_float64(build):
    model = build(num_layers=2, bidirectional=True)
    for _ in range(5):  # TorchScript optimises again after warming up
        assert_matches_oracle(model, STEPS, BATCH)


def test_plain_matches_float64(build):
    assert_matches_oracle(build(layer_norm=False, bias=False), STEPS, BATCH)


def test_all_zero_input_and_state_stay_finite(build):
    model = build(bias=False)
    model.reset_parameters()
    x = torch.zeros_like(random_input(model), requires_grad=True)
    y, _ = model(x)
    assert all(t.isfinite().all() for t in (y, *torch.autograd.grad(y.sum(), [x, *model.parameters()])))


@pytest.mark.parametrize("route", ["data", "rebind", "load"])
def test_changed_weights_take_effect_on_the_next_call(build, route):
    model = build()
    assert_matches_oracle(model, STEPS, BATCH)
    if route == "data":
        model.weight_hh_l0.data.mul_(-0.5)
    elif route == "rebind":
        model.weight_hh_l0.data = model.weight_hh_l0.data * -0.5
        model.flatten_parameters()
    else:
        model.load_state_dict(build().state_dict())
    assert_matches_oracle(model, STEPS, BATCH)


def test_two_calls_before_backward_and_a_retained_graph(build):
    model = build()
    first, second = random_input(model), random_input(model)
    # torch.compile's backward reuses the saved tensors' memory, and refuses `retain_graph`.
    passes = [False] if model.backend == "compile" else [True, False]

    def gradients():
        y, state = model(first)
        loss = y.square().sum() + model(second, state)[0].sin().sum()
        return [torch.autograd.grad(loss, list(model.parameters()), retain_graph=keep) for keep in passes]

    got = gradients()
    model.backend = "eager"
    assert_close(got, gradients(), atol=1e-4, rtol=1e-3)


def test_autocast_takes_its_own_state_back(build):
    model = build()
    if model.backend.startswith("compile"):
        pytest.skip("the cast is shared with `eager`, and is not worth another compile")
    x = random_input(model)
    expected, _ = model(torch.cat([x, x]))
    with torch.autocast(x.device.type, torch.bfloat16):
        y, _ = model(x, model(x)[1])
    y.sum().backward()
    assert y.element_size() == 2
    assert relative_error(y, expected[STEPS:].double()) < 0.05
    assert model.weight_hh_l0.grad.dtype == torch.float32
