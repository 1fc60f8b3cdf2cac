"""The command line. Commands import what they need as they run, so that `--help` is quick."""

import sys
from typing import Any

import typer

from lstmbench.cli.compare import compare
from lstmbench.cli.fit import fit
from lstmbench.cli.gate import gate
from lstmbench.cli.pick import pick
from lstmbench.cli.profile import profile
from lstmbench.cli.report import report
from lstmbench.cli.run import run
from lstmbench.cli.train import train
from lstmbench.errors import LostJobsError, NotComparableError, UsageError

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command()(run)
app.command()(pick)
app.command()(profile)
app.command()(train)
app.command()(fit)
app.command()(report)
app.command()(gate)
app.command()(compare)

# Click's UsageError, which lives in Click or in Typer's copy of it, by version.
_BAD_ARGUMENTS: Any = typer.BadParameter.__base__


@app.callback()
def lstmbench() -> None:
    """Find the fastest LSTM for your machine, with or without LayerNorm."""


def main() -> None:
    """Exits with 0 if all is well, 1 if a case failed, 2 on bad input, and 3 with nothing to compare."""
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="lstmbench", standalone_mode=False))
    except _BAD_ARGUMENTS as error:
        message, code = error.format_message(), 2
    except (UsageError, OSError) as error:
        message, code = str(error), 2
    except LostJobsError as error:
        message, code = str(error), 1
    except NotComparableError as error:
        message, code = str(error), 3
    print("lstmbench:", *message.split(), file=sys.stderr)
    sys.exit(code)
