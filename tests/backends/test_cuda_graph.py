import pytest
import torch
from torch.nn.utils import parametrizations
from torch.testing import assert_close

from lstmbench.backends import cuda_graph
from tests.oracle import assert_matches_oracle, make_model

pytestmark = pytest.mark.cuda


@pytest.fixture
def model():
    yield make_model(5, 24, layer_norm=True, backend="script-graph", device="cuda")
    cuda_graph.forget_recordings()


def test_shapes_may_change_and_the_cache_is_bounded(model):
    for steps in [*range(1, cuda_graph.MAX_RECORDINGS + 3), 1]:
        assert_matches_oracle(model, steps, 3)
        assert 0 < len(cuda_graph._recordings) <= cuda_graph.MAX_RECORDINGS


def test_backward_survives_its_graph_leaving_the_cache(model):
    x = torch.randn(4, 3, 5, device="cuda", requires_grad=True)
    y, _ = model(x)
    cuda_graph.forget_recordings()
    model.backend = "eager"
    assert_close(
        torch.autograd.grad(y.sum(), x), torch.autograd.grad(model(x)[0].sum(), x), atol=1e-4, rtol=1e-4
    )


def test_results_outlive_the_next_call_in_any_grad_mode(model):
    first, second = torch.randn(2, 4, 3, 5, device="cuda")
    with torch.inference_mode():
        kept, _ = model(first)
    with torch.no_grad():
        model(second)
    model.backend = "eager"
    assert_close(kept, model(first)[0], atol=1e-4, rtol=1e-4)


def test_weights_computed_afresh_on_each_call(model):
    parametrizations.weight_norm(model, "weight_hh_l0")
    x = torch.randn(4, 3, 5, device="cuda")
    model(x)
    model.parametrizations.weight_hh_l0.original0.data.mul_(3)
    y, _ = model(x)
    model.backend = "eager"
    assert_close(y, model(x)[0], atol=1e-4, rtol=1e-4)
    assert len(cuda_graph._recordings) == 1


def test_a_graph_outlives_cublas_letting_go_of_its_workspace(model):
    assert_matches_oracle(model, 4, 8192, tolerance=1e-4)  # long sums, which cuBLAS splits in its workspace
    torch._C._cuda_clearCublasWorkspaces()  # as Lightning does around every fit
    torch.cuda.empty_cache()
    assert_matches_oracle(model, 4, 8192, tolerance=1e-4)
