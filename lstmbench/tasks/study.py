"""Runs the fits of a study in worker processes, and saves their records. It imports no torch.

Fits that are compared take turns on the machine, so that a ratio of their seconds holds when it is noisy.
"""

import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from lstmbench.results.folder import RunFolder
from lstmbench.results.training import Study, TrainingRecord, add_training, read_training
from lstmbench.runtime import OnProgress
from lstmbench.runtime.disturbance import CpuWatch, GpuWatch
from lstmbench.runtime.worker import Worker, WorkerError
from lstmbench.tasks.corpus import Corpus
from lstmbench.tasks.settings import Convergence, Fit, Training

SESSION = "lstmbench.tasks.session"
IMPORT_TIMEOUT_S = 300


def run_fits(
    folder: RunFolder,
    corpus: Corpus,
    settings: Fit,
    backends: Sequence[str],
    on_progress: OnProgress = lambda *_: None,
) -> list[TrainingRecord]:
    """A short fit on each backend, with and without LayerNorm. Fits that have a record are skipped."""
    groups = [[_Arm(backend, layer_norm, backend) for backend in backends] for layer_norm in (True, False)]
    return _Runner(folder, "fit", corpus, settings, on_progress).run(groups)


def run_convergence(
    folder: RunFolder, corpus: Corpus, settings: Convergence, on_progress: OnProgress = lambda *_: None
) -> list[TrainingRecord]:
    """The learning curves of the plain model and the LayerNorm one, unless they have a record."""
    plain = settings.plain_backend or settings.backend
    arms = [_Arm(plain, False, "plain"), _Arm(settings.backend, True, "LayerNorm")]
    return _Runner(folder, "convergence", corpus, settings, on_progress).run([arms])


@dataclass(frozen=True)
class _Arm:
    backend: str
    layer_norm: bool
    # Arms of different groups may share a worker, which spares importing torch again.
    worker: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"{'LayerNorm' if self.layer_norm else 'plain'} on {self.backend}"


class _Runner:
    def __init__(
        self, folder: RunFolder, study: Study, corpus: Corpus, settings: Training, on_progress: OnProgress
    ) -> None:
        self.folder, self.study, self.corpus, self.settings = folder, study, corpus, settings
        self.on_progress = on_progress
        self.device, self.threads = (folder.info["machine"][key] for key in ("device", "threads"))
        self.workers: dict[str, Worker] = {}
        self.steps: dict[_Arm, int] = {}
        self.crowded_out: list[_Arm] = []
        self.live: list[_Arm] = []
        self.finished: dict[_Arm, TrainingRecord] = {}

    def run(self, groups: list[list[_Arm]]) -> list[TrainingRecord]:
        saved = {_Arm(each.backend, each.layer_norm) for each in read_training(self.folder, self.study)}
        self.steps = {arm: self.settings.steps * (arm in saved) for group in groups for arm in group}
        try:
            for group in groups:
                self._run_group([arm for arm in group if arm not in saved])
            for arm in self.crowded_out:
                self._close_workers()
                self._run_group([arm])
        finally:
            self._close_workers()
        return read_training(self.folder, self.study)

    def _run_group(self, arms: list[_Arm]) -> None:
        """Gives each arm a record, unless it runs out of memory in company: then it joins `crowded_out`."""
        self.live, self.finished = list(arms), {}
        self.in_company = len(arms) > 1 or any(not worker.closed for worker in self.workers.values())
        gpu = self._prepare()
        # A GPU's host has cores to spare for compiling. The price is that no start-up time can be kept.
        together = self.device == "cuda" and self.study == "fit"
        for starting in [list(self.live)] if together else [[arm] for arm in self.live]:
            for arm in starting:
                self._send(arm, "start", self.corpus, self.settings, arm.backend, arm.layer_norm, self.device)
            for arm in starting:
                self._collect(arm, "compiling")

        pids = [worker.process.pid for worker in self.workers.values() if not worker.closed]
        watch = GpuWatch(gpu, pids) if gpu else CpuWatch(pids)
        order = random.Random(self.settings.seed)
        while self.live:
            for arm in order.sample(self.live, len(self.live)):
                self._send(arm, "take_turn")
                self._collect(arm, "training")
            watch.sample()

        if records := [self.finished[arm] for arm in arms if arm in self.finished]:
            disturbance = watch.note()
            for record in records:
                record.disturbance, record.interleaved = disturbance, len(records) > 1
                record.startup_s = None if together else record.startup_s
            # Saved together, so that a resumed run never pairs turns that were not neighbours.
            add_training(self.folder, self.study, *records)

    def _prepare(self) -> str:
        """Starts the workers that are missing, and gives the GPU's UUID if there is one."""
        for arm in self.live:
            if arm.worker not in self.workers or self.workers[arm.worker].closed:
                self.workers[arm.worker] = Worker(self.threads)
            self._send(arm, "prepare", self.device)
        answers = [self._collect(arm, "loading", IMPORT_TIMEOUT_S) for arm in list(self.live)]
        return next(filter(None, answers), "")

    def _collect(self, arm: _Arm, doing: str, timeout: float | None = None) -> Any:
        """The worker's answer. A record, or a failure, ends the arm."""
        report = partial(self._report, arm, f"{doing} {arm}")
        report(self.steps[arm])
        try:
            answer = self.workers[arm.worker].receive(timeout or self.settings.timeout_s, report)
        except WorkerError as error:
            about = (arm.backend, arm.layer_norm, asdict(self.settings), self.corpus.describe())
            answer = TrainingRecord(*about, error.status, error.reason)
        if not isinstance(answer, TrainingRecord):
            return answer
        self.live.remove(arm)
        report(self.settings.steps)
        if answer.status == "ok":
            self.finished[arm] = answer
        elif answer.status == "oom" and self.in_company:
            self.crowded_out.append(arm)
        else:
            add_training(self.folder, self.study, answer)
        return None

    def _send(self, arm: _Arm, function: str, *args: Any) -> None:
        self.workers[arm.worker].send(f"{SESSION}:{function}", *args)

    def _report(self, arm: _Arm, doing: str, steps: int) -> None:
        self.steps[arm] = steps
        self.on_progress(doing, sum(self.steps.values()), len(self.steps) * self.settings.steps)

    def _close_workers(self) -> None:
        while self.workers:
            self.workers.popitem()[1].close()
