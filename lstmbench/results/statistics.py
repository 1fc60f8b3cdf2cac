"""Medians and ratios with 95% intervals that assume nothing about the shape of the noise."""

from collections.abc import Sequence
from math import comb, log
from statistics import median
from typing import NamedTuple

__all__ = [
    "MIN_SAMPLES",
    "TIE_MARGIN",
    "Estimate",
    "is_tie",
    "log_median",
    "median",
    "median_interval",
    "ratio_interval",
    "spread",
]

# With fewer samples even their whole range holds the median less than 95% of the time.
MIN_SAMPLES = 6
# Two processes that run the same code differ by up to this much, however long they take turns.
TIE_MARGIN = 1.05


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def median_interval(samples: Sequence[float]) -> Estimate:
    """The median, between the narrowest pair of order statistics that holds it 95% of the time."""
    ordered, n = sorted(samples), len(samples)
    dropped, tail = 0, 1 + n
    while 40 * tail <= 2**n:  # each tail of the binomial may hold 2.5%
        dropped += 1
        tail += comb(n, dropped + 1)
    return Estimate(median(ordered), ordered[dropped], ordered[-1 - dropped])


def ratio_interval(a: Sequence[float], b: Sequence[float], *, paired: bool) -> Estimate:
    """The ratio of the medians. If `paired`, a[i] and b[i] were taken together and share their noise."""
    top, bottom = median_interval(a), median_interval(b)
    value = top.value / bottom.value
    if not paired:
        return Estimate(value, top.low / bottom.high, top.high / bottom.low)
    _, low, high = median_interval([x / y for x, y in zip(a, b, strict=False)])
    return Estimate(value, min(low, value), max(high, value))


def log_median(samples: Sequence[float]) -> tuple[float, float]:
    """The logarithm of the median, and the standard error that its interval stands for."""
    value, low, high = median_interval(samples)
    return log(value), log(high / low) / (2 * 1.96)


def spread(samples: Sequence[float]) -> float:
    """A standard deviation that outliers do not move."""
    centre = median(samples)
    return 1.4826 * median(abs(sample - centre) for sample in samples)


def is_tie(ratio: Estimate) -> bool:
    """True unless the whole interval lies beyond the margin, on one side."""
    return ratio.low <= TIE_MARGIN and ratio.high >= 1 / TIE_MARGIN
