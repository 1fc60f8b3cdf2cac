import os

import psutil
import pytest
import torch

from lstmbench.errors import UsageError
from lstmbench.runtime import device
from lstmbench.runtime.machine import allocated_cores


@pytest.mark.parametrize(
    ("allowed", "files", "cores"),
    [
        (32, {}, 16),
        (1, {}, 1),
        (32, {"cpu.max": "max 100000\n"}, 16),
        (32, {"cpu.max": "250000 100000\n"}, 2),
        (32, {"cpu.max": "50000 100000\n"}, 1),
        (32, {"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        (32, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
    ],
)
def test_threads_follow_the_allocation(tmp_path, monkeypatch, allowed, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(allowed)), raising=False)
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 16)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert allocated_cores(tmp_path) == cores


@pytest.fixture
def cpu_build(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(device, "_has_nvidia_gpu", lambda: True)


@pytest.mark.usefixtures("cpu_build")
def test_a_gpu_beside_a_cpu_build_stops_the_run_unless_the_cpu_was_chosen(monkeypatch):
    with pytest.raises(UsageError, match=r"has an NVIDIA GPU.*CPU build; install a CUDA build.*--device cpu"):
        device.select("auto")
    assert device.select("cpu") == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert device.select("auto") == "cpu"


@pytest.mark.usefixtures("cpu_build")
def test_an_old_driver_is_named(monkeypatch):
    def fail(*args, **kwargs):
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040). Please update")

    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(UsageError, match=r"too old \(found version 11040\)\); update the driver"):
        device.select("auto")


@pytest.mark.usefixtures("cpu_build")
def test_without_a_gpu_the_cpu_is_used_unless_cuda_was_asked_for(monkeypatch):
    monkeypatch.setattr(device, "_has_nvidia_gpu", lambda: False)
    assert device.select("auto") == "cpu"
    with pytest.raises(UsageError, match="no NVIDIA GPU"):
        device.select("cuda")


@pytest.mark.cuda
def test_the_gpu_is_picked_and_described():
    machine, versions = device.probe("auto")
    torch.set_flush_denormal(False)
    assert (machine["device"], machine["gpu"]) == ("cuda", torch.cuda.get_device_name())
    assert versions["cudnn"]


def test_tf32_is_set_alike_through_the_old_switches_and_the_new(request):
    cuda, cudnn = torch.backends.cuda, torch.backends.cudnn
    request.addfinalizer(lambda: setattr(cudnn, "allow_tf32", True))
    for allowed, precision in ((True, "tf32"), (False, "ieee")):
        device.set_tf32(allowed)
        assert cuda.matmul.fp32_precision == cudnn.rnn.fp32_precision == precision
        assert cuda.matmul.allow_tf32 == cudnn.allow_tf32 == allowed
