"""Writes files so that a kill or a full disk leaves no half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lstmbench.errors import UsageError

PARTIAL = ".partial"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def replace_file(path: Path, text: str) -> None:
    """A reader sees the old file or the new. A link is replaced, and never written through."""
    partial = path.with_name(f".{path.name}{PARTIAL}")
    with writing(path):
        partial.unlink(missing_ok=True)
        try:
            with partial.open("x", encoding="utf-8", errors="replace", newline="") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def append_lines(path: Path, text: str) -> None:
    """They are on disk when this returns. A last line that was cut short is dropped first."""
    with writing(path), path.open("a+b") as file:
        if file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)
        file.write(text.encode(errors="replace"))
        file.flush()
        os.fsync(file.fileno())
