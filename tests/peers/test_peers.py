import pytest
import torch

from lstmbench import peers
from lstmbench.backends import UnsupportedError
from lstmbench.results.records import Case
from lstmbench.runtime.worker import Worker, WorkerError
from lstmbench.speed import parity
from lstmbench.speed.bench import STEPS


@pytest.fixture(scope="module")
def worker():
    """JAX starts threads, which the tests that fork must not inherit."""
    with Worker(1) as process:
        yield process


def case(peer, layer_norm, mode):
    return Case(peer, layer_norm, mode, 6, 3, 5, 12, 2, "float32")


@pytest.mark.parametrize(
    "work",
    [
        case("jax", True, "train"),
        case("jax", False, "infer"),
        Case("jax", True, "train", 6, 1, 5, 72, 1, "float32"),  # a lone row is multiplied twice
        case("onnxruntime", False, "infer"),
    ],
    ids=str,
)
def test_a_stack_matches_float64(worker, tmp_path, work):
    torch.save(parity.reference(work, "cpu", 0), tmp_path / "reference.pt")
    worker.call(STEPS + "start", work, "cpu", 0, timeout=120)
    error, _, problem = worker.call(STEPS + "check", tmp_path / "reference.pt", timeout=60)
    assert problem is None
    assert 0 < error < 1e-5


def test_onnx_runtime_says_what_it_cannot_do(worker):
    with pytest.raises(WorkerError, match=r"unsupported: .*plain float32 inference"):
        worker.call(STEPS + "start", case("onnxruntime", True, "infer"), "cpu", 0, timeout=60)


def test_a_missing_peer_names_the_extra(monkeypatch):
    monkeypatch.setitem(peers.PEERS, "jax", "absent")
    with pytest.raises(UnsupportedError, match=r"lstmbench\[peers\]"):
        peers.load("jax")
