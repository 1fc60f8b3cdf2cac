"""Runs a whole experiment into a folder: speed cases, short fits, learning curves."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn

import typer

from lstmbench.cli.terminal import duration, progress, say
from lstmbench.cluster.jobs import Cluster
from lstmbench.cluster.slurm import Slurm
from lstmbench.data.corpus import load_corpus
from lstmbench.data.interface import Data
from lstmbench.errors import UsageError
from lstmbench.experiments.settings import Experiment
from lstmbench.experiments.training import Convergence
from lstmbench.report import write_report
from lstmbench.results.folder import RunFolder, default_path
from lstmbench.results.records import FAILURES
from lstmbench.results.training import read_training
from lstmbench.runtime.machine import describe, summary
from lstmbench.speed.run import run_speed
from lstmbench.study import plan
from lstmbench.study.run import Site, run_convergence, run_fits
from lstmbench.study.turns import Turns


def run_experiment(
    experiment: Experiment,
    out: Path | None = None,
    *,
    device: str = "auto",
    threads: int | None = None,
    data: Data | str | None = None,
    sbatch: Sequence[str] | None = None,
    **only: Sequence[Any],
) -> RunFolder:
    """Begins or resumes a run, on a cluster if `sbatch` lists options for it. The report is not written.

    `data` may name a text. `only` narrows the run, as in `Experiment.resolve`.
    """
    trainings = [settings for settings in (experiment.fit, experiment.convergence) if settings]
    if data is None or isinstance(data, str):
        data = load_corpus(data, *trainings) if trainings else None
    if experiment.convergence and experiment.convergence.tensorboard:
        check_tensorboard()
    with ExitStack() as stack:
        cluster = None if sbatch is None else _open_cluster(stack, sbatch, out, data, device, threads)
        description = cluster.description if cluster else describe(device, threads)
        machine = description["machine"]
        experiment = experiment.resolve(machine["device"], **only)
        settings = experiment.to_json() | {"data": data and data.describe()}
        path = out or default_path(experiment.name, settings, description)
        if cluster and (path / "run.json").exists():  # this time the first job may have met another node
            cluster.machine = description["machine"] = _resumed_machine(RunFolder(path), machine)
        folder = stack.enter_context(RunFolder.start(path, settings, description))
        say(("No GPU was found. " if device == "auto" and not machine["gpu"] else "") + summary(machine))
        say(f"Saving results in {path}")
        if experiment.sweep:
            with progress("speed") as on_progress:
                run_speed(experiment, folder, on_progress, elsewhere=cluster.measure if cluster else None)
        if data:
            _train(experiment, folder, cluster or Turns(data, machine["device"], machine["threads"]))
    return folder


def check_tensorboard() -> None:
    if not find_spec("tensorboard"):
        raise UsageError("logging to TensorBoard needs it installed; pip install tensorboard")


def _open_cluster(
    stack: ExitStack,
    sbatch: Sequence[str],
    out: Path | None,
    data: Data | None,
    device: str,
    threads: int | None,
) -> Cluster:
    # Beside the run, where the nodes can see it. The jobs' logs name users and paths, so not inside it.
    (beside := out.absolute().parent if out else Path("runs").absolute()).mkdir(parents=True, exist_ok=True)
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory("", ".lstmbench-slurm-", beside, True)))
    slurm = Slurm(sbatch, scratch)
    say("Waiting for Slurm to describe a node")
    return Cluster(slurm, scratch, data, device, threads)


def _resumed_machine(folder: RunFolder, found: dict[str, Any]) -> dict[str, Any]:
    return folder.info["machine"] if folder.info["machine"]["device"] == found["device"] else found


def _train(experiment: Experiment, folder: RunFolder, site: Site) -> None:
    with closing(site):
        if experiment.fit:
            with progress("short fits") as on_progress:
                run_fits(folder, site, experiment.fit, experiment.fit_backends, on_progress)
            site.close()  # its workers hold memory, and were set up for other settings
        if experiment.convergence:
            if not experiment.sweep:  # otherwise the rest of the run is worth its report
                plan.check_backends(experiment.convergence, read_training(folder, "fit"))
            say(_announcement(experiment.convergence, folder))
            with progress("learning curves") as on_progress:
                run_convergence(folder, site, experiment.convergence, on_progress)


def _announcement(settings: Convergence, folder: RunFolder) -> str:
    left = plan.count_fits(settings) - len(read_training(folder, "convergence"))
    each = plan.estimate_seconds(settings, read_training(folder, "fit"), folder.info["machine"]["device"])
    length = f": about {duration(left * each)} on one machine" if each and left else ""
    return f"The study has {left} fits of {settings.steps:,} steps to run{length}"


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
