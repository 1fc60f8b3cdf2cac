"""The options that commands share."""

import os
from typing import Annotated

import typer

from lstmbench.errors import UsageError

ShapeText = Annotated[
    str,
    typer.Argument(metavar="SHAPE", help="TxBxH, then any options: 100x32x256,input_size=40,layers=2,packed"),
]
ModeText = Annotated[str, typer.Option(help="train, infer or stream.")]
LayerNorm = Annotated[bool, typer.Option("--layer-norm", help="With LayerNorm.")]
DtypeText = Annotated[str, typer.Option(help="float32, tf32, bfloat16 or float16.")]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
Threads = Annotated[int | None, typer.Option(min=1, max=1024, help="Default: one a core.")]
Backends = Annotated[list[str] | None, typer.Option(help="Only this backend, or FILE.py:Class. Repeatable.")]
Shapes = Annotated[list[str] | None, typer.Option(help="Only this TxBxH. Repeatable.")]
Modes = Annotated[list[str] | None, typer.Option(help="Only train, infer or stream. Repeatable.")]
Dtypes = Annotated[
    list[str] | None, typer.Option(help="Only float32, tf32, bfloat16 or float16. Repeatable.")
]
Threshold = Annotated[
    int, typer.Option(min=1, max=1000, help="The change, in percent, that a pass rules out.")
]
OnSlurm = Annotated[bool, typer.Option("--slurm", help="Spread the run over a Slurm cluster.")]
Sbatch = Annotated[
    list[str] | None, typer.Option(help="An option for the jobs, such as partition=gpu. Repeatable.")
]

_UNITS = {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


def cluster(slurm: bool, sbatch: list[str] | None) -> list[str] | None:
    if sbatch and not slurm:
        raise UsageError("--sbatch needs --slurm")
    return sbatch or [] if slurm else None


def refuse_under_torchrun() -> None:
    if int(os.environ.get("LOCAL_WORLD_SIZE", 0)) and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise UsageError("under torchrun use `lstmbench fit`; a study starts its own ranks, with --devices")


def parse_bytes(text: str) -> float:
    number = text.lower().rstrip("kmgib")
    try:
        size = float(number) * _UNITS[text.lower().removeprefix(number)]
    except (KeyError, ValueError):
        size = 0
    if not 0 < size < 2**63:
        raise UsageError(f"--memory must be a size with its unit, such as 200MiB or 1.5GB, got {text!r}")
    return size
