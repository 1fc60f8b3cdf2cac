"""`lstmbench report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[Path, typer.Argument(help="A run's folder.")],
    targets: Annotated[
        bool, typer.Option("--targets", help="Only print a peers or gpu run against the kernels' targets.")
    ] = False,
) -> None:
    """Write a run's report again, from its folder alone."""
    from lstmbench.cli.experiment import conclude
    from lstmbench.report.targets import markdown
    from lstmbench.results.folder import RunFolder

    run = RunFolder(folder)
    if targets:
        print(markdown(run.speed(), run.info["machine"]["device"]), end="")
    else:
        conclude(run)
