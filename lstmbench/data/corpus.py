"""A text as numbers: a part to train on, and two later parts to tune on and to report."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lstmbench.data.interface import Arrays, Batches, Part
from lstmbench.data.text import read_text
from lstmbench.errors import UsageError
from lstmbench.experiments.training import Training

# The logits of one window grow with the alphabet.
MAX_SYMBOLS = 20_000
# The last tenth is kept from training, up to this much: more would cost time and hardly change the loss.
MAX_UNSEEN = 250_000
_PIECE = 2**20  # characters that are widened to four or eight bytes at a time


@dataclass(frozen=True)
class Corpus:
    name: str
    sha256: str  # of the text in UTF-8, with \n line ends
    symbols: str
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray
    task = "text"

    def batches(self, part: Part, settings: Training) -> Batches:
        """Column b of each window goes on where column b of the one before stopped. The last may be short."""
        tokens = getattr(self, part)
        length = (len(tokens) - 1) // settings.batch
        # Streams overlap by one token, as each one's last target is the next one's first input.
        streams = np.lib.stride_tricks.sliding_window_view(tokens, length + 1)[::length][: settings.batch].T
        starts = range(0, length, settings.window)

        def window(index: int) -> Arrays:
            piece = streams[starts[index] : starts[index] + settings.window + 1].astype(np.int64, order="C")
            return piece[:-1], piece[1:]

        return Batches(len(starts), window)

    def describe(self) -> dict[str, Any]:
        unseen = len(self.val) + len(self.test)
        return {
            "task": self.task,
            "name": self.name,
            "sha256": self.sha256,
            "summary": f"{len(self.train) + unseen:,} characters, {len(self.symbols):,} different ones",
            "notes": [],
            "unit": "nats a character",
            "guess": "guessing from how common each character is",
            "baseline": self._baseline,
            "evaluated": unseen,
        }

    @cached_property
    def _baseline(self) -> dict[str, float]:
        counts = np.ones(len(self.symbols))
        for start in range(0, len(self.train), _PIECE):
            counts += np.bincount(self.train[start : start + _PIECE], minlength=len(counts))
        surprise = -np.log(counts / counts.sum())
        return {
            f"{part}_loss": round(float(surprise[getattr(self, part)].mean()), 4) for part in ("val", "test")
        }


def load_corpus(source: str | None, *uses: Training) -> Corpus:
    """Raises `UsageError` unless the text suits each of the settings in `uses`."""
    name, text = read_text(source)
    for use in uses:
        if len(text) < (needed := 10 * max(use.batch * use.window + 1, 4 * use.batch + 4)):
            raise UsageError(
                f"{name!r} is too short: it has {len(text):,} characters, and {use.batch} streams "
                f"in windows of {use.window} need {needed:,}"
            )
    symbols = "".join(sorted(set(text)))
    if not 2 <= len(symbols) <= MAX_SYMBOLS:
        raise UsageError(f"{name!r} needs 2 to {MAX_SYMBOLS:,} different characters, not {len(symbols):,}")
    index = np.zeros(ord(symbols[-1]) + 1, np.min_scalar_type(len(symbols) - 1))
    index[list(map(ord, symbols))] = range(len(symbols))
    tokens, digest = np.empty(len(text), index.dtype), hashlib.sha256()
    for start in range(0, len(text), _PIECE):
        piece = text[start : start + _PIECE]
        digest.update(piece.encode())
        tokens[start : start + _PIECE] = index[np.frombuffer(piece.encode("utf-32-le"), "<u4")]
    train, unseen = np.split(tokens, [len(tokens) - min(len(tokens) // 10, MAX_UNSEEN)])
    # Passages go to either part in turn, so that the two are equally hard.
    passages = np.array_split(unseen, 2 * max(1, min(50, len(unseen) // 2000)))
    val, test = (np.concatenate(passages[first::2]) for first in (0, 1))
    return Corpus(name, digest.hexdigest(), symbols, train, val, test)
