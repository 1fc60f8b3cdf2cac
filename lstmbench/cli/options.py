"""The options that commands share."""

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

_UNITS = {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


def parse_bytes(text: str) -> float:
    number = text.lower().rstrip("kmgib")
    try:
        size = float(number) * _UNITS[text.lower().removeprefix(number)]
    except (KeyError, ValueError):
        size = 0
    if not 0 < size < 2**63:
        raise UsageError(f"--memory must be a size with its unit, such as 200MiB or 1.5GB, got {text!r}")
    return size
