"""Who leads among contestants that took turns. Only `ok` records are ranked."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from lstmbench.report.run import Run
from lstmbench.report.words import backend_of
from lstmbench.results.records import Group, SpeedRecord, time_ratio
from lstmbench.results.statistics import Estimate, is_tie
from lstmbench.results.training import TrainingRecord, step_ratio


@dataclass(frozen=True)
class Standing[Record: (SpeedRecord, TrainingRecord)]:
    ranked: list[Record]  # fastest first
    leaders: list[str]  # the fastest backend, and those that tie with it
    lead: float | None  # how many times as long the second takes as the first; None if there is no second


def speed_standing(records: Iterable[SpeedRecord], layer_norm: bool) -> Standing[SpeedRecord] | None:
    return _rank([r for r in records if r.case.layer_norm == layer_norm and r.time], time_ratio)


def fit_standing(run: Run, layer_norm: bool) -> Standing[TrainingRecord] | None:
    return _rank([r for r in run.fits if r.layer_norm == layer_norm and r.status == "ok"], step_ratio)


def speed_standings(run: Run, mode: str, layer_norm: bool) -> dict[Group, Standing[SpeedRecord]]:
    found = {group: speed_standing(records, layer_norm) for group, records in run.groups.items()}
    return {group: standing for group, standing in found.items() if standing and group.mode == mode}


def _rank[Record: (SpeedRecord, TrainingRecord)](
    records: list[Record], ratio: Callable[[Record, Record], Estimate]
) -> Standing[Record] | None:
    if not records:
        return None
    ranked = sorted(records, key=lambda record: ratio(record, records[0]).value)
    behind = [ratio(record, ranked[0]) for record in ranked[1:]]
    tied: list[str] = [backend_of(r) for r, gap in zip(ranked[1:], behind, strict=True) if is_tie(gap)]
    return Standing(ranked, [backend_of(ranked[0]), *tied], behind[0].value if behind else None)
