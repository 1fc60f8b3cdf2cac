"""One fresh process for each side, which take turns on one case after another."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import psutil

from lstmbench.errors import NotComparableError, UsageError
from lstmbench.experiments.settings import Timing
from lstmbench.results.comparison import Outcome, Pair, Sample
from lstmbench.results.statistics import log_median
from lstmbench.runtime.worker import Worker, WorkerError

STEPS = "lstmbench.gate.side:"
NAMES = ("base", "head")
PROTOCOL = 1
LAUNCH_TIMEOUT_S = 300
TURN_S = 0.002
MIN_TURNS = 16
# Two processes with the same code differ by about this much, however long they take turns.
PROCESS_BIAS = 0.017
# So more turns are no use once the error is well below that.
ENOUGH = 0.009


class Side(NamedTuple):
    environment: dict[str, str]
    request: dict[str, Any]  # for `side.prepare`


def sample(pair: Pair) -> Sample:
    value, error = _turn_ratio(pair)
    return Sample(value, math.hypot(error, PROCESS_BIAS))


def _turn_ratio(pair: Pair) -> tuple[float, float]:
    """Neighbouring turns share their noise, and a turn's quickest call has the least of its own."""
    base, head = ([min(turn) for turn in side.turns] for side in pair)
    before, after = ([h / b for h, b in zip(head, base[shift:], strict=False)] for shift in (0, 1))
    # The two lists share their turns, so only one of them counts towards the error.
    return log_median(before + after)[0], log_median(before)[1]


class Duel:
    """A worker that dies is replaced for the next case."""

    def __init__(self, sides: Sequence[Side], threads: int, timing: Timing) -> None:
        self._sides, self._threads, self._timing = sides, threads, timing
        self._workers: dict[int, Worker] = {}
        self._cases: list[list[str]] = [[], []]

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def cases(self) -> list[str]:
        """Those of either side."""
        self._launch()
        return list(dict.fromkeys(self._cases[0] + self._cases[1]))

    def measure(self, case: str, memory: bool) -> Pair:
        self._launch()
        pair = Pair(*(Outcome("ok" if case in known else "absent") for known in self._cases))
        self._ask(pair, "start", case)
        if pair.ok:
            self._take_turns(pair)
        if memory:
            for side, peak in self._ask(pair, "peak_bytes").items():
                pair[side].peak_bytes = peak
        # Last, so that it also catches what goes wrong only after many calls.
        for side, problem in self._ask(pair, "check", case).items():
            if problem:
                pair[side].status, pair[side].reason = "mismatch", problem
        self._ask(
            Pair(*(Outcome("absent" if self._workers[side].closed else "ok") for side in (0, 1))), "forget"
        )
        return pair

    def _launch(self) -> None:
        missing = [side for side in (0, 1) if side not in self._workers or self._workers[side].closed]
        for side in missing:
            self._workers[side] = Worker(self._threads, self._sides[side].environment)
            self._workers[side].send(STEPS + "protocol")
        try:
            for side in missing:
                if self._receive(side, LAUNCH_TIMEOUT_S) != PROTOCOL:
                    raise WorkerError("error", "its gate is of another version; choose a nearer base")
                self._workers[side].send(STEPS + "prepare", self._sides[side].request)
            for side in missing:
                self._cases[side] = self._receive(side, LAUNCH_TIMEOUT_S)
        except WorkerError as error:
            raise NotComparableError(f"the {NAMES[side]} does not start: {error.reason}") from None

    def _take_turns(self, pair: Pair) -> None:
        """In strict alternation, so that each turn finds the caches as the other side left them."""
        calls = [seconds for side in (0, 1) for seconds in self._turn(pair, side, 2)]
        rounds = max(1, round(TURN_S / min(calls, default=1)))
        deadline = time.monotonic() + 2 * self._timing.seconds
        with self._on_one_core():
            while pair.ok and len(pair.head.turns) < self._timing.turns:
                for side in (0, 1):
                    pair[side].turns.append(self._turn(pair, side, rounds))
                may_stop = pair.ok and len(pair.head.turns) >= MIN_TURNS
                if may_stop and (time.monotonic() > deadline or _turn_ratio(pair)[1] < ENOUGH):
                    break

    def _turn(self, pair: Pair, side: int, rounds: int) -> list[float]:
        return self._ask(pair, "turn", rounds, 0, sides=(side,)).get(side, [])

    @contextmanager
    def _on_one_core(self) -> Iterator[None]:
        """Cores differ in speed from moment to moment, and each process would keep to its own."""
        parent = psutil.Process()
        alone = self._threads == 1 and self._sides[0].request["device"] == "cpu" and psutil.LINUX
        if alone:
            self._pin([parent.cpu_num()])  # the scheduler has put us where there is room
        yield
        if alone:
            self._pin(parent.cpu_affinity())

    def _pin(self, cores: list[int]) -> None:
        for worker in self._workers.values():
            if not worker.closed:
                psutil.Process(worker.process.pid).cpu_affinity(cores)

    def _ask(self, pair: Pair, step: str, *arguments: Any, sides: Sequence[int] = (0, 1)) -> dict[int, Any]:
        """Runs a step on the sides that are still well, side by side, and gives the answers that came."""
        running, answers = [side for side in sides if pair[side].status == "ok"], {}
        for side in running:
            self._workers[side].send(STEPS + step, *arguments)
        for side in running:
            try:
                answers[side] = self._receive(side, self._timing.timeout_s)
            except WorkerError as error:
                pair[side].status, pair[side].reason = error.status, error.reason
        return answers

    def _receive(self, side: int, timeout: float) -> Any:
        try:
            return self._workers[side].receive(timeout)
        except UsageError as error:
            raise UsageError(f"in the {NAMES[side]}: {error}") from None
