"""A column to forecast one step ahead, split by time."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lstmbench.data.column import Hints, read_column
from lstmbench.data.interface import Arrays, Batches, Part
from lstmbench.data.text import read_file
from lstmbench.errors import UsageError
from lstmbench.experiments.training import Training

PARTS: tuple[Part, ...] = ("train", "val", "test")
SPLITS = (0.7, 0.85)
MIN_TARGETS, MAX_EVALUATED = 10, 2048  # in each part


@dataclass(frozen=True)
class Series:
    name: str
    sha256: str  # of the file's text in UTF-8, with \n line ends
    column: str
    notes: list[str]
    window: int
    values: np.ndarray
    targets: dict[Part, np.ndarray]  # places in `values`
    task = "forecast"

    def windows(self, targets: np.ndarray) -> Arrays:
        """The values before each target, and the targets."""
        return self.values[targets + np.arange(-self.window, 0)[:, None]], self.values[targets[None]]

    def batches(self, part: Part, settings: Training) -> Batches:
        if part != "train":
            return Batches(1, lambda _: self.windows(self.targets[part]))

        def draw(step: int) -> Arrays:
            random = np.random.default_rng([settings.seed, step])
            return self.windows(random.choice(self.targets[part], settings.batch))

        return Batches(settings.steps, draw)

    def scaling(self) -> dict[str, float]:
        """From the training part alone."""
        seen = self.values[: self.targets["train"][-1] + 1]
        return {"mean": float(seen.mean()), "spread": float(seen.std()), "change": self._last_value("train")}

    def describe(self) -> dict[str, Any]:
        train, val, test = (len(self.targets[part]) for part in PARTS)
        counts = f"{train:,} targets to train on, then {val:,} to tune on, then {test:,} held out"
        return {
            "task": self.task,
            "name": self.name,
            "sha256": self.sha256,
            "summary": f"{len(self.values):,} values of {self.column!r}, forecast one step ahead; {counts}",
            "column": self.column,
            "notes": self.notes,
            "unit": f"RMSE of {self.column}",
            "guess": "repeating the last value",
            "baseline": {"val_loss": self._last_value("val"), "test_loss": self._last_value("test")},
            "evaluated": (val + test) * self.window,
        }

    def _last_value(self, part: Part) -> float:
        """The root mean squared error of repeating it."""
        changes = self.values[self.targets[part]] - self.values[self.targets[part] - 1]
        return float(np.sqrt(np.mean(changes**2)))


def load_series(path: Path, target: str, window: int, hints: Hints) -> Series:
    if hints.decimal not in (None, ".", ","):
        raise UsageError(f"--decimal must be . or , and not {hints.decimal!r}")
    text = read_file(path)
    try:
        column = read_column(text, target, hints)
    except UsageError as error:
        raise UsageError(f"{path.name}: {error}") from None
    places = window + np.flatnonzero(column.follows[window:])
    train, *unseen = np.split(places, [round(share * len(places)) for share in SPLITS])
    if min(map(len, unseen)) < MIN_TARGETS:
        raise UsageError(
            f"{path.name} is too short: {column.name!r} has {len(column.values):,} values, and windows of "
            f"{window} need about {window + 7 * MIN_TARGETS:,} without gaps"
        )
    thinned = [
        part[np.linspace(0, len(part) - 1, min(len(part), MAX_EVALUATED), dtype=int)] for part in unseen
    ]
    targets = dict(zip(PARTS, [train, *thinned], strict=True))
    sha256 = hashlib.sha256(text.encode()).hexdigest()
    series = Series(path.name, sha256, column.name, column.notes, window, column.values, targets)
    if not series.scaling()["change"]:
        raise UsageError(f"{path.name}: {column.name!r} never changes in the first 70% of its rows")
    return series
