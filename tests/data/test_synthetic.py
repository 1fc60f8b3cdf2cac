import math

import numpy as np
import pytest

from lstmbench.data.synthetic import Adding, Copy
from lstmbench.experiments.training import Fit

SETTINGS = Fit(batch=20)


@pytest.mark.parametrize("part", ["val", "test"])
def test_adding_marks_one_number_in_each_half_and_answering_1_costs_a_sixth(part):
    inputs, targets = Adding(11).batches(part, SETTINGS).make(0)
    numbers, marks = inputs[..., 0], inputs[..., 1]
    assert set(marks[:5].sum(0)) == set(marks[5:].sum(0)) == {1}
    assert targets[0] == pytest.approx((numbers * marks).sum(0))
    assert ((targets - 1) ** 2).mean() == pytest.approx(1 / 6, rel=0.01)


def test_copy_asks_for_the_letters_after_the_signal():
    inputs, targets = Copy(7).batches("train", SETTINGS).make(0)
    letters = inputs[:10, 0].tolist()
    assert inputs[:, 0].tolist() == letters + [8] * 6 + [9] + [8] * 10
    assert targets[:, 0].tolist() == [8] * 17 + letters
    assert set(inputs[:10].flat) == set(range(8))
    assert Copy(7).describe()["baseline"]["test_loss"] == pytest.approx(10 * math.log(8) / 27)


@pytest.mark.parametrize("data", [Adding(6), Copy(6)])
def test_a_batch_depends_on_its_part_seed_and_step_alone(data):
    def first(part, seed, step):
        return data.batches(part, Fit(batch=256, seed=seed)).make(step)[0]

    assert np.array_equal(first("train", 1, 2), first("train", 1, 2))
    assert np.array_equal(first("test", 0, 0), first("test", 1, 0))
    places = [("train", 0, 0), ("train", 0, 1), ("train", 1, 0), ("val", 0, 0), ("test", 0, 0)]
    assert len({first(*place).tobytes() for place in places}) == 5
