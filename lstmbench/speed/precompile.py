"""Fills the compilers' disk caches on every core, so that the measured workers only load from them."""

import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import wait

from lstmbench.experiments.settings import Experiment
from lstmbench.results.records import Case
from lstmbench.runtime import caches
from lstmbench.runtime.headroom import headroom
from lstmbench.runtime.machine import allocated_cores
from lstmbench.runtime.worker import MEMORY_CHECK_S, Worker, WorkerError, guard_memory
from lstmbench.speed.bench import NO_COMPILER_POOL, STEPS

_BYTES_A_WORKER = 3 * 2**30


def jobs_for(cases: Iterable[Case]) -> list[Case]:
    """The slowest compiler comes first. `compile-graph` comes last, when its kernels are in the cache."""
    jobs = (case for case in cases if case.backend in caches.VARIABLES)
    return sorted(jobs, key=lambda case: (case.backend != "compile", case.backend == "compile-graph"))


def precompile(
    jobs: Sequence[Case], experiment: Experiment, device: str, threads: int
) -> Generator[Case, None, None]:
    """Yields each job as it ends. A failure is left for the measurement to meet again, and to record."""
    waiting, timeout = list(jobs), experiment.timing.timeout_s
    slots = max(1, min(allocated_cores(logical=True), headroom().free // _BYTES_A_WORKER))
    idle: list[Worker] = []
    busy: dict[Worker, tuple[Case, float]] = {}
    with ExitStack() as stack:
        while waiting or busy:
            while waiting and len(busy) < slots:
                # The threads are the measurement's, since Inductor's CPU code depends on them.
                worker = idle.pop() if idle else stack.enter_context(Worker(threads, NO_COMPILER_POOL))
                worker.send(STEPS + "precompile", waiting[0], device, experiment.seed)
                busy[worker] = waiting.pop(0), time.monotonic() + timeout
            answered = wait([worker.connection for worker in busy], timeout=MEMORY_CHECK_S)
            guard_memory()
            for worker, (case, deadline) in list(busy.items()):
                if worker.connection in answered or time.monotonic() > deadline:
                    with suppress(WorkerError):
                        worker.receive(timeout=0)
                    del busy[worker]
                    idle += [] if worker.closed else [worker]
                    yield case
