"""Runs what `make bench` runs, and shows where the time went.

python benchmarks/bench_time.py [the flags of `lstmbench run`]
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from lstmbench.cli import experiment, main
from lstmbench.speed.bench import Bench
from lstmbench.study.turns import Turns

STEPS = {"start": "compiling and warm-up calls", "check": "checking parity", "peak_bytes": "measuring memory"}
DOING = {"loading": "starting workers", "starting": "compiling and warm-up steps", "training": "training"}

spent: defaultdict[str, float] = defaultdict(float)


def charge(owner: Any, name: str, account: Callable[..., str]) -> None:
    """The parent waits for its workers, so its own clock tells. None of the charged calls makes another."""
    function = getattr(owner, name)

    def timed(*args: Any) -> Any:
        began = time.monotonic()
        try:
            return function(*args)
        finally:
            spent[account(*args)] += time.monotonic() - began

    setattr(owner, name, timed)


if __name__ == "__main__":
    charge(experiment, "describe", lambda *_: "describing the machine")
    charge(experiment, "write_report", lambda *_: "the report")
    charge(Bench, "_launch", lambda *_: "starting workers")
    charge(Bench, "_await_references", lambda *_: "the float64 references")
    charge(Bench, "_ask", lambda _, records, step, *rest: STEPS[step])
    charge(Bench, "_take_turns", lambda *_: "measuring time")
    charge(Bench, "_forget", lambda *_: "clearing up between cases")
    charge(Turns, "_collect", lambda _, seat, doing, *rest: DOING[doing])
    sys.argv[1:1], began = ["run"], time.monotonic()
    try:
        main()
    finally:
        total = time.monotonic() - began
        spent["the rest"] = total - sum(spent.values())
        for account, seconds in sorted(spent.items(), key=lambda item: -item[1]):
            print(f"{seconds:6.1f} s {seconds / total:4.0%}  {account}")
