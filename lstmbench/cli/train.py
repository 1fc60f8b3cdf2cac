"""`lstmbench train`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lstmbench.cli import options, task_options
from lstmbench.errors import UsageError


def train(
    data: task_options.Source = None,
    target: task_options.Target = None,
    task: task_options.TaskName = None,
    out: Annotated[Path | None, Option(help="The run's folder. Default: under runs/.")] = None,
    steps: task_options.Steps = None,
    seeds: Annotated[int | None, Option(min=1, help="Paired seeds to report. Default: the task's.")] = None,
    rate: Annotated[list[float] | None, Option(help="A learning rate of the grid. Repeatable.")] = None,
    tuning_seeds: Annotated[int | None, Option(min=1, help="Seeds for each rate. Default: 1.")] = None,
    backend: Annotated[str, Option(help="The backend of both models; auto is each one's fastest.")] = "auto",
    plain_backend: Annotated[str | None, Option(help="Another for the plain model, such as native.")] = None,
    hidden_size: task_options.Size = None,
    layers: task_options.Size = None,
    batch: task_options.Size = None,
    window: task_options.Size = None,
    precision: task_options.Precision = None,
    tensorboard: task_options.TensorBoard = False,
    time: task_options.Time = None,
    date_format: task_options.DateFormat = None,
    decimal: task_options.Decimal = None,
    device: options.Device = "auto",
    devices: task_options.Devices = None,
    threads: options.Threads = None,
    slurm: options.OnSlurm = False,
    sbatch: options.Sbatch = None,
) -> None:
    """Tune and train a model with and without LayerNorm, and report which learns sooner."""
    from lstmbench.cli.experiment import conclude, run_experiment
    from lstmbench.cli.terminal import resumable, say
    from lstmbench.experiments.settings import Experiment
    from lstmbench.experiments.training import Fit

    options.refuse_under_torchrun()
    cluster = options.cluster(slurm, sbatch)
    if backend in ("native", "cudnn"):
        raise UsageError(
            f"{backend} has no LayerNorm; for the plain model alone, pass --plain-backend {backend}"
        )
    changes = {
        "steps": steps,
        "seeds": seeds,
        "rates": tuple(rate or ()) or None,
        "tuning_seeds": tuning_seeds,
    }
    loaded, study = task_options.prepare(
        task,
        data,
        target,
        {"time": time, "date_format": date_format, "decimal": decimal},
        backend=backend,
        plain_backend=plain_backend,
        hidden_size=hidden_size,
        layers=layers,
        batch=batch,
        window=window,
        precision=precision,
        tensorboard=tensorboard,
        devices=devices,
        **changes,
    )
    about = loaded.describe()
    say(" ".join([f"Training on {about['name']}: {about['summary']}.", *about["notes"]]))
    # The short fits find the fastest backends, show that they train alike, and tell how long the rest takes.
    short = Fit(steps=min(Fit.steps, study.steps), learning_rate=study.grid[0], **study.workload)
    named = ("eager", *study.backends.values())
    experiment = Experiment(name="train", fit=short, convergence=study, fit_backends=named)
    with resumable():
        folder = run_experiment(experiment, out, device=device, threads=threads, data=loaded, sbatch=cluster)
    conclude(folder)
