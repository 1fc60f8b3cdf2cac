"""A long-lived worker must treat its tenth case as it treated its first."""

import warnings

import pytest
import torch

from lstmbench.backends import compile as compile_backend
from lstmbench.backends import reference
from lstmbench.backends.script import scripted_unroll
from lstmbench.results.records import Case
from lstmbench.runtime import caches
from lstmbench.speed import contestant
from lstmbench.speed.workload import Workload


def case(backend, steps=2, hidden=8):
    return Case(backend, False, "infer", steps, 2, hidden, hidden, 1, "float32")


@pytest.fixture
def graphs(monkeypatch):
    """The graphs that Dynamo hands to its compiler, which is left out for speed."""
    seen = []

    def note(graph, inputs):
        seen.append(graph)
        return graph

    torch.compiler.reset()
    static = torch.compile(reference.unroll, fullgraph=True, dynamic=False, backend=note)
    monkeypatch.setattr(compile_backend, "_static", static)
    yield seen
    torch.compiler.reset()


def test_the_tenth_hidden_size_is_still_compiled(graphs):
    for hidden in range(3, 13):
        Workload(case("compile", hidden=hidden), "cpu", 0).run()
    assert len(graphs) == 10


def test_a_longer_sequence_compiles_nothing_more(graphs):
    for steps in (8, 64, 1024):
        Workload(case("compile", steps=steps), "cpu", 0).run()
    assert len(graphs) == 1


def test_torchscript_specialises_afresh_for_each_case():
    contestant.start(case("script"), "cpu", 0)
    assert scripted_unroll.get_debug_state().execution_plans
    contestant.forget()
    with pytest.raises(RuntimeError):  # there is no plan left to show
        scripted_unroll.get_debug_state()


def test_start_up_is_cold_only_when_the_cache_grew(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setitem(caches.VARIABLES, "eager", "NUMBA_CACHE_DIR")
    (tmp_path / "lstmbench/numba").mkdir(parents=True)
    monkeypatch.setattr(Workload, "run", lambda self: (tmp_path / "lstmbench/numba/kernel").touch())
    labels = [contestant.start(case("eager"), "cpu", 0)[1]["startup_cache"] for _ in range(2)]
    contestant.forget()
    assert labels == ["cold", "warm"]


def test_cudnns_warning_about_copying_weights_is_recorded(monkeypatch):
    message = "RNN module weights are not part of single contiguous chunk of memory. This means ..."
    monkeypatch.setattr(Workload, "run", lambda self: warnings.warn(message, stacklevel=1))
    assert contestant.start(case("eager"), "cpu", 0)[1]["copies_weights"]
    contestant.forget()
