"""`lstmbench report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(folder: Annotated[Path, typer.Argument(help="A run's folder.")]) -> None:
    """Write a run's report again, from its folder alone."""
    from lstmbench.cli.experiment import conclude
    from lstmbench.results.folder import RunFolder

    conclude(RunFolder(folder))
