"""Inside a worker: the most multiply-adds that the device does when it does nothing else."""

from collections.abc import Callable

import torch

from lstmbench.kernels.cpu import launch
from lstmbench.runtime.device import configure
from lstmbench.speed import timer

_GPU_SIZE = 4096
_CPU_OPERATIONS_A_THREAD = 5e8


def gflops(device: str, dtype: str) -> float | None:
    """The best of a few bursts. None on a CPU below float32, where our tile is not the limit."""
    if device == "cpu" and dtype != "float32":
        return None
    burst, operations = _on_gpu(dtype) if device == "cuda" else launch.multiply_adds(_CPU_OPERATIONS_A_THREAD)
    return operations / min(timer.time_calls(burst, rounds=5, warm_ups=1)) / 1e9


def _on_gpu(dtype: str) -> tuple[Callable[[], None], int]:
    a, b, out = torch.randn(3, _GPU_SIZE, _GPU_SIZE, device="cuda", dtype=configure("cuda", dtype))

    def burst() -> None:
        for _ in range(4):
            torch.mm(a, b.T, out=out)
        torch.cuda.synchronize()

    return burst, 4 * 2 * _GPU_SIZE**3
