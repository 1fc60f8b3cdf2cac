from functools import cache

import pytest
import torch

from lstmbench import backends
from lstmbench.backends import UnsupportedError
from lstmbench.backends.eager import BACKEND as EAGER
from lstmbench.results.records import Case
from lstmbench.speed import parity
from lstmbench.speed.workload import Workload
from tests.oracle import oracle

CASES = {
    "long": Case("eager", True, "train", 1024, 2, 32, 32, 1, "float32"),
    "long bfloat16": Case("eager", True, "train", 1024, 2, 32, 32, 1, "bfloat16"),
    "stacked, narrow input": Case("eager", True, "train", 128, 2, 2, 32, 2, "float32"),
}
reference = cache(parity.reference)


def judge(case, run, monkeypatch):
    expected = reference(case, "cpu", 0)
    monkeypatch.setattr(backends, "load", lambda name: EAGER._replace(run=run))
    return parity.judge(Workload(case, "cpu", 0).results(), expected)


def with_weights(change):
    return lambda call: EAGER.run(call._replace(weights=[change(w) for w in call.weights]))


def written_another_way(call):
    """Right, but rounded differently: in float32 throughout, by the oracle's own sums."""
    model = type("Model", (), {"bidirectional": False, "num_layers": len(call.weights)})
    named = {
        f"{name}_l{layer}": tensor.float()
        for layer, weights in enumerate(call.weights)
        for name, tensor in weights._asdict().items()
        if tensor is not None
    }
    lengths = torch.full(call.x.shape[1:2], len(call.x))
    results = oracle(model, named, call.x.float(), lengths, call.h.float(), call.c.float())
    return tuple(result.to(call.x.dtype) for result in results)


@pytest.mark.parametrize("name", CASES)
def test_a_right_backend_passes_with_room_to_spare(name, monkeypatch):
    verdict = judge(CASES[name], written_another_way, monkeypatch)
    assert verdict.problem is None
    assert verdict.error < verdict.tolerance / 2


def test_the_input_keeps_a_long_layer_norm_sequence_out_of_chaos():
    tolerances = {tolerance for _, tolerance in reference(CASES["long"], "cpu", 0).values()}
    assert tolerances == {parity.FLOORS["float32"]}


FAULTS = {
    "gains of two gates swapped": lambda w: w._replace(
        gate_gain=w.gate_gain.unflatten(0, (4, -1))[[1, 0, 2, 3]].flatten()
    ),
    "a gradient missing": lambda w: w._replace(weight_hh=w.weight_hh.detach()),
}


@pytest.mark.parametrize("name", ["long", "long bfloat16"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_subtly_wrong_backend_fails(name, fault, monkeypatch):
    assert "is off by" in judge(CASES[name], with_weights(FAULTS[fault]), monkeypatch).problem


SHORT = Case("eager", True, "infer", 4, 2, 8, 8, 1, "float32")


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda y, h, c: (y, h, c * torch.nan), "final c is not finite"),
        (lambda y, h, c: (y, h[0], c), "final h is not finite or has the wrong shape"),
        (lambda y, h, c: (y.half().float(), h, c), "output is off by"),
    ],
)
def test_a_mismatch_names_its_tensor(spoil, problem, monkeypatch):
    assert problem in judge(SHORT, lambda call: spoil(*EAGER.run(call)), monkeypatch).problem


def test_inference_runs_without_autograd_and_training_reaches_every_leaf():
    assert not any(result.requires_grad for result in Workload(SHORT, "cpu", 0)())
    workload = Workload(Case("eager", True, "train", 4, 2, 8, 8, 1, "float32"), "cpu", 0)
    gradients = [tensor for name, tensor in workload.results().items() if name.startswith("gradient")]
    assert len(gradients) == 1 + len(list(workload.model.parameters()))
    assert all(gradient.any() for gradient in gradients)


def test_what_would_mislead_is_unsupported(monkeypatch):
    with pytest.raises(UnsupportedError, match="tf32 needs an NVIDIA GPU"):
        Workload(Case("eager", True, "infer", 4, 2, 8, 8, 1, "tf32"), "cpu", 0)
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    with pytest.raises(UnsupportedError, match="never timed"):
        Workload(Case("triton", True, "infer", 4, 2, 8, 8, 1, "float32"), "cpu", 0)
