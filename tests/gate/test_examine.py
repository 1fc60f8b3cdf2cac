"""The gate's decisions, on a simulated machine whose truth is known."""

import math
from random import Random

import pytest

from lstmbench.gate.run import MAX_PAIRS, examine
from lstmbench.results.comparison import Outcome, Pair, exit_code

CASES = [f"case {n}" for n in range(36)]


class Simulated:
    """Each pair of processes has a bias of its own on each case, and each turn has noise."""

    def __init__(
        self, seed=0, slowness=lambda case, pair: 1, noise=0.02, edit=lambda case, pair, number: None
    ):
        self.random, self.slowness, self.noise, self.edit = Random(seed), slowness, noise, edit
        self.number = 0

    def fresh(self):
        self.number += 1
        return self

    def close(self):
        pass

    def cases(self):
        return CASES

    def measure(self, case, memory):
        def side(seconds):
            turns = [[seconds * math.exp(self.random.gauss(0, self.noise))] for _ in range(30)]
            return Outcome(peak_bytes=1000 if memory else None, turns=turns)

        pair = Pair(side(1), side(self.slowness(case, self.number) * self.random.gauss(1, 0.012)))
        self.edit(case, pair, self.number)
        return pair

    def rows(self):
        return examine(self.fresh, 0.1, lambda *_: None)[0]


def test_the_same_code_passes():
    assert [exit_code(Simulated(seed).rows()) for seed in range(50)] == [0] * 50


@pytest.mark.parametrize(("factor", "verdict", "code"), [(1.1, "slower", 1), (1 / 1.1, "faster", 0)])
def test_a_change_in_one_case_is_confirmed_and_blames_no_other(factor, verdict, code):
    for seed in range(20):
        rows = Simulated(seed, lambda case, _: factor if case == CASES[0] else 1).rows()
        assert [row.verdict for row in rows] == [verdict] + ["unchanged"] * 35
        assert rows[0].pairs >= 3
        assert rows[0].ratio.low < factor < rows[0].ratio.high
        assert exit_code(rows) == code


def test_one_unlucky_process_is_no_regression():
    rows = Simulated(slowness=lambda case, pair: 1.4 if (case, pair) == (CASES[0], 1) else 1).rows()
    assert (rows[0].verdict, exit_code(rows)) == ("unchanged", 0)


def test_noise_is_never_a_pass():
    rows = Simulated(noise=0.8).rows()
    assert {(row.verdict, row.pairs) for row in rows} == {("too noisy", MAX_PAIRS)}
    assert exit_code(rows) == 3


@pytest.mark.parametrize(
    ("side", "change", "pairs", "verdict", "code"),
    [
        ("head", {"peak_bytes": 1060}, 9, "unchanged", 1),
        ("head", {"peak_bytes": 1060}, 1, "unchanged", 0),
        ("head", {"peak_bytes": 1040}, 9, "unchanged", 0),
        ("head", {"status": "absent"}, 9, "missing", 1),
        ("head", {"status": "unsupported"}, 9, "missing", 1),
        ("head", {"status": "mismatch"}, 9, "mismatch", 1),
        ("head", {"status": "oom"}, 9, "oom", 1),
        ("base", {"status": "absent"}, 9, "new", 0),
        ("base", {"status": "mismatch"}, 9, "new", 0),
        ("base", {"status": "timeout"}, 9, "too noisy", 3),
    ],
)
def test_faults_other_than_time(side, change, pairs, verdict, code):
    def edit(case, pair, number):
        if case == CASES[0] and number <= pairs:
            vars(getattr(pair, side)).update(change)

    rows = Simulated(edit=edit).rows()
    assert (rows[0].verdict, exit_code(rows)) == (verdict, code)


def test_comparing_nothing_is_no_pass():
    def edit(case, pair, number):
        pair.base.status = pair.head.status = "unsupported"

    assert exit_code(Simulated(edit=edit).rows()) == 3
