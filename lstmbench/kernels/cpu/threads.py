"""Runs a kernel on torch's own OpenMP threads. A second pool would fight them for the cores."""

import ctypes
import os
from array import array
from typing import Any

import torch

from lstmbench.kernels.cpu.jobs import COUNTER_WORDS, Launch, words_in

JOB_START = words_in(Launch)


class _OpenMP:
    def __init__(self) -> None:
        runtime = ctypes.CDLL(torch._C.__file__)  # a look-up here searches all that torch is linked to
        self.parallel = runtime.GOMP_parallel  # LLVM's and Intel's runtimes export GNU's name too
        self.parallel.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
        self.parallel.restype = None
        functions = (runtime.omp_get_thread_num, runtime.omp_get_num_threads, runtime.sched_yield)
        self.functions = [ctypes.cast(function, ctypes.c_void_p).value for function in functions]


def _forget_threads() -> None:
    """A forked child has the pool's records but not its threads, and would wait for them for ever."""
    global _openmp
    _openmp = None


_openmp: _OpenMP | None
try:
    _openmp = _OpenMP()
    os.register_at_fork(after_in_child=_forget_threads)
except (OSError, AttributeError):
    _openmp = None


def available() -> int:
    return torch.get_num_threads() if _openmp else 1


class Job:
    """A kernel and the flattened fields of its job, whose plan has work for `threads`."""

    __slots__ = ("_address", "_counters", "_kernel", "_openmp", "words")

    def __init__(self, kernel: Any, threads: int, teams: int, *fields: int) -> None:
        self._kernel, self._openmp = kernel, _openmp if threads > 1 else None
        self._counters = array("q", bytes(8 * COUNTER_WORDS * (2 + teams)))
        functions: Any = self._openmp.functions if self._openmp else (0, 0, 0)
        self.words = array("q", (*functions, self._counters.buffer_info()[0], *fields))
        self._address = self.words.buffer_info()[0]

    def run(self) -> None:
        """Without the GIL."""
        if self._openmp:
            # Always the whole pool: GNU's runtime ends the threads that a smaller region leaves out.
            self._openmp.parallel(self._kernel, self._address, torch.get_num_threads(), 0)
            self._counters[:] = array("q", bytes(8 * len(self._counters)))  # for the next run
        else:
            self._kernel(self._address)


def run(kernel: Any, threads: int, teams: int, *fields: int) -> None:
    Job(kernel, threads, teams, *fields).run()
