"""Inside a worker: the most memory that a piece of work needs, above what was in use before it."""

import gc
import tracemalloc
from collections.abc import Callable
from itertools import accumulate

import torch
from torch.nn import functional

from lstmbench.backends.cuda_graph import capture_stream


class MemoryMeter:
    """Make it before the first call, warm up, and then ask for the `peak` of a later call.

    Libraries allocate their one-off workspaces while warming up, so those are left out. CUDA graphs
    also allocate then, but they hold a call's own memory, so what they hold is counted.
    """

    def __init__(self, device: str) -> None:
        self._on_gpu = device == "cuda"
        if self._on_gpu:
            _allocate_workspaces()
            self._held, self._pooled = _held_on_gpu()

    def peak(self, work: Callable[[], object]) -> int:
        """Bytes. On the CPU this slows `work` down, so never time the same call."""
        if not self._on_gpu:
            return _peak_on_cpu(work)
        held, pooled = _held_on_gpu()
        kept_by_graphs = held - self._held if pooled > self._pooled else 0
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        work()
        torch.cuda.synchronize()
        return torch.cuda.max_memory_allocated() - before + kept_by_graphs


def _peak_on_cpu(work: Callable[[], object]) -> int:
    """The profiler sees tensors; tracemalloc sees NumPy's and Numba's arrays. Their peaks are added."""
    gc.collect()
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        tracemalloc.start()
        try:
            work()
            _, arrays = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert profile.kineto_results is not None
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return arrays + max(accumulate((event.nbytes() for event in events), initial=0))


def _held_on_gpu() -> tuple[int, int]:
    """Bytes that nothing else can use, and the part in graphs' pools, whose free blocks serve no one else."""
    gc.collect()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    pools = [segment for segment in torch.cuda.memory_snapshot() if any(segment["segment_pool_id"])]
    pooled = sum(segment["total_size"] for segment in pools)
    return torch.cuda.memory_allocated() + pooled - sum(each["allocated_size"] for each in pools), pooled


def _allocate_workspaces() -> None:
    """cuBLAS keeps one for each stream and thread, which would land on whoever ran first."""
    capture_stream()
    with torch.enable_grad():
        x, weight, bias = (torch.ones(s, device="cuda", requires_grad=True) for s in ((8, 8), (8, 8), 8))
        functional.linear(x, weight, bias).sum().backward()  # backward has a thread of its own
