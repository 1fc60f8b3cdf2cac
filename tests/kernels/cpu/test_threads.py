"""The kernels beside torch's threads, Python's threads and forked processes."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import torch
from torch.testing import assert_close
from torch.utils.data import DataLoader

from lstmbench.kernels.cpu import threads
from tests.oracle import make_model

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def train(set_threads):
    """A step large enough to be shared between two threads."""
    set_threads(2)
    model, x = (
        make_model(64, 64, layer_norm=True, backend="numba"),
        torch.randn(20, 16, 64, requires_grad=True),
    )

    def step(backward=True):
        y = model(x)[0]
        if not backward:  # a CUDA build of torch refuses autograd after a fork
            return y.detach()
        return y.detach(), *torch.autograd.grad(y, [x, *model.parameters()], x.detach())

    return step


@pytest.mark.parametrize("count", [1, 2])
def test_follows_torchs_thread_count(train, count, monkeypatch, set_threads):
    run, used = threads.run, []
    monkeypatch.setattr(threads, "run", lambda *arguments: used.append(arguments[1]) or run(*arguments))
    set_threads(count)
    train()
    assert used == [min(count, threads.available())] * 3
    assert torch.get_num_threads() == count


def test_starts_no_threads_of_its_own(train):
    torch.ones(1 << 20, requires_grad=True).exp().sum().backward()
    before = {thread.id for thread in psutil.Process().threads()}
    train()
    assert {thread.id for thread in psutil.Process().threads()} <= before


def test_every_thread_gets_its_floating_point_mode_back(train):
    train()
    assert (torch.full((1 << 20,), 1e-30) * 1e-10).ne(0).all()
    if torch.set_flush_denormal(True):
        try:
            train()
            assert torch.tensor(1e-30) * 1e-10 == 0
        finally:
            torch.set_flush_denormal(False)


def test_the_same_bits_from_several_python_threads(train):
    expected = train()
    with ThreadPoolExecutor(3) as pool:
        for result in [pool.submit(train) for _ in range(12)]:
            assert_close(result.result(), expected, rtol=0, atol=0)


def test_in_a_forked_child_that_still_asks_for_threads(train):
    expected = train()[0]
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: assert_close(train(False), expected), daemon=True)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_inside_and_beside_dataloader_workers(train):
    expected = train()[0]
    options = {"num_workers": 1, "multiprocessing_context": "fork", "timeout": 60}
    for from_worker in DataLoader(range(3), collate_fn=lambda _: train(False), **options):
        assert_close((from_worker, train()[0]), (expected, expected))
