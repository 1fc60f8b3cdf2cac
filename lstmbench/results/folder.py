"""A run's folder: run.json, records appended as they arrive, and the tables made from them."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, Self

from lstmbench.errors import UsageError
from lstmbench.results.files import PARTIAL, append_lines, replace_file
from lstmbench.results.records import SpeedRecord
from lstmbench.results.text import to_csv

FORMAT = 1
# Two runs are the same run if they agree on these keys of run.json.
IDENTITY = ("settings", "machine", "versions", "source_sha256")
_PARTS = {"started", "finished", "records", "settings", "machine"}


class RunFolder:
    """`RunFolder(path)` reads a run. `with RunFolder.start(...)` begins or resumes one.

    `info` is run.json: format, started, finished (None until every case has a record), records (how many of
    each kind it then had), settings, and what `runtime.machine.describe` gives: machine, versions, commit,
    source_sha256.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        if not (path / "run.json").is_file():
            raise UsageError(f"{path} holds no run: it has no run.json")
        try:
            self.info: dict[str, Any] = json.loads((path / "run.json").read_bytes())
        except (ValueError, RecursionError):
            raise UsageError(f"{path / 'run.json'} is damaged: it is not JSON") from None
        if not isinstance(self.info, dict) or self.info.get("format") != FORMAT:
            raise UsageError(f"{path} is not a run of format {FORMAT}, which this version reads")
        if lacking := _PARTS - self.info.keys():
            raise UsageError(f"{path / 'run.json'} is damaged: it has no {min(lacking)}")

    @classmethod
    @contextmanager
    def start(cls, path: Path, settings: Mapping[str, Any], description: Mapping[str, Any]) -> Iterator[Self]:
        """Holds the folder against other runs, and marks it finished if the block ends normally."""
        info = {"format": FORMAT, "started": _now(), "finished": None, "records": {}, "settings": settings}
        info |= description
        with _locked(path):
            if all(file.name.endswith(PARTIAL) for file in path.iterdir()):
                replace_file(path / "run.json", json.dumps(info, indent=2))
            elif not (path / "run.json").exists():
                raise UsageError(f"{path} is not empty and holds no run; choose another --out")
            folder = cls(path)
            if difference := _difference(_identity(folder.info), _identity(info)):
                raise UsageError(f"{path} holds a different run ({difference}); choose another --out")
            if folder._counts() != folder.info["records"]:  # perhaps a file was cut short since it finished
                folder._mark(None, {})
            yield folder
            if not folder.info["finished"]:
                folder._mark(_now(), folder._counts())

    def append(self, kind: str, *records: Mapping[str, Any]) -> None:
        """Adds JSON records of any kind to `<kind>.jsonl`."""
        append_lines(self.path / f"{kind}.jsonl", "".join(json.dumps(record) + "\n" for record in records))

    def read(self, kind: str) -> list[dict[str, Any]]:
        """The records of one kind, oldest first."""
        file, lines = self.path / f"{kind}.jsonl", self._lines(kind)
        if len(lines) < (expected := self.info["records"].get(kind, 0)):
            raise UsageError(
                f"{file} is damaged: it has {len(lines)} of its {expected} records; "
                "the command that made the run, with --out, measures the rest again"
            )
        try:
            return [json.loads(line) for line in lines]
        except (ValueError, RecursionError):
            raise UsageError(f"{file} is damaged: a line of it is not JSON") from None

    def write(self, name: str, text: str) -> None:
        replace_file(self.path / name, text)

    def write_table(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        self.write(f"{name}.csv", to_csv(rows))

    def extend_table(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        file = self.path / f"{name}.csv"
        append_lines(file, to_csv(rows, header=not (file.exists() and file.stat().st_size)))

    def speed(self) -> list[SpeedRecord]:
        """One record a case: the latest, where an interrupted group was measured again."""
        stored = self.read("speed")
        try:
            return list({record.case: record for record in map(SpeedRecord.from_json, stored)}.values())
        except (KeyError, TypeError, ValueError):
            raise UsageError(f"{self.path / 'speed.jsonl'} is damaged: a line is no speed record") from None

    def add_speed(self, records: Sequence[SpeedRecord]) -> None:
        self.append("speed", *(record.to_json() for record in records))
        self.extend_table("speed", [record.row() for record in records])

    def _lines(self, kind: str) -> list[bytes]:
        """Without a last line that a crash cut short."""
        file = self.path / f"{kind}.jsonl"
        return file.read_bytes().split(b"\n")[:-1] if file.is_file() else []

    def _counts(self) -> dict[str, int]:
        return {file.stem: len(self._lines(file.stem)) for file in sorted(self.path.glob("*.jsonl"))}

    def _mark(self, finished: str | None, records: dict[str, int]) -> None:
        self.info |= {"finished": finished, "records": records}
        self.write("run.json", json.dumps(self.info, indent=2))


def default_path(name: str, settings: Mapping[str, Any], description: Mapping[str, Any]) -> Path:
    """Under runs/: the unfinished folder of this very run if there is one, or else a new one."""
    identity = json.dumps(_identity({"settings": settings, **description}), sort_keys=True)
    stem = f"{name}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
    paths = (Path("runs", f"{stem}-{number}") for number in count(1))
    return next(p for p in paths if not (p / "run.json").exists() or not RunFolder(p).info["finished"])


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    try:
        path.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise UsageError(f"cannot use {path} as the run's folder: {error.strerror}") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another run is writing to {path}") from None
        yield
    finally:
        os.close(descriptor)


def _identity(info: Mapping[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps({key: info.get(key) for key in IDENTITY}))


def _difference(stored: Any, asked: Any, where: str = "") -> str | None:
    """Names the first field that differs."""
    if stored == asked:
        return None
    if isinstance(stored, dict) and isinstance(asked, dict):
        found = (_difference(stored.get(key), asked.get(key), f"{where}.{key}") for key in stored | asked)
        return next(filter(None, found), None)
    values = f": {stored!r} there, {asked!r} here"
    return f"{where[1:]} differs{values if len(values) < 80 else ''}"


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
