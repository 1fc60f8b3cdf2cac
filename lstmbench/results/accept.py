"""The checked-in file that accepts changes which are meant."""

import tomllib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from lstmbench.errors import UsageError, unknown
from lstmbench.results.comparison import Row

FILE = "lstmbench-accept.toml"
CHANGES = ("slower", "memory", "missing")


class Acceptance(NamedTuple):
    case: str  # a pattern, as the shell has them
    change: str
    reason: str
    up_to: float | None = None  # the largest ratio

    def covers(self, row: Row, fault: str) -> bool:
        # A slowdown is past the limit only if its whole interval is.
        size = {"slower": row.ratio and row.ratio.low, "memory": row.memory}.get(fault)
        return fault == self.change and fnmatchcase(row.case, self.case) and (size or 0) <= (self.up_to or 0)


def read_acceptances(path: Path) -> list[Acceptance]:
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        entries = tables.pop("accept", [])
        if tables or not isinstance(entries, list):
            raise ValueError("it may hold only [[accept]] tables")
        return [_acceptance(entry) for entry in entries]
    except ValueError as error:
        raise UsageError(f"{path.name}: {error}") from None


def _acceptance(entry: Any) -> Acceptance:
    if not isinstance(entry, dict):
        raise ValueError("it may hold only [[accept]] tables")
    for key in entry.keys() - set(Acceptance._fields):
        raise unknown("key", key, Acceptance._fields)
    for key in ("case", "change", "reason"):
        if not (isinstance(entry.get(key), str) and entry[key].strip()):
            raise ValueError(f"every [[accept]] needs {key}, as text")
    if entry["change"] not in CHANGES:
        raise unknown("change", entry["change"], CHANGES)
    if entry["change"] == "missing":
        return Acceptance(**entry)._replace(up_to=None)
    if not (isinstance(entry.get("up_to"), int | float) and entry["up_to"] > 1):
        raise ValueError(f"accepting {entry['change']!r} needs up_to, a ratio above 1 such as 1.2")
    return Acceptance(**entry)


def accept(rows: Sequence[Row], acceptances: Sequence[Acceptance]) -> None:
    """Takes the accepted faults off the rows, and notes why."""
    for row in rows:
        for fault in list(row.faults):
            if found := next((each for each in acceptances if each.covers(row, fault)), None):
                row.faults.remove(fault)
                row.note = f"{row.note}; {fault} accepted: {found.reason}".removeprefix("; ")
