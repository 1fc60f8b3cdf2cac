"""`lstmbench compare`."""

from pathlib import Path
from typing import Annotated

import typer

from lstmbench.cli import options


def compare(
    base: Annotated[Path, typer.Argument(help="The earlier run's folder.")],
    head: Annotated[Path, typer.Argument(help="The later run's folder.")],
    threshold: options.Threshold = 10,
    accept: Annotated[Path | None, typer.Option(help="A file of changes that are meant.")] = None,
) -> None:
    """Compare two saved runs, and fail if the second is worse."""
    from lstmbench.cli.terminal import show_table
    from lstmbench.report import comparison
    from lstmbench.results import accept as acceptance
    from lstmbench.results.comparison import exit_code
    from lstmbench.results.folder import RunFolder
    from lstmbench.results.saved_runs import compare_runs

    runs = RunFolder(base), RunFolder(head)
    rows = compare_runs(*runs, threshold / 100)
    acceptance.accept(rows, acceptance.read_acceptances(accept) if accept else [])
    show_table(comparison.table(rows))
    print("These runs were not interleaved, so a change may be the machine's. `lstmbench gate` can tell.")
    before, after = (run.info["versions"] for run in runs)
    for name in before | after:
        if before.get(name) != after.get(name):
            print(f"They differ in {name}: {before.get(name)} against {after.get(name)}.")
    print(*comparison.sentences(rows), sep="\n")
    raise typer.Exit(exit_code(rows))
