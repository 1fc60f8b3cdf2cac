from random import Random

import pytest

from lstmbench.results.records import Case, SpeedRecord, time_ratio
from lstmbench.results.statistics import Estimate, is_tie, median_interval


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
