"""Holds a run against the targets of our own backend: `numba` on a CPU, and `triton` on an H100."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from lstmbench.results.records import Group, Mode, Shape, SpeedRecord, time_ratio

GEOMETRIC_MEAN = 2
NEAR_THE_CEILING = 0.85  # on a CPU this share meets a speed target, whatever the ratio

Seat = tuple[str, bool]  # a backend, with LayerNorm or without


class Target(NamedTuple):
    """Its figure is the best rival's cost over ours, so more is better."""

    title: str
    mode: Mode
    ours: Seat
    rivals: tuple[Seat, ...]
    at_least: Callable[[Shape], float]  # 0 where the target does not apply
    memory: bool = False


def _normed(*backends: str) -> tuple[Seat, ...]:
    return tuple((backend, True) for backend in backends)


def _over_loops(shape: Shape) -> float:
    return 2 if shape.batch == 1 else 4


_NUMBA, _PLAIN, _TRITON, _NATIVE = ("numba", True), ("numba", False), ("triton", True), ("native", False)
_LOOPS, _GRAPHS = _normed("script", "compile"), _normed("script-graph", "compile-graph")
_CPU_RIVALS, _GPU_RIVALS = _LOOPS + _normed("jax"), _LOOPS + _GRAPHS + _normed("eager")

TARGETS = {
    "cpu": (
        Target(
            "LayerNorm training, over `script`, `compile` and JAX", "train", _NUMBA, _CPU_RIVALS, _over_loops
        ),
        Target("LayerNorm training, over plain `native`", "train", _NUMBA, (_NATIVE,), lambda _: 1.5),
        Target("Plain training, over `native`", "train", _PLAIN, (_NATIVE,), lambda _: 2),
        Target(
            "LayerNorm inference, over `script`, `compile` and JAX", "infer", _NUMBA, _CPU_RIVALS, _over_loops
        ),
        Target(
            "Plain inference, over `native` and ONNX Runtime",
            "infer",
            _PLAIN,
            (_NATIVE, ("onnxruntime", False)),
            lambda _: 1.3,
        ),
        Target(
            "Training memory, of the leanest rival over ours",
            "train",
            _NUMBA,
            (_NATIVE, *_LOOPS),
            lambda shape: 2 * (shape.hidden_size >= 256),
            memory=True,
        ),
    ),
    "cuda": (
        Target("Over the best CUDA graph", "train", _TRITON, _GRAPHS, lambda _: 1),
        Target(
            "Over `eager`", "train", _TRITON, _normed("eager"), lambda shape: 20 * (shape.hidden_size <= 768)
        ),
        Target("Over plain cuDNN", "train", _TRITON, (_NATIVE,), lambda shape: shape.hidden_size <= 512),
        Target(
            "Memory of the leanest rival over ours", "train", _TRITON, _GPU_RIVALS, lambda _: 2, memory=True
        ),
    ),
}

Seats = dict[Seat, SpeedRecord]


def markdown(records: Sequence[SpeedRecord], device: str) -> str:
    """A table with a row for each shape and precision, and a column for each target."""
    groups: dict[Group, Seats] = defaultdict(dict)
    for record in records:
        seats = groups[record.case.group]
        if record.status == "ok":
            seats[record.case.backend, record.case.layer_norm] = record
    targets, places = TARGETS[device], dict.fromkeys((group.shape, group.dtype) for group in groups)
    rows = [["Shape", "Precision", *(target.title for target in targets)], ["---"] * (2 + len(targets))]
    for shape, dtype in places:
        cells = (_cell(each, groups[Group(shape, each.mode, dtype)], shape, device) for each in targets)
        rows.append([str(shape), dtype, *cells])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    if device == "cpu":
        return table
    over_graphs = [_figure(targets[0], groups[Group(shape, "train", dtype)]) for shape, dtype in places]
    mean = geometric_mean(filter(None, over_graphs)) if over_graphs and all(over_graphs) else None
    return f"{table}\nGeometric mean over the best CUDA graph: {_against(mean, GEOMETRIC_MEAN)}.\n"


def _figure(target: Target, seats: Seats) -> float | None:
    """None unless we and every rival were measured: a missing rival may have been the best."""
    if not all(seat in seats for seat in (target.ours, *target.rivals)):
        return None
    ours, rivals = seats[target.ours], [seats[seat] for seat in target.rivals]
    if target.memory:
        least = min(rival.peak_bytes or 0 for rival in rivals)
        return least / ours.peak_bytes if least and ours.peak_bytes else None
    return min(time_ratio(rival, ours).value for rival in rivals)


def _cell(target: Target, seats: Seats, shape: Shape, device: str) -> str:
    value, at_least = _figure(target, seats), float(target.at_least(shape))
    if value is None or value >= at_least or target.memory or device != "cpu":
        return _against(value, at_least)
    share = seats[target.ours].ceiling_share or 0
    verdict = "met" if share >= NEAR_THE_CEILING else f"misses {at_least:g}x"
    return f"{value:.2f}x ({verdict}, at {int(100 * share)}% of the ceiling)"


def _against(value: float | None, at_least: float) -> str:
    if value is None:
        return "not measured"
    return f"{value:.2f}x" + ("" if value >= at_least else f" (misses {at_least:g}x)")
