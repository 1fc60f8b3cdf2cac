"""How soon a fit reached a loss, which loss to ask for, and which learning rate is best."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import fmean, median_low
from typing import Literal, NamedTuple

from lstmbench.results.training import TrainingRecord

Loss = Literal["val_loss", "test_loss"]

# A curve creeps along its lowest loss, so the time at which it touches that very value is mostly chance.
# The target lies this share of the way there from the baseline.
TARGET_SHARE = 0.95
# A model has learned something if it is this far below the baseline.
LEARNED = 0.02


class Point(NamedTuple):
    step: float
    seconds: float
    loss: float


def curve(record: TrainingRecord, loss: Loss) -> list[Point]:
    points, seconds = [], 0.0
    for turn in record.turns:
        seconds += turn.seconds
        if (value := getattr(turn, loss)) is not None:
            points.append(Point(turn.step, seconds, value))
    return points


def result(record: TrainingRecord, loss: Loss) -> float:
    """At the step that was best on validation. Infinite for a fit that did not end well."""
    return getattr(record.best, loss) if record.status == "ok" and record.best else math.inf


def level(records: Iterable[TrainingRecord], loss: Loss) -> float:
    return median_low([result(record, loss) for record in records] or [math.inf])


def target_loss(levels: Iterable[float], baseline: float, share: float = TARGET_SHARE) -> float | None:
    """Set by the weaker of the models that learned something. None if neither did."""
    learned = [each for each in levels if each < (1 - LEARNED) * baseline]
    return baseline - share * (baseline - max(learned)) if learned else None


def reach(record: TrainingRecord, loss: Loss, target: float) -> Point | None:
    """Where it crosses the target for good. None if it ends above it, or if the fit diverged."""
    points = _kept(record, loss) if record.status == "ok" else []
    if not points or points[-1].loss > target:
        return None
    for before, after in reversed(list(pairwise(points))):
        if before.loss > target:
            part = (before.loss - target) / (before.loss - after.loss)
            return Point(*(a + part * (b - a) for a, b in zip(before, after, strict=True)))
    return points[0]


def _kept(record: TrainingRecord, loss: Loss) -> list[Point]:
    """The curve of the weights that were best on validation so far: a lucky held-out dip does not count."""
    points, lowest, kept = [], math.inf, math.inf
    for val, point in zip(curve(record, "val_loss"), curve(record, loss), strict=True):
        if val.loss < lowest:
            lowest, kept = val.loss, point.loss
        points.append(point._replace(loss=kept))
    return points


def by_rate(records: Iterable[TrainingRecord], layer_norm: bool) -> dict[float, list[TrainingRecord]]:
    rates: dict[float, list[TrainingRecord]] = {}
    for record in sorted(records, key=lambda record: record.settings["learning_rate"]):
        if record.layer_norm == layer_norm:
            rates.setdefault(record.settings["learning_rate"], []).append(record)
    return rates


def tuning_target(tuning: Sequence[TrainingRecord]) -> float | None:
    lowest = (
        min((level(fits, "val_loss") for fits in by_rate(tuning, norm).values()), default=math.inf)
        for norm in (False, True)
    )
    return target_loss(lowest, tuning[0].data["baseline"]["val_loss"])


def mean_steps(records: Sequence[TrainingRecord], target: float | None) -> float:
    """To the target on validation. A miss costs the whole budget."""
    points = (None if target is None else reach(record, "val_loss", target) for record in records)
    return fmean(point.step if point else records[0].settings["steps"] for point in points)


def best_rates(tuning: Sequence[TrainingRecord]) -> dict[bool, float]:
    """By LayerNorm: the rate that got to the target soonest, or else lowest. It reads no held-out loss."""
    if not tuning:
        return {}
    target = tuning_target(tuning)

    def merit(fits: list[TrainingRecord]) -> tuple[float, ...]:
        return sum(fit.status != "ok" for fit in fits), mean_steps(fits, target), level(fits, "val_loss")

    grids = {norm: by_rate(tuning, norm) for norm in (False, True)}
    return {
        norm: min((merit(fits), rate) for rate, fits in grid.items())[1]
        for norm, grid in grids.items()
        if grid
    }
