import numba
import numpy as np
import pytest
import torch

from lstmbench.runtime.memory import MemoryMeter

MIB = 2**20


@numba.njit
def in_a_kernel(size):
    return np.ones(size, np.uint8).sum()


ALLOCATORS = {
    "torch": lambda size: torch.ones(size, dtype=torch.uint8),
    "numpy": lambda size: np.ones(size, np.uint8),
    "numba": in_a_kernel,
}


@pytest.mark.parametrize("library", ALLOCATORS)
def test_64_mib_more_is_reported_in_any_order(library):
    allocate, meter = ALLOCATORS[library], MemoryMeter("cpu")
    allocate(1)
    peaks = [meter.peak(lambda size=size: allocate(size * MIB)) / MIB for size in (65, 1, 65)]
    assert peaks == pytest.approx([65, 1, 65], abs=0.05)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_the_peak_leaves_out_what_was_there_and_what_was_freed(device):
    weights = torch.ones(4 * MIB, device=device, requires_grad=True)
    meter = MemoryMeter(device)

    def work():
        for _ in range(3):
            torch.autograd.grad(weights * 2, weights, weights.detach())

    work()
    assert meter.peak(work) / MIB == pytest.approx(32, abs=0.1)  # the output and the gradient
