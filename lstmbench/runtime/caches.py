"""The compilers' on-disk caches, kept in one place so that a run can tell a cold start from a warm one."""

import os
from pathlib import Path

# backend: the variable that tells its compiler where to cache
VARIABLES = {
    "compile": "TORCHINDUCTOR_CACHE_DIR",
    "compile-graph": "TORCHINDUCTOR_CACHE_DIR",
    "numba": "NUMBA_CACHE_DIR",
    "triton": "TRITON_CACHE_DIR",
}


def root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lstmbench").absolute()


def environment(under: Path | None = None) -> dict[str, str]:
    return {
        name: str((under or root()) / name.removesuffix("_CACHE_DIR").lower()) for name in VARIABLES.values()
    }


def count_files(backend: str) -> int | None:
    """The size of a backend's cache, which grows when it compiles. None if it has no cache."""
    if backend not in VARIABLES:
        return None
    return sum(len(files) for _, _, files in os.walk(environment()[VARIABLES[backend]]))
