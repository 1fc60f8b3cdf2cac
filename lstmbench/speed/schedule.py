"""Shares a group's time out in turns: many calls for a fast case, few for a slow one."""

import math
from random import Random
from typing import NamedTuple

from lstmbench.experiments.settings import Timing
from lstmbench.results.statistics import MIN_SAMPLES

MAX_ROUNDS = 50
MAX_STREAM_ROUNDS = 200  # enough for a 99th percentile
# The first calls after waking are slow, by a few milliseconds in all. That is lost in a long call.
WARM_UP_S = 0.003
LONG_CALL_S = 0.1


class Share(NamedTuple):
    turns: int
    rounds: int  # timed calls in each turn
    warm_ups: int  # untimed calls before them


def share(call_s: float, timing: Timing, most_rounds: int = MAX_ROUNDS) -> Share:
    calls = timing.seconds / call_s
    turns = min(timing.turns, max(MIN_SAMPLES, int(calls)))
    rounds = min(most_rounds, max(1, round(calls / turns)))
    return Share(turns, rounds, 0 if call_s > LONG_CALL_S else math.ceil(WARM_UP_S / call_s))


def order(turns: list[int], random: Random) -> list[tuple[int, int]]:
    """(contestant, the index of its turn), as they run.

    Turns of one index are neighbours, in random order. The indices are shuffled too, so that a
    contestant with few turns has them spread over the whole stretch.
    """
    indices = list(range(max(turns, default=0)))
    random.shuffle(indices)
    sequence = []
    for index in indices:
        cycle = [(contestant, index) for contestant, count in enumerate(turns) if index < count]
        random.shuffle(cycle)
        sequence += cycle
    return sequence
