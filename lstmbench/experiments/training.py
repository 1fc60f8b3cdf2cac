"""An experiment's `[fit]` and `[convergence]` tables. A bad value raises `ValueError`, naming its key."""

import math
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

from lstmbench.backends import check_name
from lstmbench.errors import unknown

Precision = Literal["32-true", "bf16-mixed"]

_LIMITS = {"steps": 10**7, "seeds": 1000, "tuning_seeds": 1000, "validations": 1000, "devices": 64}
_LIMITS |= {"embedding": 2**14, "hidden_size": 2**14, "layers": 64, "batch": 2**16, "window": 10**5}
MAX_RATES = 32


@dataclass(frozen=True, kw_only=True)
class Training:
    """A model, and how it is trained."""

    steps: int
    embedding: int = 64
    hidden_size: int = 128
    layers: int = 2
    batch: int = 50  # over all devices
    window: int = 50  # time steps that each gradient flows back through
    learning_rate: float = 0.006
    clip: float = 1.0  # the limit on the gradient's norm
    seed: int = 0
    precision: Precision = "32-true"
    devices: int = 1
    timeout_s: float = 300.0  # a fit that makes no progress for this long has hung

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**62:
            raise ValueError(f"seed must be at least 0 and less than 2**62, got {self.seed}")
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type in (int, float) and field.name != "seed" and not 0 < value < math.inf:
                raise ValueError(f"{field.name} must be a number above 0, got {value}")
            if field.name in _LIMITS and value > _LIMITS[field.name]:
                raise ValueError(f"{field.name} may be at most {_LIMITS[field.name]:,}, got {value:,}")
        if self.precision not in get_args(Precision):
            raise unknown("precision", self.precision, get_args(Precision))
        if self.batch % self.devices:
            raise ValueError(f"a batch of {self.batch} cannot be shared evenly by {self.devices} devices")

    @property
    def turn_steps(self) -> int:
        """Fits take turns on the machine, this many steps at a time, so that they share its noise."""
        return max(1, self.steps // 6)

    @property
    def workload(self) -> dict[str, Any]:
        """What the cost of a step depends on."""
        names = ("embedding", "hidden_size", "layers", "batch", "window", "precision", "devices")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, kw_only=True)
class Fit(Training):
    """A short fit on every backend, for end-to-end speed and memory."""

    steps: int = 30


@dataclass(frozen=True, kw_only=True)
class Convergence(Training):
    """Plain against LayerNorm, from the same weights and on the same batches."""

    steps: int = 800
    validations: int = 20  # evenly spaced, the last after the final step
    seeds: int = 1
    rates: tuple[float, ...] = ()  # the grid that each model is tuned on, in place of `learning_rate`
    tuning_seeds: int = 1
    backend: str = "auto"
    plain_backend: str | None = None  # if the plain model is to run on another
    tensorboard: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.backends.values():
            check_name(name)
        if len(self.rates) > MAX_RATES or not all(0 < rate < math.inf for rate in self.rates):
            raise ValueError(f"rates must be at most {MAX_RATES} numbers above 0")

    @property
    def turn_steps(self) -> int:
        """A validation ends each turn."""
        return math.ceil(self.steps / self.validations)

    @property
    def backends(self) -> dict[bool, str]:
        """By LayerNorm."""
        return {False: self.plain_backend or self.backend, True: self.backend}

    @property
    def grid(self) -> list[float]:
        return sorted(set(self.rates)) or [self.learning_rate]

    @property
    def reported(self) -> range:
        return range(self.seed, self.seed + self.seeds)

    @property
    def tuned(self) -> range:
        """Other seeds than the reported ones, so that the luck which chose a rate is not reported too."""
        first = self.seed + _LIMITS["seeds"]
        return range(first, first + self.tuning_seeds * (len(self.grid) > 1))


# What `lstmbench train` does on each task, unless told otherwise.
STUDIES = {
    "text": Convergence(seeds=3, rates=(0.003, 0.006, 0.012), validations=10),
    "adding": Convergence(
        seeds=3,
        rates=(0.003, 0.01, 0.03),
        learning_rate=0.01,
        steps=2000,
        validations=40,
        hidden_size=64,
        layers=1,
        window=100,
    ),
    "copy": Convergence(
        seeds=3,
        rates=(0.001, 0.003, 0.01),
        learning_rate=0.003,
        steps=2500,
        validations=50,
        embedding=16,
        layers=1,
        batch=32,
        window=30,
    ),
    "forecast": Convergence(
        seeds=6,
        rates=(0.001, 0.003, 0.01),
        learning_rate=0.003,
        steps=400,
        validations=80,
        hidden_size=32,
        layers=1,
        batch=32,
        window=30,
    ),
}
