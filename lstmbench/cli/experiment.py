"""Runs a whole experiment into a folder: speed cases, short fits, learning curves."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import typer

from lstmbench.cli.terminal import progress, say
from lstmbench.experiments.settings import Experiment
from lstmbench.report import write_report
from lstmbench.results.folder import RunFolder, default_path
from lstmbench.results.records import FAILURES
from lstmbench.results.training import read_training
from lstmbench.runtime.machine import describe, summary
from lstmbench.speed.run import run_speed
from lstmbench.tasks import study
from lstmbench.tasks.corpus import load_corpus
from lstmbench.tasks.text import DEFAULT as DEFAULT_TEXT


def run_experiment(
    experiment: Experiment,
    out: Path | None = None,
    *,
    device: str = "auto",
    threads: int | None = None,
    data: str = DEFAULT_TEXT,
    **only: Sequence[Any],
) -> RunFolder:
    """Begins or resumes a run. `only` narrows it, as in `Experiment.resolve`. The report is not written."""
    trainings = [settings for settings in (experiment.fit, experiment.convergence) if settings]
    corpus = load_corpus(data, *trainings) if trainings else None
    description = describe(device, threads)
    machine = description["machine"]
    experiment = experiment.resolve(machine["device"], **only)
    settings = experiment.to_json() | {"text": corpus and corpus.describe()}
    path = out or default_path(experiment.name, settings, description)
    with RunFolder.start(path, settings, description) as folder:
        say(("No GPU was found. " if device == "auto" and not machine["gpu"] else "") + summary(machine))
        say(f"Saving results in {path}")
        if experiment.sweep:
            with progress("speed") as on_progress:
                run_speed(experiment, folder, on_progress)
        if corpus and experiment.fit:
            with progress("short fits") as on_progress:
                study.run_fits(folder, corpus, experiment.fit, experiment.fit_backends, on_progress)
        if corpus and experiment.convergence:
            with progress("learning curves") as on_progress:
                study.run_convergence(folder, corpus, experiment.convergence, on_progress)
    return folder


def failures(folder: RunFolder) -> list[str]:
    """A line for each case or fit that was wrong, hung or crashed."""
    named: list[tuple[str, str, str]] = [(str(r.case), r.status, r.reason) for r in folder.speed()]
    fits = read_training(folder, "fit") + read_training(folder, "convergence")
    named += [
        (f"{r.backend} {'LayerNorm' if r.layer_norm else 'plain'} fit", r.status, r.reason) for r in fits
    ]
    return [f"{status}: {name}: {reason}" for name, status, reason in named if status in FAILURES]


def conclude(folder: RunFolder) -> NoReturn:
    """Writes the report, shows its verdict and its path, and exits with 1 if anything failed."""
    print("", *write_report(folder), f"\nReport: {folder.path / 'report.html'}", sep="\n", flush=True)
    for line in (failed := failures(folder)):
        say(line)
    raise typer.Exit(1 if failed else 0)
