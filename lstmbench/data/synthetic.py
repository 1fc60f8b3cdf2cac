"""Two tests of long memory, whose sequences are drawn afresh for each step."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lstmbench.data.interface import Arrays, Batches, Part
from lstmbench.errors import UsageError
from lstmbench.experiments.training import Training

SIDE = 16
EVALUATED = SIDE**2  # sequences in each part
LETTERS, COPIED = 8, 10
BLANK, SIGNAL = LETTERS, LETTERS + 1


@dataclass(frozen=True)
class _Synthetic:
    span: int  # T

    def __post_init__(self) -> None:
        if self.span < 2:
            raise UsageError(f"this task needs a window of at least 2, got {self.span}")

    def batches(self, part: Part, settings: Training) -> Batches:
        if part == "train":
            return Batches(
                settings.steps,
                lambda step: self.draw(np.random.default_rng([2, settings.seed, step]), settings.batch),
            )
        return Batches(1, lambda _: self.draw_evaluated(np.random.default_rng(int(part == "test"))))

    def draw(self, random: np.random.Generator, batch: int) -> Arrays:
        raise NotImplementedError

    def draw_evaluated(self, random: np.random.Generator) -> Arrays:
        return self.draw(random, EVALUATED)

    def _facts(self, length: int, baseline: float) -> dict[str, Any]:
        losses = dict.fromkeys(("val_loss", "test_loss"), baseline)
        return {"sha256": None, "notes": [], "baseline": losses, "evaluated": 2 * EVALUATED * length}


class Adding(_Synthetic):
    """T numbers from 0 to 1, with a mark on one in each half. The answer is the sum of those two."""

    task = "adding"

    def draw(self, random: np.random.Generator, batch: int) -> Arrays:
        inputs, columns = np.zeros((self.span, batch, 2), np.float32), np.arange(batch)
        inputs[..., 0] = random.random((self.span, batch))
        half = self.span // 2
        places = np.stack([random.integers(0, half, batch), random.integers(half, self.span, batch)])
        inputs[places, columns, 1] = 1
        return inputs, inputs[places, columns, 0].sum(0, keepdims=True)

    def draw_evaluated(self, random: np.random.Generator) -> Arrays:
        """The marked pairs lie on a grid, so that the baseline of 1/6 holds for this very sample."""
        inputs, _ = self.draw(random, EVALUATED)
        columns, places = np.nonzero(inputs[..., 1].T)
        pairs = (np.stack(np.divmod(np.arange(EVALUATED), SIDE), 1, dtype=np.float32) + 0.5) / SIDE
        inputs[places, columns, 0] = pairs.ravel()
        return inputs, pairs.sum(1)[None]

    def describe(self) -> dict[str, Any]:
        return self._facts(self.span, 1 / 6) | {
            "task": self.task,
            "name": "the adding problem",
            "summary": f"the sum of two marked numbers among {self.span}",
            "unit": "mean squared error",
            "guess": "always answering 1",
        }


class Copy(_Synthetic):
    """Ten letters of eight, T - 1 blanks, a signal, and ten blanks during which to repeat the letters."""

    task = "copy"

    def draw(self, random: np.random.Generator, batch: int) -> Arrays:
        inputs, targets = np.full((2, self.span + 2 * COPIED, batch), BLANK, np.int64)
        inputs[:COPIED] = targets[-COPIED:] = random.integers(0, LETTERS, (COPIED, batch))
        inputs[-COPIED - 1] = SIGNAL
        return inputs, targets

    def describe(self) -> dict[str, Any]:
        length = self.span + 2 * COPIED
        return self._facts(length, COPIED * math.log(LETTERS) / length) | {
            "task": self.task,
            "name": "the copy task",
            "summary": f"{COPIED} letters, to be repeated after {self.span} steps",
            "unit": "nats a step",
            "guess": "guessing the letters",
        }
