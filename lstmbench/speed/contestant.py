"""The steps of a case, as a worker runs them for the parent. A worker holds one case at a time."""

import gc
import time
import warnings
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from lstmbench.backends import cuda_graph
from lstmbench.backends.cuda_graph import WARM_UP_CALLS
from lstmbench.peers import PEERS
from lstmbench.results.records import Case
from lstmbench.runtime import caches
from lstmbench.runtime.device import configure, gpu_uuid
from lstmbench.runtime.memory import MemoryMeter
from lstmbench.speed import ceiling, modules, parity, timer
from lstmbench.speed.workload import Workload, workload_for

_CUDNN_COPIES = "not part of single contiguous chunk of memory"


@dataclass
class _Entry:
    case: Case
    workload: Workload
    meter: MemoryMeter


_current: list[_Entry] = []


def prepare(device: str, plugins: tuple[str, ...], files: dict[str, Path]) -> str:
    """Does what no backend should be charged for. Gives the GPU's UUID, by which the parent watches it."""
    configure(device)
    modules.FILES.update(files)
    for module in plugins:
        import_module(module)
    timer.unused_fixture()
    x = torch.ones(1, device=device, requires_grad=True)
    torch.autograd.grad(x * x, x, x)  # the first pushed gradient imports SymPy
    return gpu_uuid(device)


def write_references(paths: dict[Case, Path], device: str, seed: int) -> None:
    for case, path in paths.items():
        with path.open("wb") as file:  # given a path, torch would not say that the disk is full
            torch.save(parity.reference(case, device, seed), file)
    forget()


def precompile(case: Case, device: str, seed: int) -> None:
    enter(case, device, seed).run()
    forget()


def start(case: Case, device: str, seed: int) -> tuple[list[float], dict[str, Any]]:
    """The seconds of each warm-up call, and the fields of the record that they reveal."""
    workload = enter(case, device, seed)
    cached = caches.count_files(case.backend)
    seconds = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(WARM_UP_CALLS):
            began = time.perf_counter()
            workload.run()
            seconds.append(time.perf_counter() - began)
    compiled = caches.count_files(case.backend) != cached
    return seconds, {
        "startup_cache": "none" if cached is None else "cold" if compiled else "warm",
        "copies_weights": any(_CUDNN_COPIES in str(warning.message) for warning in caught or ()),
        "fp32_precision": torch.backends.cuda.matmul.fp32_precision if device == "cuda" else "",
        "kernel": workload.kernel(),
    }


def results() -> dict[str, torch.Tensor]:
    return _current[0].workload.results()


def check(path: Path) -> tuple[float, float, str | None]:
    """The error, its tolerance, and any problem. A `Parity` would load torch in the parent."""
    expected = torch.load(path, map_location="cpu", mmap=True, weights_only=True)
    verdict = parity.judge(results(), expected)
    return verdict.error, verdict.tolerance, verdict.problem


def turn(rounds: int, warm_ups: int) -> list[float]:
    workload = _current[0].workload
    seconds = timer.time_calls(workload.run, rounds, warm_ups)
    if workload.device == "cpu" and torch.get_num_threads() > 1:
        _wait_for_idle_threads()
    return seconds


def measure_ceiling(device: str, dtype: str) -> float | None:
    gflops = ceiling.gflops(device, dtype)
    if device == "cpu":
        _wait_for_idle_threads()
    return gflops


def peak_bytes() -> int | None:
    entry = _current[0]
    unseen = entry.case.backend in PEERS  # they have allocators of their own
    return None if unseen else entry.meter.peak(entry.workload.run)


def forget() -> None:
    """Frees the case's memory, and what the compilers learnt from it, so that order cannot matter."""
    backend = _current.pop().case.backend if _current else ""
    cuda_graph.forget_recordings()
    if backend.startswith("compile"):
        torch.compiler.reset()
    if backend.startswith("script"):
        # It specialises on the first shapes that it sees, and after a few it stops fusing.
        import_module("lstmbench.backends.script").scripted_unroll._debug_flush_compilation_cache()
    gc.collect()
    torch.cuda.empty_cache()


def enter(case: Case, device: str, seed: int) -> Workload:
    workload = workload_for(case, device, seed)
    _current[:] = [_Entry(case, workload, MemoryMeter(device))]
    return workload


def _wait_for_idle_threads(window_s: float = 0.005, limit_s: float = 0.5) -> None:
    """OpenMP's threads spin for a while after their work, on the cores that the next worker needs."""
    for _ in range(round(limit_s / window_s)):
        before = time.process_time()
        time.sleep(window_s)
        if time.process_time() - before < window_s / 5:
            return
