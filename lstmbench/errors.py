"""The errors that the command line turns into a single line and an exit code."""

from collections.abc import Iterable
from difflib import get_close_matches


class UsageError(ValueError):
    """Bad usage or input. The message says what is wrong and, where it can, what to do."""


class NotComparableError(Exception):
    """There is nothing trustworthy to compare. The message says why."""


class LostJobsError(Exception):
    """A cluster gave no result for some jobs, so the run is unfinished."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> UsageError:
    names = list(valid)
    nearest = get_close_matches(str(name).lower(), names, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}"
    return UsageError(f"unknown {kind} {name!r}; {hint}")
