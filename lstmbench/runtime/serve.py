"""A worker's main loop: call what the parent names, and send back the result or the kind of failure."""

import errno
import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Generator
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

from lstmbench.backends import UnsupportedError
from lstmbench.errors import UsageError

# Only CUDA's caching allocator has an exception of its own; the other libraries say it in words.
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "alloc_failed", "allocation_failed", "bad_alloc")


def classify(error: Exception) -> tuple[str, str]:
    if isinstance(error, UnsupportedError):
        return "unsupported", str(error)
    if isinstance(error, UsageError):
        return "usage", str(error)
    story = "".join(traceback.format_exception(error))  # libraries wrap the cause in errors of their own
    for cause in map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EROFS)):
        if cause in story:  # no fault of the backend's, so it must not be stored as one
            return "usage", f"cannot write to the run's folder, the temporary folder or the caches: {cause}"
    exhausted = isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in _OUT_OF_MEMORY)
    return "oom" if exhausted else "error", f"{type(error).__name__}: {error}"


@cache
def _load(module: str) -> Any:
    """Collecting garbage would take a quarter of torch's import, and find next to none."""
    gc.disable()
    try:
        return import_module(module)
    finally:
        gc.freeze()
        gc.enable()


def _answer(connection: Connection, function: str, args: tuple[Any, ...]) -> Any:
    module, _, name = function.partition(":")
    result = getattr(_load(module), name)(*args)
    while isinstance(result, Generator):
        try:
            connection.send(("message", next(result)))
        except StopIteration as stop:
            return stop.value
    return result


def _die_with_parent() -> None:
    os.read(0, 1)  # the parent never writes, so this returns when it is gone
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    connection = Connection(int(sys.argv.pop()))
    os.set_inheritable(connection.fileno(), False)  # or a compiler's process would hide this one's death
    threading.Thread(target=_die_with_parent, daemon=True).start()
    while True:
        request = connection.recv()
        try:
            connection.send(("result", _answer(connection, *request)))
        except Exception as error:
            connection.send(classify(error))


if __name__ == "__main__":
    main()
