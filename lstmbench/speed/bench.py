"""Measures one group of cases at a time, on long-lived workers that take turns."""

import math
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

from lstmbench.experiments.settings import Experiment
from lstmbench.results.records import Case, SpeedRecord
from lstmbench.runtime import caches
from lstmbench.runtime.disturbance import CpuWatch, GpuWatch
from lstmbench.runtime.headroom import headroom
from lstmbench.runtime.machine import allocated_cores
from lstmbench.runtime.worker import Worker, WorkerError
from lstmbench.speed import schedule

STEPS = "lstmbench.speed.contestant:"
# With full caches Inductor has no use for its pool of processes, whose start would disturb the timing.
NO_COMPILER_POOL = {"TORCHINDUCTOR_COMPILE_THREADS": "1"}
LAUNCH_TIMEOUT_S = 300
CEILING_SAMPLES = 4
_NO_REFERENCE = "the float64 reference failed: "

# A backend, with or without LayerNorm, has a worker of its own: a crash costs one row, and TorchScript,
# which optimises only the branches that it has seen, does its best for each.
Seat = tuple[str, bool]
_REFEREE: Seat = ("", False)


class Bench:
    """`plugins` are modules that each worker imports first, and that may add backends.

    With `compile_together`, the backends that have a compiler start up side by side.
    """

    def __init__(
        self,
        experiment: Experiment,
        device: str,
        threads: int,
        plugins: Sequence[str] = (),
        compile_together: bool = False,
    ) -> None:
        self.experiment, self.device, self.threads, self.plugins = experiment, device, threads, tuple(plugins)
        self._compile_together = compile_together
        self._workers: dict[Seat, Worker] = {}
        self._used: set[Worker] = set()
        self._random = Random(experiment.seed)
        self._gpu, self._threads_now = "", threads

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def measure(self, cases: Sequence[Case]) -> list[SpeedRecord]:
        """A record for each case of one group, whatever happens to it."""
        threads, cores = cases[0].threads or self.threads, allocated_cores(logical=True)
        if cases[0].threads > cores:
            return [SpeedRecord(case, "unsupported", f"this run has {cores} cores") for case in cases]
        needed, total = 8 * cases[0].least_values / 2**30, headroom().total / 2**30
        if self.device == "cpu" and needed > total:  # a GPU's allocator refuses at once by itself
            reason = f"the float64 reference needs over {needed:,.1f} GiB, and the machine has {total:,.1f}"
            return [SpeedRecord(case, "oom", reason) for case in cases]
        if threads != self._threads_now:  # the libraries read their thread counts as they load
            self.close()
            self._threads_now = threads
        records = self._measure(cases)
        hopeless: set[bool] = set()  # by LayerNorm: even alone, the reference did not fit
        for index, record in enumerate(records):
            # Perhaps only for the memory that the other workers held.
            if record.status == "oom" and record.case.layer_norm not in hopeless:
                self.close()
                records[index] = replace(self._measure([record.case])[0], interleaved=False)
                if records[index].reason.startswith(_NO_REFERENCE):
                    hopeless.add(record.case.layer_norm)
        return records

    def _measure(self, cases: Sequence[Case]) -> list[SpeedRecord]:
        records = [SpeedRecord(case, startup_alone=not self._in_company(case, "start")) for case in cases]
        with tempfile.TemporaryDirectory(prefix="lstmbench-") as scratch:
            paths = {case.layer_norm: Path(scratch, f"{case.layer_norm}.pt") for case in cases}
            self._launch(records)
            warm_ups = self._start(records, paths)
            self._check(records, paths, "")
            self._take_turns(records, warm_ups)
            for record, peak in self._ask(records, "peak_bytes"):
                record.peak_bytes = peak
            self._check(records, paths, "after timing, ")
        for record in records:
            if record.time:
                calls = warm_ups[record.case]
                record.startup_s = max(0.0, sum(calls) - len(calls) * record.time.value)
            else:
                record.turns, record.peak_bytes = [], None
        self._forget(records)
        return records

    def _launch(self, records: list[SpeedRecord]) -> None:
        """Starts the missing workers side by side, and waits, so that none starts during a measurement."""
        seats = [_REFEREE, *(_seat(record.case) for record in records)]
        missing = [seat for seat in seats if seat not in self._workers or self._workers[seat].closed]
        for seat in missing:
            self._workers[seat] = Worker(
                self._threads_now, NO_COMPILER_POOL if self.experiment.precompile else {}
            )
            self._workers[seat].send(STEPS + "prepare", self.device, self.plugins, self.experiment.files())
        for seat in missing:
            try:
                self._gpu = self._workers[seat].receive(LAUNCH_TIMEOUT_S)
            except WorkerError as error:
                _fail([r for r in records if seat in (_REFEREE, _seat(r.case))], error)

    def _start(self, records: list[SpeedRecord], paths: dict[bool, Path]) -> dict[Case, list[float]]:
        """Has the references written and the cases warmed up. Gives the seconds of the warm-up calls."""
        if not _running(records):
            return {}
        where, referee = (self.device, self.experiment.seed), self._workers[_REFEREE]
        wanted = {replace(records[0].case, layer_norm=norm): path for norm, path in paths.items()}
        referee.send(STEPS + "write_references", wanted, *where)
        if not self.experiment.precompile:
            self._await_references(records)
        warm_ups = {}
        for record, (seconds, facts) in self._ask(records, "start", lambda case: (case, *where)):
            warm_ups[record.case] = seconds
            vars(record).update(facts, startup_fresh=self._worker(record) not in self._used)
            self._used.add(self._worker(record))
        if self.experiment.precompile:
            self._await_references(records)
        return warm_ups

    def _await_references(self, records: list[SpeedRecord]) -> None:
        try:
            self._workers[_REFEREE].receive(self.experiment.timing.timeout_s)
        except WorkerError as error:
            _fail(records, error, "" if error.status == "unsupported" else _NO_REFERENCE)

    def _check(self, records: list[SpeedRecord], paths: dict[bool, Path], when: str) -> None:
        answers = self._ask(records, "check", lambda case: (paths[case.layer_norm],))
        for record, (error, tolerance, problem) in answers:
            record.error, record.tolerance = error if math.isfinite(error) else None, tolerance
            if problem:
                record.status, record.reason = "mismatch", when + problem

    def _take_turns(self, records: list[SpeedRecord], warm_ups: dict[Case, list[float]]) -> None:
        running = _running(records)
        shares = [self._share(record, min(warm_ups[record.case])) for record in running]
        for record, share in zip(running, shares, strict=True):
            record.turns = [[] for _ in range(share.turns)]
        pids = [worker.process.pid for worker in self._workers.values() if not worker.closed]
        watch = GpuWatch(self._gpu, pids) if self.device == "cuda" else CpuWatch(pids)
        order, ceilings = schedule.order([share.turns for share in shares], self._random), []
        for position, (contestant, index) in enumerate(order):
            record, share = running[contestant], shares[contestant]
            # A CPU's ceiling drifts. A GPU's does not, and its burst would lower the next turn's clocks.
            if self.device == "cpu" and position % math.ceil(len(order) / CEILING_SAMPLES) == 0:
                ceilings.append(self._ceiling(record.case))
            if record.status == "ok":
                record.turns[index] = self._turn(record, share.rounds, share.warm_ups)
                if index % 3 == 0:
                    watch.sample()
        note = watch.note()
        ceilings += [self._ceiling(record.case) for record in running[:1]]
        for record in _running(records):
            record.disturbance, record.ceiling_gflops = note, max(filter(None, ceilings), default=None)

    def _ceiling(self, case: Case) -> float | None:
        referee = self._workers[_REFEREE]
        with suppress(WorkerError):  # the cases can do without it
            if not referee.closed:
                timeout = self.experiment.timing.timeout_s
                return referee.call(STEPS + "measure_ceiling", self.device, case.dtype, timeout=timeout)
        return None

    def _share(self, record: SpeedRecord, call_s: float) -> schedule.Share:
        if call_s < schedule.LONG_CALL_S:  # a short call may still have been cold, or in company
            call_s = min([call_s, *self._turn(record, rounds=2, warm_ups=0)])
        most = schedule.MAX_STREAM_ROUNDS if record.case.mode == "stream" else schedule.MAX_ROUNDS
        return schedule.share(call_s, self.experiment.timing, most)

    def _turn(self, record: SpeedRecord, rounds: int, warm_ups: int) -> list[float]:
        self._worker(record).send(STEPS + "turn", rounds, warm_ups)
        return self._receive(record) or []

    def _forget(self, records: list[SpeedRecord]) -> None:
        workers = [self._worker(record) for record in records if not self._worker(record).closed]
        for worker in workers:
            worker.send(STEPS + "forget")
        for worker in workers:
            try:
                worker.receive(self.experiment.timing.timeout_s)
            except WorkerError:
                worker.close()  # its record is complete, and the next group starts another

    def _ask(
        self,
        records: list[SpeedRecord],
        step: str,
        arguments: Callable[[Case], tuple[Any, ...]] = lambda _: (),
    ) -> list[tuple[SpeedRecord, Any]]:
        """Runs an untimed step for every case that is still running, and gives the answers that came."""
        running, answers = _running(records), []
        together = [record for record in running if self._in_company(record.case, step)]
        for batch in [*([record] for record in running if record not in together), together]:
            for record in batch:
                self._worker(record).send(STEPS + step, *arguments(record.case))
            answers += [(record, self._receive(record)) for record in batch]
        return [(record, answer) for record, answer in answers if record.status == "ok"]

    def _in_company(self, case: Case, step: str) -> bool:
        compiles = step == "start" and case.backend in caches.VARIABLES
        return bool(self.experiment.precompile) or (self._compile_together and compiles)

    def _receive(self, record: SpeedRecord) -> Any:
        try:
            return self._worker(record).receive(self.experiment.timing.timeout_s)
        except WorkerError as error:
            _fail([record], error)
            return None

    def _worker(self, record: SpeedRecord) -> Worker:
        return self._workers[_seat(record.case)]


def _seat(case: Case) -> Seat:
    return case.backend, case.layer_norm


def _running(records: list[SpeedRecord]) -> list[SpeedRecord]:
    return [record for record in records if record.status == "ok"]


def _fail(records: list[SpeedRecord], error: WorkerError, prefix: str = "") -> None:
    for record in _running(records):
        record.status, record.reason = error.status, prefix + error.reason
