"""Makes text safe to publish and safe to open."""

import csv
import io
import os
import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

MAX_REASON = 300
_DIRECTORIES = re.compile(
    r"(?:(?<![\w.)\]])|(?<=-[IL]))(?:/[^\s/'\"]+)+/?"
)  # also after a compiler's -I or -L
_SECRET_NAME = re.compile("TOKEN|SECRET|PASS|KEY|CREDENTIAL|AUTH|PROXY", re.IGNORECASE)


def redact(message: str) -> str:
    """One short line, without directories, the user's and host's names, or secrets of the environment."""
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(value) >= 6:
            message = message.replace(value, "<secret>")
    message = _DIRECTORIES.sub(lambda path: Path(path[0]).name, message)
    names = {platform.node(), Path.home().name, os.environ.get("USER", ""), os.environ.get("LOGNAME", "")}
    for name in sorted(names - {""}, key=len, reverse=True):
        message = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "<name>", message)
    line = " ".join(message.split())
    return line if len(line) <= MAX_REASON else line[: MAX_REASON - 3] + "..."


def to_csv(rows: Sequence[Mapping[str, Any]], header: bool = True) -> str:
    table = io.StringIO()
    writer = csv.DictWriter(table, list(dict.fromkeys(key for row in rows for key in row)))
    if header and rows:
        writer.writeheader()
    writer.writerows({key: _inert(value) for key, value in row.items()} for row in rows)
    return table.getvalue()


def _inert(value: Any) -> Any:
    """Spreadsheets run a cell that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
