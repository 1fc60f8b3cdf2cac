from dataclasses import replace

import numpy as np
import pytest

from lstmbench.results.bootstrap import bootstrap_ratio
from lstmbench.results.learning import best_rates, reach, target_loss
from tests.report.invented import trained


def test_the_crossing_lies_between_two_validations():
    point = reach(trained("numba", True), "test_loss", 1.6)  # 2 exp(-300 / 100) is 0.1
    assert (point.step, point.seconds) == pytest.approx((300, 3), rel=0.01)


def test_a_fit_that_diverged_later_has_not_reached_the_target():
    assert reach(trained("numba", True, status="diverged"), "test_loss", 1.6) is None


def test_a_held_out_dip_counts_only_if_validation_would_have_kept_those_weights():
    record = trained("numba", True)
    record.turns[2] = record.turns[2]._replace(val_loss=9, test_loss=0)
    assert reach(record, "test_loss", 1.6).step == pytest.approx(300, rel=0.01)


def test_the_target_must_be_kept_to_the_end():
    record = trained("numba", True)
    record.turns[14] = record.turns[14]._replace(test_loss=1.7)
    assert 600 < reach(record, "test_loss", 1.6).step < 640
    record.turns[-1] = record.turns[-1]._replace(test_loss=1.7)
    assert reach(record, "test_loss", 1.6) is None


def test_the_weaker_model_sets_the_target_unless_it_learned_nothing():
    assert [target_loss(levels, 3) for levels in ([1, 2], [1, 2.99], [3.5, 2.99])] == [2.05, 1.1, None]


def test_the_best_rate_is_the_soonest_on_validation_that_did_not_diverge():
    slow, quick, unstable = (trained("numba", True, pace, rate=1 / pace) for pace in (100, 50, 25))
    quick.turns = [turn._replace(test_loss=9) for turn in quick.turns]
    plain = [trained("numba", False, floor=floor, rate=floor) for floor in (4, 3.5)]  # neither learns
    assert best_rates([slow, quick, replace(unstable, status="diverged"), *plain]) == {True: 0.02, False: 3.5}


@pytest.mark.parametrize("seeds", [3, 6])
def test_the_interval_holds_the_true_ratio_as_often_as_it_says(seeds):
    random, held = np.random.default_rng(0), []
    for _ in range(400):
        luck, top, bottom = random.lognormal(0, 0.3, (3, seeds))
        _, low, high = bootstrap_ratio(2 * luck * top, luck * bottom)
        held.append(low < 2 < high)
    assert 0.92 < np.mean(held) < 0.98
