"""`lstmbench run`."""

from pathlib import Path
from typing import Annotated

import typer

from lstmbench.cli.options import Backends, Device, Dtypes, Modes, OnSlurm, Sbatch, Shapes, Threads, cluster


def run(
    experiment: Annotated[
        str, typer.Argument(help="A shipped name, such as smoke, quick or full, or a TOML file.")
    ] = "quick",
    out: Annotated[
        Path | None, typer.Option(help="The run's folder; an unfinished run resumes. Default: under runs/.")
    ] = None,
    backend: Backends = None,
    shape: Shapes = None,
    mode: Modes = None,
    dtype: Dtypes = None,
    speed_only: Annotated[bool, typer.Option("--speed-only", help="Leave out the Lightning fits.")] = False,
    data: Annotated[
        str | None, typer.Option(help="The fits' text: a file, or tinyshakespeare. Default: Python's help.")
    ] = None,
    device: Device = "auto",
    threads: Threads = None,
    slurm: OnSlurm = False,
    sbatch: Sbatch = None,
) -> None:
    """Measure the backends, and write a report."""
    from dataclasses import replace

    from lstmbench.cli.experiment import conclude, run_experiment
    from lstmbench.cli.terminal import resumable
    from lstmbench.experiments.load import load_experiment, parse_narrowing

    chosen = load_experiment(experiment)
    chosen = replace(chosen, fit=None, convergence=None) if speed_only else chosen
    only = parse_narrowing(backend or [], shape or [], mode or [], dtype or [])
    with resumable():
        folder = run_experiment(
            chosen, out, device=device, threads=threads, data=data, sbatch=cluster(slurm, sbatch), **only
        )
    conclude(folder)
