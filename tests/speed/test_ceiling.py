import pytest
import torch

from lstmbench.kernels.cpu import launch
from lstmbench.speed import ceiling


def test_the_burst_does_the_product_that_it_counts(monkeypatch):
    buffers, empty = [], launch._empty
    monkeypatch.setattr(launch, "_empty", lambda *shape: buffers.append(empty(*shape).zero_()) or buffers[-1])
    burst, _ = launch.multiply_adds(1e7)
    burst()
    operands, results = buffers
    (depth, panel), rows = operands.shape, launch.host_library().geometry.rows
    expected = operands.view(-1, depth)[:rows] @ operands
    done = [result[: rows * panel].view(rows, panel) for result in results if result.any()]
    assert done
    torch.testing.assert_close(done, [expected] * len(done), atol=1e-3, rtol=0)


def test_the_rate_is_that_of_the_best_burst(monkeypatch):
    monkeypatch.setattr(launch, "multiply_adds", lambda _: (None, 6e9))
    monkeypatch.setattr(ceiling.timer, "time_calls", lambda *_, **__: [3.0, 2.0, 6.0])
    assert ceiling.gflops("cpu", "float32") == pytest.approx(3)
    assert ceiling.gflops("cpu", "bfloat16") is None
