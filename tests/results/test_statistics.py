from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lstmbench.results.records import Case, SpeedRecord, time_ratio
from lstmbench.results.statistics import Estimate, is_tie, median_interval, ratio_interval


@pytest.mark.parametrize(
    ("n", "ranks"), [(1, (1, 1)), (6, (1, 6)), (9, (2, 8)), (20, (6, 15)), (100, (40, 61))]
)
def test_the_interval_lies_between_the_textbook_ranks(n, ranks):
    assert median_interval(range(n, 0, -1)) == ((n + 1) / 2, *ranks)


@pytest.mark.parametrize("n", [6, 12, 40])
def test_the_interval_covers_the_median_of_skewed_noise(n):
    random = Random(0)
    intervals = [median_interval([random.lognormvariate(0, 1) for _ in range(n)]) for _ in range(2000)]
    assert sum(low <= 1 <= high for _, low, high in intervals) / 2000 > 0.945


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("n", [6, 12, 40])
def test_a_ratios_interval_covers_the_truth_under_drift_and_bursts(n, paired):
    random = Random(0)

    def noisy(seconds):
        return seconds * random.lognormvariate(0, 0.05) * (3 if random.random() < 0.1 else 1)

    held = 0
    for _ in range(2000):
        drift = [random.lognormvariate(0, 0.3) for _ in range(n)]
        _, low, high = ratio_interval([noisy(1.5 * d) for d in drift], list(map(noisy, drift)), paired=paired)
        held += low <= 1.5 <= high
    assert held / 2000 > 0.945


TIMES = st.lists(st.floats(1e-6, 1e3), min_size=6, max_size=30)


@given(TIMES, TIMES, st.booleans())
def test_a_ratio_lies_in_its_interval_in_any_unit(a, b, paired):
    ratio = ratio_interval(a, b, paired=paired)
    assert ratio.low <= ratio.value <= ratio.high
    assert ratio_interval([1024 * x for x in a], [1024 * x for x in b], paired=paired) == ratio
    assert ratio_interval(b, a, paired=paired).value == pytest.approx(1 / ratio.value)


def record(backend, times, **fields):
    case = Case(backend, False, "train", 100, 64, 512, 512, 1, "float32")
    return SpeedRecord(case, turns=[[time] for time in times], **fields)


def test_taking_turns_cancels_shared_noise():
    noise = [1, 3, 1.5, 2, 1, 2.5, 1.2, 3]
    slow = [1.2 * each for each in noise]
    assert time_ratio(record("a", slow), record("b", noise)) == pytest.approx((1.2, 1.2, 1.2))
    assert is_tie(time_ratio(record("a", slow, interleaved=False), record("b", noise)))


@pytest.mark.parametrize(
    ("low", "high", "tie"), [(1.01, 1.02, True), (0.9, 2, True), (1.06, 1.2, False), (0.8, 0.9, False)]
)
def test_a_difference_within_two_processes_own_bias_is_a_tie(low, high, tie):
    assert is_tie(Estimate(low, low, high)) == tie


def test_rates_follow_from_the_median():
    row = record("a", [0.5] * 6).row()
    assert row["tokens_per_s"] == 100 * 64 / 0.5
    assert row["gflops"] == pytest.approx(48 * 100 * 64 * 512**2 / 0.5 / 1e9)
