"""`lstmbench train`."""

from pathlib import Path
from typing import Annotated

import typer

from lstmbench.cli.options import Device, Threads
from lstmbench.errors import UsageError
from lstmbench.tasks.settings import Convergence
from lstmbench.tasks.text import DEFAULT as DEFAULT_TEXT


def train(
    data: Annotated[str, typer.Option(help="A UTF-8 text file, or tinyshakespeare.")] = DEFAULT_TEXT,
    out: Annotated[Path | None, typer.Option(help="The run's folder. Default: under runs/.")] = None,
    backend: Annotated[str, typer.Option(help="The backend of both models.")] = Convergence.backend,
    plain_backend: Annotated[
        str | None, typer.Option(help="Another backend for the plain model, such as native.")
    ] = None,
    device: Device = "auto",
    steps: Annotated[int, typer.Option(min=1, help="Training steps for each model.")] = Convergence.steps,
    threads: Threads = None,
) -> None:
    """Train on a text with and without LayerNorm, and report which learns sooner."""
    from lstmbench.cli.experiment import conclude, run_experiment
    from lstmbench.cli.terminal import resumable
    from lstmbench.experiments.settings import Experiment
    from lstmbench.results.training import read_training

    try:
        convergence = Convergence(steps=steps, backend=backend, plain_backend=plain_backend)
    except ValueError as error:
        raise UsageError(str(error)) from None
    experiment = Experiment(name="train", convergence=convergence)
    with resumable():
        folder = run_experiment(experiment, out, device=device, threads=threads, data=data)
    records = read_training(folder, "convergence")
    if all(record.status == "unsupported" for record in records):
        raise UsageError(records[0].reason)
    conclude(folder)
