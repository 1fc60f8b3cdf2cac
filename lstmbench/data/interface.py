"""What every task's data offers."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from lstmbench.experiments.training import Training

# "val" tunes. "test" is held out, and only reported.
Part = Literal["train", "val", "test"]
# Inputs and targets, each with time first and the batch second.
Arrays = tuple[np.ndarray, np.ndarray]


class Batches(NamedTuple):
    """A batch depends on its index alone, so both models, and a fit that starts again, get the same ones."""

    length: int
    make: Callable[[int], Arrays]


class Data(Protocol):
    @property
    def task(self) -> str: ...

    def batches(self, part: Part, settings: Training) -> Batches: ...

    def describe(self) -> dict[str, Any]:
        """Belongs among a run's settings, so that no other data can resume it.

        task, name, sha256, summary, notes, the loss's unit, the trivial `guess`, its `baseline` for
        val_loss and test_loss, and the tokens `evaluated` by one validation.
        """
