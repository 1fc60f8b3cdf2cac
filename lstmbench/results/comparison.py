"""Whether a case has changed between a base and a head. `gate` and `compare` share these verdicts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import NormalDist, fmean, median, variance
from typing import NamedTuple

from lstmbench.results.statistics import Estimate

MEMORY_LIMIT = 1.05
# The chance that any interval of a comparison lies above its truth. The margin makes a false alarm far rarer.
FALSE_ALARMS = 0.05
SLOWER, FASTER, UNCHANGED, NOISY = "slower", "faster", "unchanged", "too noisy"


@dataclass
class Outcome:
    """What one process, or one saved run, gave for a case."""

    status: str = "ok"  # a speed record's, or "absent"
    reason: str = ""
    peak_bytes: int | None = None
    turns: list[list[float]] = field(default_factory=list)

    @property
    def calls(self) -> list[float]:
        return [seconds for turn in self.turns for seconds in turn]


class Pair(NamedTuple):
    base: Outcome
    head: Outcome

    @property
    def ok(self) -> bool:
        return self.base.status == self.head.status == "ok"


class Sample(NamedTuple):
    """The logarithm of the head's time over the base's, and its standard error."""

    value: float
    error: float


class Rule(NamedTuple):
    threshold: float  # `unchanged` rules out a change of this size, such as 0.1
    tests: int  # that share the chance of a false alarm: the cases, times the looks at each
    confirmations: int = 1  # samples that it takes to call a change

    @property
    def margin(self) -> float:
        """A change that may be smaller than this is never called."""
        return 1 + self.threshold / 5

    def interval(self, samples: Sequence[Sample]) -> Estimate:
        """Samples that disagree widen it. Ones that happen to agree do not narrow it."""
        samples = _without_outlier(samples)
        weights = [sample.error**-2 for sample in samples]
        values = [sample.value for sample in samples]
        scatter = variance(values) / len(values) if len(values) > 1 else 0
        reach = -NormalDist().inv_cdf(FALSE_ALARMS / self.tests) * math.sqrt(max(1 / sum(weights), scatter))
        centre = fmean(values, weights)
        return Estimate(math.exp(centre), math.exp(centre - reach), math.exp(centre + reach))

    def verdict(self, ratio: Estimate, samples: int) -> str:
        if ratio.low > self.margin or ratio.high < 1 / self.margin:
            return NOISY if samples < self.confirmations else SLOWER if ratio.value > 1 else FASTER
        return UNCHANGED if 1 / (1 + self.threshold) < ratio.low < ratio.high < 1 + self.threshold else NOISY


def _without_outlier(samples: Sequence[Sample]) -> Sequence[Sample]:
    """Now and then one process is far off. It is left out if three others stand against it."""
    centre = median(sample.value for sample in samples)
    *rest, furthest = sorted(samples, key=lambda sample: abs(sample.value - centre) / sample.error)
    return rest if len(rest) >= 3 and abs(furthest.value - centre) > 3 * furthest.error else samples


@dataclass
class Row:
    case: str
    verdict: str  # one of the four above, "missing", "new", or the status of a head that failed
    note: str = ""
    ratio: Estimate | None = None
    visible: float | None = None  # the smallest ratio that would have been called slower
    memory: float | None = None  # the head's peak over the base's
    base_s: float | None = None
    head_s: float | None = None
    pairs: int = 0
    faults: list[str] = field(default_factory=list)  # of "slower", "memory", "missing" and "failed"


def judge(case: str, pairs: Sequence[Pair], samples: Sequence[Sample], rule: Rule) -> Row | None:
    """None if neither side can run the case. Only the last pair may have failed."""
    base, head = pairs[-1]
    if head.status in ("absent", "unsupported"):
        if base.status in ("absent", "unsupported"):
            return None
        return Row(case, "missing", head.reason or "the head has no such case", faults=["missing"])
    if head.status != "ok":
        return Row(case, head.status, head.reason, faults=["failed"])
    if base.status != "ok":
        # A base that fails only at times, or for want of time or memory, may yet be the faster one.
        unlucky = len(pairs) > 1 or base.status in ("oom", "timeout")
        note = "" if base.status == "absent" else f"in the base, {base.status}: {base.reason}"
        return Row(case, NOISY if unlucky else "new", note)
    ratio = rule.interval(samples)
    row = Row(case, rule.verdict(ratio, len(samples)), ratio=ratio, pairs=len(pairs))
    row.visible = rule.margin * ratio.value / ratio.low
    row.base_s, row.head_s = (median(s for pair in pairs for s in pair[side].calls) for side in (0, 1))
    peaks = [h.peak_bytes / b.peak_bytes for b, h in pairs if b.peak_bytes and h.peak_bytes]
    row.memory = min(peaks, default=None)
    row.faults = ["slower"] * (row.verdict == SLOWER) + ["memory"] * ((row.memory or 0) > MEMORY_LIMIT)
    return row


def exit_code(rows: Sequence[Row]) -> int:
    """Noise is never a pass, and neither is comparing nothing."""
    if any(row.faults for row in rows):
        return 1
    return 3 if any(row.verdict == NOISY for row in rows) or not any(row.ratio for row in rows) else 0
