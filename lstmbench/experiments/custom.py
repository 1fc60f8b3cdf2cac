"""Contestants that are whole modules: PyTorch's own, and users'. Finding one imports nothing."""

import hashlib
from importlib import metadata
from pathlib import Path

from lstmbench.backends import BACKENDS
from lstmbench.errors import UsageError, unknown
from lstmbench.peers import PEERS

ENTRY_POINTS = "lstmbench.backends"
TORCHS_OWN = ("nn.LSTM", "nn.LSTMCell")


def is_users(name: str) -> bool:
    return name not in BACKENDS and name not in PEERS and name not in TORCHS_OWN


def check_name(name: str) -> None:
    if file := file_of(name):
        if not name.rpartition(":")[2].isidentifier():
            raise UsageError(f"backend {name!r} must name a class, as in {file.name}:MyLSTM")
        if not file.is_file():
            raise UsageError(f"backend {name!r}: there is no file {file}")
    elif is_users(name):
        installed = metadata.entry_points(group=ENTRY_POINTS).names
        if name not in installed:
            raise unknown("backend", name, [*BACKENDS, *PEERS, *TORCHS_OWN, *sorted(installed)])


def file_of(name: str) -> Path | None:
    """The file in `path/to/file.py:Class`."""
    path = name if name.endswith(".py") else name.rpartition(":")[0]
    return Path(path).expanduser() if path.endswith(".py") else None


def label(name: str) -> str:
    """What results call a backend. They name no directory."""
    return f"{file.name}:{name.rpartition(':')[2]}" if (file := file_of(name)) else name


def files(names: list[str]) -> dict[str, Path]:
    """By label."""
    found: dict[str, Path] = {}
    for name in names:
        if (file := file_of(name)) and found.setdefault(label(name), file.resolve()) != file.resolve():
            raise UsageError(f"two backends would both be called {label(name)}; rename one file or class")
    return found


def checksum(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()
