import re
from dataclasses import replace
from itertools import product

from lstmbench.report.choice import Choice
from lstmbench.report.sweeps import sweep_sections
from lstmbench.results.records import Shape
from tests.report.invented import SHAPES, run_of, timed


def labels(picture):
    return re.findall(r">([^<>]+)</text>", picture.svg)


def test_a_grid_gets_curves_and_one_map_with_its_ties():
    records = []
    for batch, hidden in product((1, 8, 64), (32, 512)):
        shape = Shape(50, batch, hidden, hidden)
        records += [timed("numba", 1, False, shape), timed("native", batch / 8, False, shape)]
    maps, curves = sweep_sections(run_of(records))
    (picture,) = maps.pictures
    assert [labels(picture).count(text) for text in ("numba", "native", "tie", "8.0x")] == [4, 4, 2, 4]
    assert [each.caption for each in curves.pictures] == [
        f"Training, float32, T=50 H={hidden}: tokens a second against B" for hidden in (32, 512)
    ]


def test_threads_are_a_sweep_and_unrelated_shapes_are_not():
    assert sweep_sections(run_of(timed("numba", 1, shape=shape) for shape in SHAPES)) == []
    records = [timed("numba", 1 / n, shape=SHAPES[0]._replace(threads=n)) for n in (1, 2)]
    maps, curves = sweep_sections(run_of(records))
    assert "threads" in labels(maps.pictures[0])
    assert curves.pictures[0].caption.endswith("H=512: tokens a second against threads")


def test_a_budget_passes_over_the_fastest_and_the_unmeasured():
    peaks = {"jax": (0.5, None), "script": (1, 900), "numba": (2, 100), "eager": (2.02, 200)}
    shape = Shape(5, 6, 7, 8, layers=2, packed=True)
    records = [timed(name, s, True, shape, "bfloat16", peak_bytes=peak) for name, (s, peak) in peaks.items()]
    answer = Choice(records, 500, "cpu").to_json()
    assert (answer["pick"], answer["ties"]) == ("numba", ["eager"])
    arguments = 'num_layers=2, layer_norm=True, backend="numba", dtype=torch.bfloat16'
    assert answer["python"] == f"lstm = lstmbench.LSTM(7, 8, {arguments})"
    assert Choice(records, 50, "cpu").sentences()[-1].startswith("No backend fits")


def test_a_percentile_needs_ten_calls_beyond_it():
    record = replace(timed("numba", 1), turns=[list(range(n, 1000, 10)) for n in range(10)])
    assert (record.percentile(50), record.percentile(99)) == (500, 990)
    assert replace(record, turns=record.turns[1:]).percentile(99) is None
