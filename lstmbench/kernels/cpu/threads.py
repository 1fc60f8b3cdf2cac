"""Runs a kernel on torch's own OpenMP threads. A second pool would fight them for the cores."""

import ctypes
import os
from array import array
from typing import Any

import torch

from lstmbench.kernels.cpu.jobs import COUNTER_WORDS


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


def run(kernel: Any, threads: int, teams: int, *job: int) -> None:
    """Runs a kernel, without the GIL, on the flattened fields of its job. Its plan has work for `threads`."""
    counters = array("q", bytes(8 * COUNTER_WORDS * (2 + teams)))
    openmp = _openmp if threads > 1 else None
    functions: Any = openmp.functions if openmp else (0, 0, 0)
    words = array("q", (*functions, counters.buffer_info()[0], *job))  # a `jobs.Launch` comes first
    if openmp:
        # Always the whole pool: GNU's runtime ends the threads that a smaller region leaves out.
        openmp.parallel(kernel, words.buffer_info()[0], torch.get_num_threads(), 0)
    else:
        kernel(words.buffer_info()[0])
