"""A text as numbers, split into a part to train on and a later part to validate on."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lstmbench.errors import UsageError
from lstmbench.tasks.settings import Training
from lstmbench.tasks.text import read_text

# The logits of one window grow with the alphabet.
MAX_SYMBOLS = 20_000
# The last tenth is held out, up to this much: more would cost time and hardly change the loss.
MAX_VALIDATION = 250_000


@dataclass(frozen=True)
class Corpus:
    name: str
    sha256: str  # of the text in UTF-8, with \n line ends
    symbols: str
    train: np.ndarray
    validation: np.ndarray

    def describe(self) -> dict[str, Any]:
        """Belongs among a run's settings, so that no other text can resume it."""
        sizes = {"characters": len(self.train) + len(self.validation), "symbols": len(self.symbols)}
        return {"name": self.name, "sha256": self.sha256, **sizes, "baseline_loss": self.baseline_loss}

    @cached_property
    def baseline_loss(self) -> float:
        """The validation loss of guessing each character by its frequency alone."""
        pieces = np.array_split(self.train, 64)  # `bincount` widens what it counts to 64 bits
        counts = 1 + np.sum([np.bincount(piece, minlength=len(self.symbols)) for piece in pieces], axis=0)
        return round(float(-np.log(counts / counts.sum())[self.validation].mean()), 4)


def load_corpus(source: str, *uses: Training) -> Corpus:
    """Raises `UsageError` unless the text suits each of the settings in `uses`."""
    name, text = read_text(source)
    for use in uses:
        if len(text) < (needed := 10 * (use.batch * use.window + 1)):
            raise UsageError(
                f"{name!r} is too short: it has {len(text):,} characters, and {use.batch} streams "
                f"in windows of {use.window} need {needed:,}"
            )
    symbols = "".join(sorted(set(text)))
    if not 2 <= len(symbols) <= MAX_SYMBOLS:
        raise UsageError(f"{name!r} needs 2 to {MAX_SYMBOLS:,} different characters, not {len(symbols):,}")
    sha256 = hashlib.sha256(text.encode()).hexdigest()
    # Each character becomes the one whose code is its index, so that a codec can write the array.
    text = text.translate({ord(symbol): index for index, symbol in enumerate(symbols)})
    codec, dtype = ("latin-1", "u1") if len(symbols) <= 256 else ("utf-16-le", "<i2")
    tokens = np.frombuffer(bytearray(text, codec), dtype)
    split = len(tokens) - min(len(tokens) // 10, MAX_VALIDATION)
    return Corpus(name, sha256, symbols, tokens[:split], tokens[split:])
