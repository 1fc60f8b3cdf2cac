"""Builds real machine code for each architecture, with no GPU."""

import re
import subprocess

import pytest
import torch
import triton
from hypothesis import given
from hypothesis import strategies as st
from triton.backends.compiler import GPUTarget

from lstmbench.kernels.gpu import launch
from lstmbench.kernels.gpu.plan import Gpu, Layer, choose
from lstmbench.kernels.weights import Weights

GPUS = {80: Gpu(108, 166_912), 89: Gpu(128, 101_376), 90: Gpu(132, 232_448)}
PRECISIONS = {
    "float32": torch.float32,
    "tf32": torch.float32,
    "bfloat16": torch.bfloat16,
    "float16": torch.float16,
}
# Bytes a thread. Some spills are on the way in, once; a layout gone wrong spills tens of kilobytes.
MAX_STACK = 1024


class Driver:
    def __init__(self, capability):
        self.get_current_target = lambda: GPUTarget("cuda", capability, 32)
        self.get_current_device = lambda: f"sm_{capability}"  # Triton keeps one cache for each
        self.get_current_stream = lambda _device: 0


class BuildOnly:
    def __init__(self, kernel):
        self.kernel, self.built = kernel, None

    def __getitem__(self, grid):
        return lambda *args, **options: setattr(
            self, "built", self.kernel.warmup(*args, grid=grid, **options)
        )


def build(monkeypatch, capability, plan, dtype):
    monkeypatch.setattr(triton.runtime.driver, "_active", Driver(capability))
    kernels = {name: BuildOnly(getattr(launch, name)) for name in ("forward_kernel", "backward_kernel")}
    for name, kernel in kernels.items():
        monkeypatch.setattr(launch, name, kernel)
    monkeypatch.setattr(launch, "choose", lambda *_: plan)
    hidden = plan.hidden
    gates, cell = torch.zeros(4 * hidden, dtype=dtype), torch.zeros(hidden, dtype=dtype)
    norms = (gates, gates, cell, cell) if plan.layer_norm else ()
    weights = Weights(gates[:, None], gates.outer(cell), gates, gates, None, *norms)
    x, state = torch.zeros(1, 1, 1, dtype=dtype), torch.zeros(1, 1, hidden, dtype=dtype)
    y, _, _, saved = launch.forward(x, None, state, state, weights, save=True)
    launch.backward(x, None, state, weights, saved, (y, state, state), overwrite=True)
    return [kernel.built for kernel in kernels.values()]


def stack_bytes(kernel, path):
    path.write_bytes(kernel.asm["cubin"])
    usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", path], text=True)
    return int(re.search(r"STACK:(\d+)", usage)[1])


def configurations():
    """The few that always run meet every size, GPU and precision; `-m all_builds` runs the rest."""
    sizes = [(64, 999), (128, 256), (256, 32), (256, 256), (512, 64), (768, 16), (1024, 16), (2048, 64)]
    every = [
        (c, p, *size, norm) for size in sizes for norm in (True, False) for p in PRECISIONS for c in GPUS
    ]
    return [
        pytest.param(*each, marks=[] if n % 23 == 0 else pytest.mark.all_builds)
        for n, each in enumerate(every)
    ]


@pytest.mark.parametrize(("capability", "precision", "hidden", "batch", "layer_norm"), configurations())
def test_fits_shared_memory_and_registers(
    monkeypatch, tmp_path, capability, precision, hidden, batch, layer_norm
):
    gpu = GPUS[capability]
    plan = choose(Layer(hidden, layer_norm, precision == "float32"), batch, gpu)
    for kernel in build(monkeypatch, capability, plan, PRECISIONS[precision]):
        assert kernel.metadata.shared <= gpu.shared_bytes
        assert stack_bytes(kernel, tmp_path / "kernel.cubin") <= MAX_STACK


@given(
    layer=st.builds(Layer, st.integers(1, 1600), st.booleans(), st.booleans()),
    batch=st.integers(1, 600),
    gpu=st.builds(Gpu, st.integers(1, 200), st.sampled_from([gpu.shared_bytes for gpu in GPUS.values()])),
)
def test_a_plan_covers_the_layer_and_its_teams_run_at_once(layer, batch, gpu):
    plan = choose(layer, batch, gpu)
    assert plan.team * plan.rows >= plan.team_rows
    if plan.team > 1:
        assert 0 < plan.wave * plan.team <= gpu.multiprocessors
        assert plan.team * plan.block_outputs * plan.chunks * plan.chunk >= 4 * layer.hidden**2
