"""A 95% interval for a ratio of means over a few paired seeds."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from lstmbench.results.statistics import Estimate

RESAMPLES = 4000


def bootstrap_ratio(top: Sequence[float], bottom: Sequence[float]) -> Estimate:
    """The percentile interval, widened by Student's factor: with six pairs it would hold only about 85%."""
    pairs, n = np.array([top, bottom], float), len(top)
    drawn = pairs[:, np.random.default_rng(0).integers(n, size=(RESAMPLES, n))].mean(2)
    value = pairs[0].mean() / pairs[1].mean()
    widening = special.stdtrit(n - 1, 0.975) / special.ndtri(0.975) * np.sqrt(n / (n - 1))
    low, high = value * (np.quantile(drawn[0] / drawn[1], [0.025, 0.975]) / value) ** widening
    return Estimate(float(value), float(low), float(high))
