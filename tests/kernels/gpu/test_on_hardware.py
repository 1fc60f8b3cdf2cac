"""What only a real GPU can show: races, streams, captures and very large tensors."""

import pytest
import torch
from torch.testing import assert_close

from tests.kernels.gpu.device import triton_model

pytestmark = pytest.mark.cuda


def results(model, x):
    y, _ = model(x)
    return y.detach(), *torch.autograd.grad(y, list(model.parameters()), y.detach())


@pytest.mark.parametrize(("hidden", "layer_norm"), [(128, True), (512, True), (768, False)])
def test_long_sequences_give_the_same_bits_beside_other_work(hidden, layer_norm):
    model = triton_model(16, hidden, layer_norm=layer_norm, dtype=torch.bfloat16)
    x = 8 * torch.randn(2000, 21, 16, device="cuda", dtype=torch.bfloat16)
    expected, noise = results(model, x), torch.randn(2048, 2048, device="cuda")
    assert all(tensor.isfinite().all() for tensor in expected)
    torch.cuda.synchronize()
    streams, runs = [torch.cuda.Stream() for _ in range(3)], []
    for stream in streams * 3:
        with torch.cuda.stream(stream):
            noise @ noise
            runs.append(results(model, x))
    torch.cuda.synchronize()
    assert_close(runs, [expected] * len(runs), rtol=0, atol=0)


@pytest.mark.parametrize("hidden", [24, 200, 1600])
def test_a_users_cuda_graph_can_capture_the_layer(hidden):
    model, x = triton_model(5, hidden), torch.randn(6, 3, 5, device="cuda")
    results(model, x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = results(model, x)
    for _ in range(2):
        x.normal_()
        graph.replay()
        assert_close(captured, results(model, x))


def test_more_than_two_billion_gate_values():
    model = triton_model(8, 128, dtype=torch.bfloat16)
    x = (8 * torch.randn(1040, 1, 8, device="cuda", dtype=torch.bfloat16)).repeat(1, 4096, 1).requires_grad_()
    y, _ = model(x)
    (dx,) = torch.autograd.grad(y, x, y.detach())
    assert dx[-1].abs().sum() > 0
    # Every row has the same input, and a row's product does not depend on its neighbours.
    assert_close((y[:, -1], dx[:, -1]), (y[:, 0], dx[:, 0]))
    with torch.no_grad():
        _, state = model(x[:520])
        assert_close(model(x[520:], state)[0][-1], y[-1], atol=0.05, rtol=0)
