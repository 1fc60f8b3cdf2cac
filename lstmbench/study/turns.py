"""Runs groups of fits on this machine. Those of a group take turns, so they share its noise but no core."""

import random
import shutil
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

from lstmbench.data.interface import Data
from lstmbench.results.training import TrainingRecord
from lstmbench.runtime.disturbance import CpuWatch, GpuWatch
from lstmbench.runtime.worker import WorkerError
from lstmbench.study.team import Team
from lstmbench.tasks.arm import Arm

SESSION = "lstmbench.tasks.session"
IMPORT_TIMEOUT_S = 300

# Told of an arm, what it is doing, and how many steps it has done.
OnSteps = Callable[[Arm, str, int], None]


class Turns:
    """The nth arm of each group gets the same workers, which spares importing torch again."""

    def __init__(self, data: Data, device: str, threads: int) -> None:
        self.data, self.device, self.threads = data, device, threads
        self._teams: dict[int, Team] = {}

    def close(self) -> None:
        while self._teams:
            self._teams.popitem()[1].close()

    def train(
        self, groups: Sequence[Sequence[Arm]], files: Path | None, on_steps: OnSteps
    ) -> Generator[list[TrainingRecord], None, None]:
        """Each group's records, whatever happens to its fits. Each fit gets a folder under `files`."""
        self._files, self._on_steps = files, on_steps
        for arms in groups:
            in_company = len(arms) > 1 or bool(self._teams)
            records = self._run(arms)
            for index, record in enumerate(records):
                if record.status == "oom" and in_company:  # perhaps only for what the others held
                    self.close()
                    records[index] = self._run([arms[index]])[0]
            yield records

    def _run(self, arms: Sequence[Arm]) -> list[TrainingRecord]:
        self._live = dict(enumerate(arms))
        self._records: dict[int, TrainingRecord] = {}
        gpu = self._prepare()
        # A GPU's host has cores to spare for compiling. The price is that no start-up time can be kept.
        together = self.device == "cuda" and self._files is None
        for starting in [list(self._live)] if together else [[seat] for seat in self._live]:
            for seat in starting:
                self._send(seat, "start", self.data, arms[seat], self.device, self._fresh_folder(arms[seat]))
            for seat in starting:
                self._collect(seat, "starting")

        pids = [w.process.pid for team in self._teams.values() for w in team.workers if not w.closed]
        watch = GpuWatch(gpu, pids) if gpu else CpuWatch(pids)
        order = random.Random(arms[0].settings.seed)
        while self._live:
            for seat in order.sample(list(self._live), len(self._live)):
                self._send(seat, "take_turn")
                self._collect(seat, "training")
            watch.sample()

        timed = [record for record in self._records.values() if record.turns]
        disturbance = watch.note() if timed else ""
        for record in timed:
            record.disturbance, record.interleaved = disturbance, len(timed) > 1
            record.startup_s = None if together else record.startup_s
        return [self._records[seat] for seat in range(len(arms))]

    def _prepare(self) -> str:
        """Starts the workers that are missing, and gives the GPU's UUID if there is one."""
        for seat, arm in self._live.items():
            if seat not in self._teams or self._teams[seat].closed:
                self._teams[seat] = Team(arm.settings.devices, self.threads)
            self._send(seat, "prepare", self.device, arm.settings.devices)
        answers = [self._collect(seat, "loading", IMPORT_TIMEOUT_S) for seat in list(self._live)]
        return next(filter(None, answers), "")

    def _fresh_folder(self, arm: Arm) -> Path | None:
        if self._files is None:
            return None
        shutil.rmtree(self._files / arm.name, ignore_errors=True)  # of an attempt that was cut short
        return (self._files / arm.name).absolute()

    def _collect(self, seat: int, doing: str, timeout: float | None = None) -> Any:
        """The team's answer. A record, or a failure, ends the arm."""
        arm = self._live[seat]
        if doing != "training":
            self._on_steps(arm, doing, 0)
        try:
            answer = self._teams[seat].receive(
                timeout or arm.settings.timeout_s, lambda steps: self._on_steps(arm, doing, steps)
            )
        except WorkerError as error:
            answer = arm.record(self.data)
            answer.status, answer.reason = error.status, error.reason
        if not isinstance(answer, TrainingRecord):
            return answer
        self._records[seat] = answer
        self._on_steps(self._live.pop(seat), doing, arm.settings.steps)
        return None

    def _send(self, seat: int, function: str, *args: Any) -> None:
        self._teams[seat].send(f"{SESSION}:{function}", *args)
