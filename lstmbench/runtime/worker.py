"""The parent's handle on a worker: a long-lived process that calls functions for it, and may die trying."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any, Self

import psutil

from lstmbench.errors import UsageError
from lstmbench.results.records import Status
from lstmbench.results.text import redact
from lstmbench.runtime import caches
from lstmbench.runtime.headroom import headroom

MEMORY_CHECK_S = 0.1

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "PJRT_NPROC",
)
# The user's pytest settings, and switches that swap compiled code for an interpreter.
_HIDDEN = (
    "PYTEST_",
    "TRITON_INTERPRET",
    "NUMBA_DISABLE_JIT",
    "PYTORCH_JIT",
    "TORCHDYNAMO_DISABLE",
    "TORCH_COMPILE_DISABLE",
)
_alive: set["Worker"] = set()


class WorkerError(Exception):
    """A call gave no result. The status and reason are fit to be stored as they are."""

    def __init__(self, status: Status, reason: str) -> None:
        self.status, self.reason = status, redact(reason)
        super().__init__(f"{status}: {self.reason}")


class Worker:
    """`with Worker(threads) as worker: worker.call("package.module:function", *args, timeout=60)`

    Arguments and results are pickled. A function that is a generator reports progress: what it yields
    goes to `on_message` and restarts the timeout. After any `WorkerError` but `unsupported`, the
    process is gone, since its state (a CUDA context above all) can no longer be trusted.
    """

    def __init__(self, threads: int, environment: Mapping[str, str] | None = None) -> None:
        variables = {k: v for k, v in os.environ.items() if not k.startswith(_HIDDEN)}
        variables |= caches.environment() | dict.fromkeys(_THREAD_VARIABLES, str(threads))
        variables["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or JAX takes most of the GPU's memory
        # The worker imports what the parent would, whether or not the package is installed.
        variables["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        self.connection, theirs = Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "lstmbench.runtime.serve", str(theirs.fileno())],
                env=variables | dict(environment or {}),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=self._log,
                start_new_session=True,  # Ctrl-C reaches the parent alone, and `close` the compilers too
            )
        self._evicted = False
        _alive.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def closed(self) -> bool:
        return self.connection.closed

    def call(
        self, function: str, *args: Any, timeout: float, on_message: Callable[[Any], None] | None = None
    ) -> Any:
        self.send(function, *args)
        return self.receive(timeout, on_message)

    def send(self, function: str, *args: Any) -> None:
        """Starts a call without waiting for it. Each `send` needs its `receive`."""
        with suppress(ConnectionError):  # `receive` says how the process died
            self.connection.send((function, args))

    def receive(self, timeout: float, on_message: Callable[[Any], None] | None = None) -> Any:
        while True:
            kind, value = self._next(timeout)
            if kind == "result":
                return value
            if kind == "usage":
                raise UsageError(value)
            if kind != "message":
                if kind != "unsupported":
                    self.close()
                raise WorkerError(kind, value)
            if on_message:
                on_message(value)

    def close(self) -> None:
        if not self.closed:
            self._kill()
            self.process.communicate()
            self.connection.close()
            self._log.close()

    def evict(self) -> None:
        """Frees its memory now. Its next answer is `oom`."""
        self._evicted = True
        self._kill()

    def _kill(self) -> None:
        if self in _alive:
            _alive.remove(self)
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def _next(self, timeout: float) -> tuple[Any, Any]:
        deadline = time.monotonic() + timeout
        while not self.connection.poll(min(timeout, MEMORY_CHECK_S)):
            if time.monotonic() > deadline:
                return "timeout", f"no answer within {timeout:g} s"
            guard_memory()
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            if self._evicted:
                return "oom", "stopped, as the machine's memory was about to run out"
            code = self.process.wait()
            ending = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            self._log.seek(0)
            last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
            return "error", f"the worker died ({ending}){last_words and '; its last output: '}{last_words}"


def guard_memory() -> None:
    """Evicts the largest worker before the machine swaps, or the kernel kills a process of its own choice."""
    if (room := headroom()).scarce and _alive:
        sizes = {worker: psutil.Process(worker.process.pid).memory_info().rss for worker in _alive}
        largest = max(sizes, key=sizes.__getitem__)
        if sizes[largest] > room.free:  # otherwise other programs hold the memory, and this would not help
            largest.evict()
