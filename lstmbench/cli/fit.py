"""`lstmbench fit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lstmbench.cli import options, task_options


def fit(
    out: Annotated[Path, Option(help="A new folder for best.ckpt and metrics.csv.")],
    data: task_options.Source = None,
    target: task_options.Target = None,
    task: task_options.TaskName = None,
    layer_norm: options.LayerNorm = False,
    steps: task_options.Steps = None,
    rate: Annotated[float | None, Option(help="The learning rate. Default: the task's.")] = None,
    seed: int = 0,
    backend: str = "auto",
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
    nodes: Annotated[int | None, Option(min=1, help="Default: torchrun's, or 1.")] = None,
) -> None:
    """Train one model: on one device, or on several through DDP, torchrun or srun."""
    from lstmbench.cli.experiment import check_tensorboard
    from lstmbench.tasks.arm import Arm

    if tensorboard:
        check_tensorboard()
    loaded, settings = task_options.prepare(
        task,
        data,
        target,
        {"time": time, "date_format": date_format, "decimal": decimal},
        steps=steps,
        learning_rate=rate,
        seed=seed,
        backend=backend,
        hidden_size=hidden_size,
        layers=layers,
        batch=batch,
        window=window,
        precision=precision,
        tensorboard=tensorboard,
    )
    from lstmbench.tasks.launch import fit_here  # loads torch

    fit_here(loaded, Arm(backend, layer_norm, settings), out, device, devices, nodes)
