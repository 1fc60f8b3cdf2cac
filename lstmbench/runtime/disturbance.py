"""Watches for what would bend a group's times: other work on the device, and throttled clocks."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress

import psutil
import pynvml

# Bits of NVML's throttle reasons. The rest mean an idle GPU or clocks that someone chose.
_THROTTLES = {"the power cap": 0x4, "a hardware slowdown": 0x8 | 0x80, "heat": 0x20 | 0x40}
# Other processes may use this share of the cores before it is worth a note.
_TOLERATED_LOAD = 0.2


class GpuWatch:
    def __init__(self, uuid: str, workers: Sequence[int]) -> None:
        self._uuid, self._ours = uuid, len(workers)
        self._notes: set[str] = set()

    def sample(self) -> None:
        try:
            pynvml.nvmlInit()
            gpu = pynvml.nvmlDeviceGetHandleByUUID(self._uuid)
            # Counted, not matched: in a container the driver's process ids are not ours.
            if len(pynvml.nvmlDeviceGetComputeRunningProcesses(gpu)) > self._ours:
                self._notes.add("another process was on the GPU")
            reasons = pynvml.nvmlDeviceGetCurrentClocksThrottleReasons(gpu)
            self._notes |= {
                f"the GPU was throttled by {why}" for why, bits in _THROTTLES.items() if reasons & bits
            }
        except pynvml.NVMLError:
            self._notes.add("the driver would not say whether the GPU was shared or throttled")

    def note(self) -> str:
        return "; ".join(sorted(self._notes))


class CpuWatch:
    def __init__(self, workers: Sequence[int]) -> None:
        self._ours = [psutil.Process(pid) for pid in (os.getpid(), *workers)]
        self._cores = getattr(self._ours[0], "cpu_affinity", lambda: range(os.cpu_count() or 1))()
        self._began, self._before = time.monotonic(), self._seconds_of_others()

    def sample(self) -> None:
        """The kernel keeps the totals."""

    def note(self) -> str:
        available = (time.monotonic() - self._began) * len(self._cores)
        load = min(1.0, (self._seconds_of_others() - self._before) / available)
        return f"other processes used {load:.0%} of the CPU" if load > _TOLERATED_LOAD else ""

    def _seconds_of_others(self) -> float:
        cores = [times for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in self._cores]
        seconds = sum(core.user + core.nice + core.system + getattr(core, "steal", 0) for core in cores)
        for process in self._ours:
            with suppress(psutil.NoSuchProcess):
                # A worker that crashed and was reaped goes on counting, as the parent's child.
                seconds -= sum(process.cpu_times()[:4])
        return seconds
