"""Inside a worker: picks the device, and sets every switch that would tilt a comparison."""

import os
import warnings
from typing import Any

import pynvml
import torch

from lstmbench.backends import UnsupportedError
from lstmbench.errors import UsageError

DTYPES = {
    "float32": torch.float32,
    "tf32": torch.float32,
    "bfloat16": torch.bfloat16,
    "float16": torch.float16,
}


def configure(device: str, dtype: str = "float32") -> torch.dtype:
    """Sets denormal flushing and TF32, and gives the tensors' dtype. `Worker` has set the threads.

    Call it before any other work: threads take their denormal mode from the one that creates them.
    """
    tf32 = dtype == "tf32"
    if tf32 and (device != "cuda" or torch.cuda.get_device_capability() < (8, 0)):
        raise UnsupportedError("tf32 needs an NVIDIA GPU of compute capability 8.0 or later")
    torch.set_flush_denormal(True)
    set_tf32(tf32)
    return DTYPES[dtype]


def set_tf32(allowed: bool) -> None:
    """By default cuDNN uses TF32 and matmul does not."""
    backends: Any = torch.backends
    # Lightning and Inductor still read the older switches, which raise if they contradict the newer.
    backends.cuda.matmul.allow_tf32 = backends.cudnn.allow_tf32 = allowed
    for library in (backends.cuda.matmul, backends.cudnn.rnn, backends.cudnn.conv):
        library.fp32_precision = "tf32" if allowed else "ieee"


def synchronize(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def check_devices(device: str, wanted: int) -> None:
    if device == "cuda" and wanted > torch.cuda.device_count():
        raise UsageError(f"{wanted} GPUs were asked for, and torch sees {torch.cuda.device_count()}")


def gpu_uuid(device: str) -> str:
    """By which the parent watches the GPU. Empty on a CPU."""
    return f"GPU-{torch.cuda.get_device_properties(0).uuid}" if device == "cuda" else ""


def select(asked: str) -> str:
    """A GPU that torch cannot use stops the run, since CPU figures would answer another question."""
    if asked == "cpu":
        return "cpu"
    problem = _cuda_problem()
    if problem is None:
        return "cuda"
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not hidden and _has_nvidia_gpu():
        raise UsageError(f"this machine has an NVIDIA GPU, but {problem}, or pass --device cpu")
    if asked == "cuda":
        cause = "CUDA_VISIBLE_DEVICES hides every GPU" if hidden else "no NVIDIA GPU with a driver was found"
        raise UsageError(f"--device cuda was asked for, but {cause}")
    return "cpu"


def probe(asked: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """What only torch can say about the machine, and about the versions."""
    machine: dict[str, Any] = {"device": select(asked), "gpu": None}
    machine |= {"cpu_capability": torch.backends.cpu.get_cpu_capability()}
    machine |= {"flush_denormal": torch.set_flush_denormal(True)}
    versions: dict[str, Any] = {"torch": str(torch.__version__)}
    if machine["device"] == "cuda":
        gpu = torch.cuda.get_device_properties(0)
        machine |= {"gpu": gpu.name, "gpu_memory_bytes": gpu.total_memory}
        machine |= {"gpu_capability": f"{gpu.major}.{gpu.minor}"}
        versions |= {"cuda": torch.version.cuda, "cudnn": torch.backends.cudnn.version()}
    return machine, versions


def _cuda_problem() -> str | None:
    """The cause and the fix, if torch cannot run a kernel."""
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} is a CPU build; install a CUDA build (see TORCH in the Makefile)"
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device="cuda").add(1).item()
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0]
        fix = "update the driver or install a torch built for this GPU and driver"
        return f"torch {torch.__version__} (CUDA {torch.version.cuda}) cannot use it ({cause}); {fix}"
    return None


def _has_nvidia_gpu() -> bool:
    try:
        pynvml.nvmlInit()
        return pynvml.nvmlDeviceGetCount() > 0
    except pynvml.NVMLError as error:
        # A driver that was upgraded without a reboot is broken, but has a GPU behind it.
        return error.value == pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH
