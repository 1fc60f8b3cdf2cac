"""`lstmbench report`."""

from pathlib import Path
from typing import Annotated

import typer

from lstmbench.errors import UsageError


def report(
    folders: Annotated[list[Path], typer.Argument(help="A run's folder, or several for their history.")],
    out: Annotated[Path | None, typer.Option(help="The history's folder. Default: runs/history.")] = None,
    targets: Annotated[
        bool, typer.Option("--targets", help="Only print a peers or gpu run against the kernels' targets.")
    ] = False,
) -> None:
    """Write a run's report again, or draw the history of several runs."""
    from lstmbench.cli.experiment import conclude
    from lstmbench.report.targets import markdown
    from lstmbench.results.folder import RunFolder

    runs = [RunFolder(folder) for folder in folders]
    if targets:
        print(
            *(
                markdown([r for r in run.speed() if not r.machine], run.info["machine"]["device"])
                for run in runs
            ),
            sep="\n",
            end="",
        )
    elif len(runs) > 1:
        from lstmbench.report.history import write_history

        out = out or Path("runs", "history")
        write_history(runs, out)
        print(f"History: {out / 'history.html'}")
    elif out:
        raise UsageError("--out is for the history of several runs; one run's report goes into its folder")
    else:
        conclude(runs[0])
