"""One step of inference through a stack, again and again, with all that depends only on shapes done once."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lstmbench.kernels.cpu import jobs, launch, plan, threads
from lstmbench.kernels.cpu.library import host_library
from lstmbench.kernels.weights import Weights

_BYTES = 4
# The job's fields for a call's first six tensors.
_FIELDS = ("x", "first_h", "first_c", "y", "last_h", "last_c")


def suits(x: Tensor, h: Tensor, c: Tensor, stack: Sequence[Weights]) -> bool:
    """x is [1, B, I]. A larger batch would pack the weights, and keep that copy alive between calls."""
    tensors = (x, h, c, *(tensor for weights in stack for tensor in weights if tensor is not None))
    return x.shape[1] <= plan.FEW_TOKENS and all(
        t.dtype is torch.float32 and t.is_contiguous() for t in tensors
    )


class Stepper:
    """The caller must see to it that every call's tensors are laid out as the first ones were."""

    def __init__(self, x: Tensor, h: Tensor, c: Tensor, stack: Sequence[Weights]) -> None:
        self._threads = threads.available()
        self._workspaces: list[Tensor] = []
        self._idle = [[self._layer(n, x, h, c, stack) for n in range(len(stack))]]

    def _layer(self, n: int, x: Tensor, h: Tensor, c: Tensor, stack: Sequence[Weights]) -> Any:
        """A job, and for each word of it that a call must fill in: its place, its source and an offset."""
        given, weights = h[:1] if n else x, stack[n]
        steps, sizes = launch.describe(given, None, h, weights)
        split = plan.recurrence(host_library().geometry, sizes, 1, steps[1], self._threads, True)
        self._workspaces.append(workspace := torch.empty(split.size, dtype=torch.float32, device="cpu"))
        words = [*steps, *sizes, *split, *launch.view(given), *launch.view(h)]
        words += [0] * (jobs.words_in(jobs.Forward) - len(words))
        words[jobs.place_of(jobs.Forward, "workspace")] = workspace.data_ptr()
        job = threads.Job(host_library().kernels["forward"], split.teams * split.members, split.teams, *words)

        h_bytes, c_bytes = (state[0].numel() * _BYTES for state in (h, c))
        sources = [(4, (n - 1) * h_bytes) if n else (0, 0), (1, n * h_bytes), (2, n * c_bytes)]
        # Every layer writes y, and the last one's stays. The next layer reads the same values in the last h.
        sources += [(3, 0), (4, n * h_bytes), (5, n * c_bytes)]
        places = [jobs.place_of(jobs.Forward, field) for field in _FIELDS]
        first_weight = jobs.place_of(jobs.Forward, "weight_ih")
        places += [first_weight + field for field, tensor in enumerate(weights) if tensor is not None]
        before = len(_FIELDS) + sum(tensor is not None for earlier in stack[:n] for tensor in earlier)
        sources += [(before + k, 0) for k in range(len(places) - len(_FIELDS))]
        return job, [
            (threads.JOB_START + place, *source) for place, source in zip(places, sources, strict=True)
        ]

    def __call__(self, *tensors: Tensor) -> bool:
        """Takes x, h, c, the three results to fill, and the weights. False if it cannot run now."""
        if self._threads != threads.available():
            return False
        try:
            layers = self._idle.pop()
        except IndexError:  # another thread is using the workspaces
            return False
        addresses = list(map(Tensor.data_ptr, tensors))
        for job, fills in layers:
            words = job.words
            for place, source, offset in fills:
                words[place] = addresses[source] + offset
            job.run()
        self._idle.append(layers)
        return True
