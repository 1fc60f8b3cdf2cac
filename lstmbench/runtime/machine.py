"""Chooses the device and the threads, and describes the machine and the code, naming no user or host."""

import hashlib
import math
import os
import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from lstmbench.errors import UsageError, unknown
from lstmbench.runtime.worker import Worker, WorkerError

DEVICES = ("auto", "cpu", "cuda")
PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("lstmbench", "lightning", "numba", "numpy", "pytest-benchmark", "triton", "jax", "onnxruntime")


def describe(device: str = "auto", threads: int | None = None) -> dict[str, Any]:
    """The part of run.json that `RunFolder.start` calls the description. It takes a few seconds.

    machine: device ("cpu" or "cuda"), threads, cpu, cpu_capability, cores, memory_bytes, system,
    flush_denormal, gpu (its name, or None), and with one gpu_memory_bytes and gpu_capability.
    """
    if device not in DEVICES:
        raise unknown("device", device, DEVICES)
    threads = threads or allocated_cores()
    with Worker(threads) as worker:
        worker.send("lstmbench.runtime.device:probe", device)
        host = {"threads": threads, "cpu": _cpu_name(), "cores": allocated_cores()}
        host |= {"memory_bytes": psutil.virtual_memory().total}
        host |= {"system": f"{platform.system()} {platform.machine()}"}
        installed = {(each.name or "").lower().replace("_", "-"): each for each in metadata.distributions()}
        libraries = {name: installed[name].version for name in _LIBRARIES if name in installed}
        try:
            machine, versions = worker.receive(timeout=300)
        except WorkerError as error:
            raise UsageError(f"torch does not start here: {error.reason}") from None
    return {
        "machine": machine | host,
        "versions": {"python": platform.python_version()} | versions | libraries,
        "commit": _commit(),
        "source_sha256": source_hash(),
    }


def summary(machine: dict[str, Any]) -> str:
    """One line that says where the run happens."""
    if machine["device"] == "cuda":
        return f"Running on the GPU: {machine['gpu']}"
    return (
        f"Running on the CPU: {machine['cpu']} ({machine['cpu_capability']}), threads: {machine['threads']}"
    )


def allocated_cores(cgroup: Path = Path("/sys/fs/cgroup"), *, logical: bool = False) -> int:
    """Physical or logical cores, within this process's affinity and its container's quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limits = [allowed, psutil.cpu_count(logical=logical) or allowed]
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, then v1
        if (cgroup / names[0]).exists():
            quota, period = " ".join((cgroup / name).read_text() for name in names).split()
            if quota.isdigit():
                limits.append(max(1, math.floor(int(quota) / int(period))))
    return min(limits)


def source_hash() -> str:
    """Identifies the code where there is no commit, or where the checkout has been edited."""
    digest = hashlib.sha256()
    for file in sorted(PACKAGE.rglob("*.py")):
        digest.update(f"{file.relative_to(PACKAGE).as_posix()}\0".encode() + file.read_bytes())
    return digest.hexdigest()


def _commit() -> str | None:
    """A copy of the checkout without its .git can be told its commit through LSTMBENCH_COMMIT."""
    if not (PACKAGE.parent / ".git").exists():
        return os.environ.get("LSTMBENCH_COMMIT")
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return subprocess.run(command, cwd=PACKAGE, capture_output=True, text=True).stdout.strip() or None


def _cpu_name() -> str:
    import cpuinfo

    return cpuinfo.get_cpu_info().get("brand_raw", platform.machine())
