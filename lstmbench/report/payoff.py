"""Does LayerNorm pay? Judged by the training seconds to a validation loss that both models reached."""

import math
from typing import NamedTuple

from lstmbench.report import words
from lstmbench.report.run import Run
from lstmbench.report.standings import fit_standing
from lstmbench.report.words import Finding
from lstmbench.results.statistics import Estimate, is_tie
from lstmbench.results.training import TrainingRecord, step_ratio

# One seed cannot tell apart ratios nearer to 1 than this, or losses closer than that.
RATIO_MARGIN = 1.25
LOSS_MARGIN = 0.03
# A curve creeps along its lowest loss, so the time at which it touches that very value is mostly chance.
TARGET_SLACK = 0.01


class Point(NamedTuple):
    step: float
    seconds: float
    loss: float


def curve(record: TrainingRecord) -> list[Point]:
    rows = [row for row in record.curve_rows() if row["val_loss"] is not None]
    return [Point(row["step"], row["seconds"], row["val_loss"]) for row in rows]


def best_loss(record: TrainingRecord) -> float:
    return min(point.loss for point in curve(record))


def target_loss(run: Run) -> float | None:
    """None unless both models trained, and learned more than how common each character is."""
    if [record.status for record in run.curves] != ["ok", "ok"]:
        return None
    target = math.ceil(100 * (max(map(best_loss, run.curves)) + TARGET_SLACK)) / 100
    return target if target < run.curves[0].text["baseline_loss"] - LOSS_MARGIN else None


def reach(record: TrainingRecord, target: float) -> Point | None:
    """Where the curve first crosses the target. None if that was before the first validation."""
    points = curve(record)
    index = next(index for index, point in enumerate(points) if point.loss <= target)
    if index == 0:
        return None
    before, after = points[index - 1], points[index]
    part = (before.loss - target) / (before.loss - after.loss)
    return Point(*(a + part * (b - a) for a, b in zip(before, after, strict=True)))


def payoff(run: Run) -> list[Finding]:
    arms = {record.layer_norm: record for record in run.curves}
    if len(arms) < 2:
        return [
            Finding(
                "This run cannot say if LayerNorm pays: it has no pair of learning curves.",
                "lstmbench train makes one.",
            )
        ]
    plain, normed = arms[False], arms[True]
    scope = Finding(
        "This is one seed at one learning rate.",
        f"It trained for {words.count(plain.settings['steps'], 'step')} on {plain.text['name']}; "
        "other seeds, rates and texts may differ.",
    )
    if plain.status == normed.status == "ok":
        return [_compare(plain, normed, target_loss(run)), *_handicaps(run), scope]
    detail = " ".join(
        f"The {words.kind(arm.layer_norm)} fit ended as {arm.status}: {arm.reason.rstrip('.')}."
        for arm in (plain, normed)
        if arm.status != "ok"
    )
    headline = {
        ("ok", "diverged"): "LayerNorm does not pay here: it diverged, and the plain model did not.",
        ("diverged", "ok"): "LayerNorm pays here: the plain model diverged, and it did not.",
        ("diverged", "diverged"): "This run cannot say if LayerNorm pays: both models diverged.",
    }.get((plain.status, normed.status))
    if headline is None:
        return [Finding("This run cannot say if LayerNorm pays: it needs both models to train.", detail)]
    return [Finding(headline, detail), scope]


def _compare(plain: TrainingRecord, normed: TrainingRecord, target: float | None) -> Finding:
    gain = best_loss(plain) - best_loss(normed)
    lowest = f"Lowest validation loss: {best_loss(normed):.2f} with LayerNorm, {best_loss(plain):.2f} without"
    lowest += ", a tie." if abs(gain) <= LOSS_MARGIN else "."
    if target is None:
        guess = f"Guessing by how common each character is gives {plain.text['baseline_loss']:.2f}."
        return Finding(
            "This run cannot say if LayerNorm pays: a model learned too little to compare.",
            f"{lowest} {guess}",
        )
    slow, fast = reach(plain, target), reach(normed, target)
    if slow is None or fast is None:
        early = (
            f"A model was at {target:.2f} nats by its first validation; validate more often or train less."
        )
        return Finding(
            "This run cannot say if LayerNorm pays: its validations are too far apart.", f"{early} {lowest}"
        )

    # The clock must be clear of the seed's noise, and of the noise in what a step costs.
    sooner, fewer, cost = slow.seconds / fast.seconds, slow.step / fast.step, step_ratio(normed, plain)
    expected = Estimate(fewer / cost.value, fewer / cost.high, fewer / cost.low)
    clear = max(sooner, 1 / sooner) > RATIO_MARGIN and not is_tie(expected)
    if not clear or (sooner > 1) != (expected.value > 1):
        headline = "On the clock, LayerNorm and the plain model tie"
        ending = f", but {'LayerNorm' if gain > 0 else 'the plain model'} gets to a lower loss."
        headline += ending if abs(gain) > LOSS_MARGIN else "."
    elif sooner > 1:
        headline = f"LayerNorm pays here: it gets to the same loss about {sooner:.1f}x as fast."
        if gain < -LOSS_MARGIN:
            headline = "LayerNorm learns sooner, but the plain model gets to a lower loss."
    else:
        headline = f"LayerNorm does not pay on the clock: the same loss takes about {1 / sooner:.1f}x as long"
        headline += ", though it goes on to a lower one." if gain > LOSS_MARGIN else "."

    def effort(record: TrainingRecord, point: Point) -> str:
        return f"{point.step:,.0f} steps and {words.seconds(point.seconds)} on {words.with_kernel(record)}"

    detail = f"Reaching {target:.2f} nats took it about {effort(normed, fast)}, "
    detail += f"and the plain model {effort(plain, slow)}. {lowest}"
    extra = (normed.startup_s or 0) - (plain.startup_s or 0)
    # On one backend, whichever model starts first compiles for both.
    if normed.ran != plain.ran and abs(extra) > max(1, abs(slow.seconds - fast.seconds) / 2):
        who = "LayerNorm" if extra > 0 else "the plain model"
        detail += f" Start-up is not counted, and took {who} {words.seconds(abs(extra))} longer."
    return Finding(headline, detail)


def _handicaps(run: Run) -> list[Finding]:
    """The seconds are unfair to a model that did not run on its fastest backend."""
    findings = []
    for record in run.curves:
        standing = fit_standing(run, record.layer_norm)
        same = [fit for fit in standing.ranked if fit.ran == record.ran] if standing else []
        if standing and same and record.ran not in standing.leaders:
            gap = words.times(step_ratio(same[0], standing.ranked[0]).value)
            findings.append(
                Finding(
                    f"The {words.kind(record.layer_norm)} model was not on its fastest backend.",
                    f"In the short fit, {standing.leaders[0]} was {gap} as fast as {record.ran}.",
                )
            )
    return findings
