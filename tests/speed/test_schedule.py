from random import Random

from lstmbench.experiments.settings import Timing
from lstmbench.speed.schedule import Share, order, share


def test_a_slow_call_gets_few_rounds_and_a_fast_one_many():
    timing = Timing(seconds=0.2, turns=10)
    assert share(0.5, timing) == Share(turns=6, rounds=1, warm_ups=0)
    assert share(0.0005, timing) == Share(turns=10, rounds=40, warm_ups=6)


def test_turns_of_one_index_are_neighbours_in_changing_order():
    sequence = order([20, 20, 6], Random(0))
    assert sorted(sequence) == [
        (who, index) for who, turns in enumerate([20, 20, 6]) for index in range(turns)
    ]
    cycles = [[place for place, (_, index) in enumerate(sequence) if index == each] for each in range(20)]
    assert all(places[-1] - places[0] == len(places) - 1 for places in cycles)
    assert len({sequence[places[0]][0] for places in cycles}) > 1


def test_a_contestant_with_few_turns_has_them_throughout():
    sequence = order([40, 6], Random(0))
    places = [place for place, (who, _) in enumerate(sequence) if who == 1]
    assert places[0] < len(sequence) / 2 < places[-1]
