"""Runs what a run's folder lacks of the short fits and of the study, and saves each group as it ends."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Protocol

from lstmbench.experiments.training import Convergence, Fit
from lstmbench.results.folder import RunFolder
from lstmbench.results.learning import best_rates
from lstmbench.results.training import Study, TrainingRecord, add_training, read_training, tabulate_training
from lstmbench.runtime import OnProgress
from lstmbench.study.plan import choose_backends, count_fits
from lstmbench.study.turns import OnSteps
from lstmbench.tasks.arm import Arm


class Site(Protocol):
    """Where fits run: this machine, or a cluster."""

    def train(
        self, groups: Sequence[Sequence[Arm]], files: Path | None, on_steps: OnSteps
    ) -> Generator[list[TrainingRecord], None, None]: ...

    def close(self) -> None: ...


def run_fits(
    folder: RunFolder,
    site: Site,
    settings: Fit,
    backends: Sequence[str],
    progress: OnProgress = lambda *_: None,
) -> list[TrainingRecord]:
    """A short fit on each backend, with and without LayerNorm."""
    groups = [[Arm(backend, layer_norm, settings) for backend in backends] for layer_norm in (True, False)]
    return _Stage(folder, "fit", site, 2 * len(backends) * settings.steps, progress).run(groups)


def run_convergence(
    folder: RunFolder, site: Site, settings: Convergence, progress: OnProgress = lambda *_: None
) -> list[TrainingRecord]:
    """Both models at every rate, and then each at its best rate on the seeds that are reported."""
    backends = choose_backends(settings, read_training(folder, "fit"), folder.info["machine"]["device"])

    def pair(rates: dict[bool, float], seed: int, tuning: bool) -> list[Arm]:
        return [
            Arm(backend, norm, replace(settings, learning_rate=rates[norm], seed=seed), tuning)
            for norm, backend in backends.items()
        ]

    stage = _Stage(folder, "convergence", site, count_fits(settings) * settings.steps, progress)
    trials = product(settings.grid, settings.tuned)
    records = stage.run([pair(dict.fromkeys(backends, rate), seed, True) for rate, seed in trials])
    rates = dict.fromkeys(backends, settings.grid[0]) | best_rates([r for r in records if r.tuning])
    return stage.run([pair(rates, seed, False) for seed in settings.reported])


class _Stage:
    def __init__(self, folder: RunFolder, study: Study, site: Site, steps: int, progress: OnProgress) -> None:
        self.folder, self.study, self.site, self.total, self.progress = folder, study, site, steps, progress
        self.saved = read_training(folder, study)
        self.resumed_at = sum(record.settings["steps"] for record in self.saved)
        self.steps: dict[Arm, int] = {}

    def run(self, groups: list[list[Arm]]) -> list[TrainingRecord]:
        missing = [[arm for arm in group if not any(map(arm.made, self.saved))] for group in groups]
        files = self.folder.path / "trials" if self.study == "convergence" else None
        with closing(self.site.train(list(filter(None, missing)), files, self._on_steps)) as finished:
            for records in finished:
                # Saved together, so that a resumed run never pairs turns that were not neighbours.
                add_training(self.folder, self.study, *records)
        tabulate_training(self.folder, self.study)  # a kill may have left the table behind the records
        return read_training(self.folder, self.study)

    def _on_steps(self, arm: Arm, doing: str, steps: int) -> None:
        self.steps[arm] = steps
        self.progress(f"{doing} {arm}", self.resumed_at + sum(self.steps.values()), self.total)
