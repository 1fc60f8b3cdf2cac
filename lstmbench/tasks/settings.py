"""An experiment's `[fit]` and `[convergence]` tables. A bad value raises `ValueError`, naming its key."""

import math
from dataclasses import dataclass, fields

from lstmbench import backends


@dataclass(frozen=True, kw_only=True)
class Training:
    """A character language model, and how it is trained."""

    steps: int
    embedding: int = 64
    hidden_size: int = 128
    layers: int = 2
    batch: int = 50
    window: int = 50  # characters that each gradient flows back through
    learning_rate: float = 0.006
    clip: float = 1.0  # the limit on the gradient's norm
    seed: int = 0
    timeout_s: float = 300.0  # a fit that makes no progress for this long has hung

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**63:
            raise ValueError(f"seed must be at least 0 and less than 2**63, got {self.seed}")
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type in (int, float) and field.name != "seed" and not 0 < value < math.inf:
                raise ValueError(f"{field.name} must be a number above 0, got {value}")

    @property
    def turn_steps(self) -> int:
        """Fits take turns on the machine, this many steps at a time, so that they share its noise."""
        return max(1, self.steps // 6)


@dataclass(frozen=True, kw_only=True)
class Fit(Training):
    """A short fit on every backend, for end-to-end speed and memory."""

    steps: int = 30


@dataclass(frozen=True, kw_only=True)
class Convergence(Training):
    """Plain against LayerNorm, from the same weights and on the same batches."""

    steps: int = 800
    validations: int = 20  # evenly spaced, the last after the final step
    backend: str = "auto"
    plain_backend: str | None = None  # if the plain model is to run on another

    def __post_init__(self) -> None:
        super().__post_init__()
        backends.check_name(self.backend)
        backends.check_name(self.plain_backend or self.backend)

    @property
    def turn_steps(self) -> int:
        """A validation ends each turn."""
        return math.ceil(self.steps / self.validations)
