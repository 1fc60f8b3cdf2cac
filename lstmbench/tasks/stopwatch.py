"""Adds up stretches of a device's time without making the host wait for it."""

import time
from typing import Any

import torch


class Stopwatch:
    """On a GPU its marks are events in the stream, so queued work counts when it runs."""

    def __init__(self, device: torch.device) -> None:
        self._on_gpu = device.type == "cuda"
        self._marks: list[Any] = []

    def mark(self) -> None:
        """Starts a stretch, or ends the one that is running."""
        if self._on_gpu:
            event = torch.cuda.Event(enable_timing=True)
            event.record()
            self._marks.append(event)
        else:
            self._marks.append(time.perf_counter())

    def take(self) -> float:
        """The seconds in all stretches since the last call. Waits for the device."""
        marks, self._marks = self._marks, []
        stretches = zip(marks[::2], marks[1::2], strict=True)
        if self._on_gpu:
            torch.cuda.synchronize()
            return sum(start.elapsed_time(end) for start, end in stretches) / 1000
        return sum(end - start for start, end in stretches)
