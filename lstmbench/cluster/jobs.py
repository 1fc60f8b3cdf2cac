"""The two kinds of job, a group of speed cases and a group of fits, and how their results join the run."""

import shutil
import tempfile
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from lstmbench.cluster.slurm import Slurm
from lstmbench.data.interface import Data
from lstmbench.experiments.settings import Experiment
from lstmbench.results.machines import stranger
from lstmbench.results.records import Case, SpeedRecord
from lstmbench.results.training import TrainingRecord
from lstmbench.runtime.machine import describe
from lstmbench.speed.bench import Bench
from lstmbench.study.turns import OnSteps, Turns
from lstmbench.tasks.arm import Arm

Machine = dict[str, Any]


class Cluster:
    """The first job describes a node, which becomes the run's machine. The login node's does not matter."""

    def __init__(
        self, slurm: Slurm, scratch: Path, data: Data | None, device: str, threads: int | None
    ) -> None:
        self._slurm, self._scratch, self._data, self._threads = slurm, scratch, data, threads
        ((_, self.description),) = slurm.map(describe, [(device, threads)])
        self.machine: Machine = self.description["machine"]

    def measure(
        self, experiment: Experiment, groups: Sequence[Sequence[Case]]
    ) -> Generator[list[SpeedRecord], None, None]:
        calls = [(self.machine["device"], self._threads, experiment, cases) for cases in groups]
        with closing(self._slurm.map(_measure, calls)) as finished:
            for _, (machine, records) in finished:
                yield self._label(records, machine)

    def train(
        self, groups: Sequence[Sequence[Arm]], files: Path | None, on_steps: OnSteps
    ) -> Generator[list[TrainingRecord], None, None]:
        where = (self.machine["device"], self._threads)
        calls = [(*where, self._data, arms, files and self._scratch) for arms in groups]
        with closing(self._slurm.map(_train, calls)) as finished:
            for index, (machine, records, theirs) in finished:
                if files:
                    shutil.copytree(theirs, files, dirs_exist_ok=True)
                for arm in groups[index]:
                    on_steps(arm, "finished", arm.settings.steps)
                yield self._label(records, machine)

    def close(self) -> None:
        """`Slurm.map` cancels what it leaves unfinished."""

    def _label[Record: (SpeedRecord, TrainingRecord)](
        self, records: list[Record], machine: Machine
    ) -> list[Record]:
        for record in records:
            record.machine = stranger(machine, self.machine)
        return records


def _measure(
    device: str, threads: int | None, experiment: Experiment, cases: Sequence[Case]
) -> tuple[Machine, list[SpeedRecord]]:
    machine = describe(device, threads)["machine"]
    with closing(Bench(experiment, device, machine["threads"])) as bench:
        return machine, bench.measure(cases)


def _train(
    device: str, threads: int | None, data: Data, arms: Sequence[Arm], scratch: Path | None
) -> tuple[Machine, list[TrainingRecord], Path | None]:
    """It writes beside the run, so that a job which outlives its parent cannot touch the run's folder."""
    machine = describe(device, threads)["machine"]
    files = Path(tempfile.mkdtemp(dir=scratch)) if scratch else None
    with closing(Turns(data, device, machine["threads"])) as turns:
        (records,) = turns.train([arms], files, lambda *_: None)
    return machine, records, files
