"""Everything that tells one fit from another on the same data."""

from dataclasses import asdict
from typing import NamedTuple

from lstmbench.data.interface import Data
from lstmbench.experiments.training import Training
from lstmbench.results.training import TrainingRecord


class Arm(NamedTuple):
    backend: str
    layer_norm: bool
    settings: Training
    tuning: bool = False

    @property
    def name(self) -> str:
        """Of its folder."""
        kind = "layernorm" if self.layer_norm else "plain"
        return f"{'tuning-' * self.tuning}{kind}-rate{self.settings.learning_rate}-seed{self.settings.seed}"

    def record(self, data: Data) -> TrainingRecord:
        """Still without results."""
        return TrainingRecord(
            self.backend, self.layer_norm, asdict(self.settings), data.describe(), self.tuning
        )

    def made(self, record: TrainingRecord) -> bool:
        same = all(record.settings[key] == getattr(self.settings, key) for key in ("learning_rate", "seed"))
        return same and (record.backend, record.layer_norm) == (self.backend, self.layer_norm)

    def __str__(self) -> str:
        return f"{'LayerNorm' if self.layer_norm else 'plain'} on {self.backend}"
