"""What a command shows: progress with the time left on stderr, then the verdict on stdout."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import rich.table
import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from lstmbench.report.blocks import Table
from lstmbench.runtime import OnProgress

_LOG_INTERVAL_S = 5


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def show_table(table: Table) -> None:
    if table.rows:
        grid = rich.table.Table(*table.header, title=table.title, box=box.SIMPLE, title_justify="left")
        for row in table.rows:
            grid.add_row(*row)
        Console(markup=False, emoji=False, width=None if sys.stdout.isatty() else 200).print(grid)


def time_left(elapsed_s: float, done: int, left: int) -> str:
    return f"about {duration(elapsed_s / done * left)} left" if done and left else ""


def duration(seconds: float) -> str:
    return f"{seconds / 60:.0f} min" if seconds >= 90 else f"{seconds:.0f} s"


@contextmanager
def progress(stage: str) -> Iterator[OnProgress]:
    """A bar on a terminal; in a log, a line now and then."""
    console = Console(stderr=True)
    texts = [TextColumn(f"{{task.fields[{name}]}}", markup=False) for name in ("left", "doing")]
    columns = (TextColumn(stage, markup=False), BarColumn(20), TimeElapsedColumn(), *texts)
    began, logged = time.monotonic(), -float("inf")
    resumed_at: int | None = None
    # Drawn seldom: drawing takes a core from the case that is being timed.
    with Progress(*columns, console=console, refresh_per_second=1, disable=not console.is_terminal) as bar:
        task = bar.add_task(stage, total=None, left="", doing="")

        def update(doing: str, done: int, total: int) -> None:
            nonlocal logged, resumed_at
            resumed_at = done if resumed_at is None else resumed_at
            now = time.monotonic()
            left = time_left(now - began, done - resumed_at, total - done)
            bar.update(task, completed=done, total=total, left=left, doing=doing)
            if not console.is_terminal and now - logged >= _LOG_INTERVAL_S:
                logged = now
                say(f"{stage} {done}/{total}: {doing}{left and '; '}{left}")

        yield update


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("Interrupted. What had finished is saved, and the same command resumes.")
        raise typer.Exit(130) from None
