"""How Dynamo sees the loop. A backend that only records graphs stands in for Inductor, which is slow."""

import pytest
import torch

from lstmbench import LSTM
from lstmbench.backends import compile as compile_backend
from lstmbench.backends import reference
from tests.oracle import assert_matches_oracle, make_model


@pytest.fixture
def graphs(monkeypatch):
    seen = []

    def record(graph, _inputs):
        seen.append(graph)
        return graph

    for name, dynamic in (("_static", False), ("_any_batch", True)):
        compiled = torch.compile(reference.unroll, backend=record, fullgraph=True, dynamic=dynamic)
        monkeypatch.setattr(compile_backend, name, compiled)
    return seen


def test_the_tenth_hidden_size_is_still_compiled(graphs):
    for hidden in range(2, 12):
        LSTM(3, hidden, backend="compile")(torch.randn(compile_backend.CHUNK, 2, 3))
    assert len(graphs) == 10


def test_one_graph_serves_any_length(graphs):
    model = LSTM(3, 4, layer_norm=True, backend="compile")
    for steps in (8, 64, 1024):
        model(torch.randn(steps, 2, 3))
    assert len(graphs) == 1


def test_packed_batches_and_odd_lengths_match_float64(graphs):
    assert_matches_oracle(make_model(3, 9, layer_norm=True, backend="compile"), 5, 3, [5, 2, 4])
    assert graphs
