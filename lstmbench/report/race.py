"""A study's fits, paired by seed, and what each spent to reach a held-out loss."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import Any, Literal

from lstmbench.report import words
from lstmbench.results import learning
from lstmbench.results.bootstrap import bootstrap_ratio
from lstmbench.results.statistics import Estimate
from lstmbench.results.training import TrainingRecord

Cost = Literal["step", "seconds"]
Pair = tuple[TrainingRecord, TrainingRecord]  # plain, LayerNorm: a bool picks one

# One seed has no interval. As a rule of thumb, it cannot tell apart ratios nearer to 1 than this.
ONE_SEED_MARGIN = 1.2


class Race:
    """A crash is no fault of the model's, so its seed is left out of `pairs`. Divergence is, and stays in."""

    def __init__(self, records: Sequence[TrainingRecord]) -> None:
        self.data: dict[str, Any] = records[0].data if records else {}
        self.tuning = [record for record in records if record.tuning]
        self.reported = [record for record in records if not record.tuning]
        fits = {
            (r.settings["seed"], r.layer_norm): r for r in self.reported if r.status in ("ok", "diverged")
        }
        self.pairs: list[Pair] = [
            (fits[seed, False], fits[seed, True])
            for seed, norm in sorted(fits)
            if norm and (seed, False) in fits
        ]
        alone = [
            (a, b) for a, b in self.pairs if not (a.disturbance or b.disturbance) and a.machine == b.machine
        ]
        usual = Counter(pair[0].machine for pair in alone).most_common(1)
        # The pairs whose seconds count: they had their cores to themselves, on one kind of machine.
        self.timed = [pair for pair in alone if pair[0].machine == usual[0][0]]

    @property
    def baseline(self) -> float:
        return self.data["baseline"]["test_loss"]

    def arm(self, layer_norm: bool) -> list[TrainingRecord]:
        return [pair[layer_norm] for pair in self.pairs]

    def rate(self, layer_norm: bool) -> float:
        return self.pairs[0][layer_norm].settings["learning_rate"]

    def target(self, share: float = learning.TARGET_SHARE) -> float | None:
        """From the tuning fits where there are any, so that the reported seeds do not set their own bar."""
        fits = (learning.by_rate(self.tuning, n).get(self.rate(n)) or self.arm(n) for n in (False, True))
        return learning.target_loss(
            (learning.level(each, "test_loss") for each in fits), self.baseline, share
        )

    def hits(self, layer_norm: bool, target: float) -> int:
        return sum(bool(learning.reach(record, "test_loss", target)) for record in self.arm(layer_norm))

    def early(self, layer_norm: bool, target: float) -> bool:
        """Whether most fits were at the target by their first validation, which hides when they got there."""
        points = [(r, learning.reach(r, "test_loss", target)) for r in self.arm(layer_norm)]
        return 2 * sum(point.step == r.turns[0].step for r, point in points if point) > len(points)

    def costs(self, layer_norm: bool, target: float, cost: Cost) -> list[float]:
        """A fit that missed or diverged is charged every step. Empty if no seconds can be used."""
        records = [pair[layer_norm] for pair in (self.pairs if cost == "step" else self.timed)]
        paces = [1.0] if cost == "step" else [r.seconds / r.turns[-1].step for r in records if r.turns]
        if not paces:
            return []
        points = [learning.reach(record, "test_loss", target) for record in records]
        return [
            getattr(point, cost) if point else records[0].settings["steps"] * median(paces)
            for point in points
        ]

    def leads(self, target: float, cost: Cost) -> list[bool]:
        """For each seed, whether LayerNorm spent less."""
        plain, normed = (self.costs(norm, target, cost) for norm in (False, True))
        return [b < a for a, b in zip(plain, normed, strict=True)]

    def ratio(self, target: float, cost: Cost) -> Estimate | None:
        """The plain model's mean cost over LayerNorm's. None unless half of the seeds have one."""
        plain, normed = (self.costs(norm, target, cost) for norm in (False, True))
        if 2 * min(len(plain), len(normed)) < len(self.pairs):
            return None
        if len(plain) > 1:
            return bootstrap_ratio(plain, normed)
        value = plain[0] / normed[0]
        return Estimate(value, value / ONE_SEED_MARGIN, value * ONE_SEED_MARGIN)

    def spell(self, ratio: Estimate | None, seeds: int | None = None) -> str:
        if ratio is None:
            return words.NONE
        interval = f" (95% interval {words.times(ratio.low)} to {words.times(ratio.high)})"
        return words.times(ratio.value) + interval * ((seeds or len(self.pairs)) > 1)
