"""Runs the fits of a study in worker processes, and saves their records. It imports no torch.

Fits that are compared take turns on the machine, so that a ratio of their seconds holds when it is noisy.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from lstmbench.results.folder import RunFolder
from lstmbench.results.training import Study, TrainingRecord, add_training, read_training
from lstmbench.runtime.worker import Worker, WorkerError
from lstmbench.tasks.corpus import Corpus
from lstmbench.tasks.settings import Convergence, Fit, Training

SESSION = "lstmbench.tasks.session"
IMPORT_TIMEOUT_S = 300

# Called with what is happening, the steps done, and the steps in the whole study.
OnProgress = Callable[[str, int, int], None]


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
    arms = [_Arm(settings.backend, layer_norm, f"{layer_norm}") for layer_norm in (False, True)]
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

    def run(self, groups: list[list[_Arm]]) -> list[TrainingRecord]:
        saved = set(map(_arm_of, read_training(self.folder, self.study)))
        self.steps = {arm: self.settings.steps * (arm in saved) for group in groups for arm in group}
        try:
            for group in groups:
                for arm in self._take_turns([arm for arm in group if arm not in saved]):
                    self._close_workers()
                    self._take_turns([arm], interleaved=False)
        finally:
            self._close_workers()
        return read_training(self.folder, self.study)

    def _take_turns(self, arms: list[_Arm], interleaved: bool = True) -> list[_Arm]:
        """Saves a record for each arm, but for those it returns: they ran out of memory in company."""
        live, crowded_out, finished = list(arms), [], []

        def collect(arm: _Arm, doing: str, timeout: float = self.settings.timeout_s) -> None:
            report = partial(self._report, arm, f"{doing} {arm}")
            report(self.steps[arm])
            try:
                record = self.workers[arm.worker].receive(timeout, report)
            except WorkerError as error:
                if error.status == "oom" and len(arms) > 1:
                    crowded_out.append(arm)
                    live.remove(arm)
                    return
                about = (arm.backend, arm.layer_norm, asdict(self.settings), self.corpus.describe())
                record = TrainingRecord(*about, error.status, error.reason)
            if record:
                live.remove(arm)
                report(self.settings.steps)
                if record.status == "ok":
                    finished.append(record)
                else:
                    add_training(self.folder, self.study, record)

        for arm in arms:
            if arm.worker not in self.workers or self.workers[arm.worker].closed:
                self.workers[arm.worker] = Worker(self.threads)
            self._send(arm, "prepare", self.device)
        for arm in arms:
            collect(arm, "loading", IMPORT_TIMEOUT_S)

        # A GPU's host has cores to spare for compiling. The price is that no start-up time can be kept.
        together = self.device == "cuda" and self.study == "fit"
        for starting in [list(live)] if together else [[arm] for arm in live]:
            for arm in starting:
                self._send(arm, "start", self.corpus, self.settings, arm.backend, arm.layer_norm, self.device)
            for arm in starting:
                collect(arm, "compiling")

        order = random.Random(self.settings.seed)
        while live:
            for arm in order.sample(live, len(live)):
                self._send(arm, "take_turn")
                collect(arm, "training")

        for record in finished:
            record.interleaved = interleaved
            record.startup_s = None if together else record.startup_s
        if finished:  # saved together, so that a resumed run never pairs turns that were not neighbours
            add_training(self.folder, self.study, *sorted(finished, key=lambda r: arms.index(_arm_of(r))))
        return crowded_out

    def _send(self, arm: _Arm, function: str, *args: Any) -> None:
        self.workers[arm.worker].send(f"{SESSION}:{function}", *args)

    def _report(self, arm: _Arm, doing: str, steps: int) -> None:
        self.steps[arm] = steps
        self.on_progress(doing, sum(self.steps.values()), len(self.steps) * self.settings.steps)

    def _close_workers(self) -> None:
        while self.workers:
            self.workers.popitem()[1].close()


def _arm_of(record: TrainingRecord) -> _Arm:
    return _Arm(record.backend, record.layer_norm)
