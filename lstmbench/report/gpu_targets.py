"""Holds a run of the `gpu` experiment against the targets that the `triton` backend has on an H100."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from lstmbench.results.records import Group, SpeedRecord, time_ratio

GEOMETRIC_MEAN = 2
_GRAPHED = ("script-graph", "compile-graph")


class Target(NamedTuple):
    """Its figure is the best rival's cost over that of `triton` with LayerNorm, so more is better."""

    title: str
    rivals: tuple[str, ...]
    layer_norm: bool  # of the rivals
    at_least: float
    max_hidden: float = float("inf")
    ratio: Callable[[SpeedRecord, SpeedRecord], float] = lambda rival, ours: time_ratio(rival, ours).value


def _memory_ratio(rival: SpeedRecord, ours: SpeedRecord) -> float:
    assert rival.peak_bytes
    assert ours.peak_bytes
    return rival.peak_bytes / ours.peak_bytes


TARGETS = (
    Target("Speed over the best CUDA graph", _GRAPHED, True, 1),
    Target("Speed over `eager`", ("eager",), True, 20, max_hidden=768),
    Target("Speed over cuDNN, plain", ("native",), False, 1, max_hidden=512),
    Target(
        "Best rival's memory over ours",
        ("eager", "script", "compile", *_GRAPHED),
        True,
        2,
        ratio=_memory_ratio,
    ),
)


def figure(target: Target, group: Sequence[SpeedRecord]) -> float | None:
    """None unless we and every rival were measured: a missing rival may have been the best."""
    ok = {(record.case.backend, record.case.layer_norm): record for record in group if record.status == "ok"}
    seats = [("triton", True), *((rival, target.layer_norm) for rival in target.rivals)]
    if not all(seat in ok for seat in seats):
        return None
    return min(target.ratio(ok[seat], ok[seats[0]]) for seat in seats[1:])


def markdown(records: Sequence[SpeedRecord]) -> str:
    groups: dict[Group, list[SpeedRecord]] = defaultdict(list)
    for record in records:
        groups[record.case.group].append(record)
    rows = [["Shape", "Precision", "`triton`, ms", *(target.title for target in TARGETS)]]
    rows.append(["---"] * len(rows[0]))
    for group, members in groups.items():
        ours = next(
            (r.time for r in members if (r.case.backend, r.case.layer_norm) == ("triton", True)), None
        )
        cells = [
            _cell(figure(t, members), t.at_least * (group.shape.hidden_size <= t.max_hidden)) for t in TARGETS
        ]
        rows.append([str(group.shape), group.dtype, f"{ours.value * 1e3:.2f}" if ours else "failed", *cells])
    over_graphs = [value for members in groups.values() if (value := figure(TARGETS[0], members))]
    mean = geometric_mean(over_graphs) if over_graphs and len(over_graphs) == len(groups) else None
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"{table}\n\nGeometric mean over the best CUDA graph: {_cell(mean, GEOMETRIC_MEAN)}.\n"


def _cell(value: float | None, at_least: float) -> str:
    if value is None:
        return "not measured"
    return f"{value:.2f}x" + ("" if value >= at_least else f" (misses {at_least}x)")
