from types import SimpleNamespace

import psutil
import pynvml
import pytest

from lstmbench.runtime.disturbance import CpuWatch, GpuWatch


@pytest.mark.parametrize(
    ("processes", "reasons", "note"),
    [
        (2, 0x1, ""),
        (3, 0x0, "another process was on the GPU"),
        (2, 0x4, "the GPU was throttled by the power cap"),
        (2, 0x40, "the GPU was throttled by heat"),
    ],
)
def test_strangers_and_throttling_on_the_gpu_are_noted(monkeypatch, processes, reasons, note):
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", lambda uuid: uuid)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetComputeRunningProcesses", lambda gpu: [None] * processes)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCurrentClocksThrottleReasons", lambda gpu: reasons)
    watch = GpuWatch("GPU-0", workers=[1, 2])
    watch.sample()
    assert watch.note() == note


@pytest.mark.parametrize(("busy", "note"), [(0, ""), (1000, "other processes used 100% of the CPU")])
def test_other_load_on_the_cpu_is_noted(monkeypatch, busy, note):
    core = SimpleNamespace(user=0, nice=0, system=0)
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu: [core] * psutil.cpu_count())
    watch = CpuWatch(workers=[])
    core.user += busy
    assert watch.note() == note
