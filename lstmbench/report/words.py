"""How the report spells numbers, lists and names."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lstmbench.results.records import SpeedRecord
from lstmbench.results.statistics import Estimate, is_tie
from lstmbench.results.training import TrainingRecord

MODES = {"train": "training", "infer": "inference", "stream": "streaming"}
NONE = "\N{EN DASH}"


class Finding(NamedTuple):
    headline: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.headline} {self.detail}".strip()


def number(value: float) -> str:
    """Three digits, which is more than any timing deserves."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"


def _scaled(value: float | None, units: dict[float, str]) -> str:
    if value is None:
        return NONE
    size = max((size for size in units if size <= value), default=min(units))
    return number(value / size) + units[size]


def seconds(value: float | None) -> str:
    return _scaled(value, {1e-6: " \N{MICRO SIGN}s", 1e-3: " ms", 1: " s"})


def start_up(record: SpeedRecord) -> str:
    """It is a difference between calls, so anything less than one is lost in their noise."""
    time, taken = record.time, record.startup_s
    return "under one call" if time and taken is not None and taken < time.value else seconds(taken)


def size(value: float | None) -> str:
    return _scaled(value, {2**10: " KiB", 2**20: " MiB", 2**30: " GiB"})


def rate(value: float | None) -> str:
    return _scaled(value, {1: "", 1e3: "k", 1e6: "M"})


def loss(value: float) -> str:
    return f"{value:.4g}" if value < math.inf else "diverged"


def share(fraction: float | None) -> str:
    return NONE if fraction is None else f"{fraction:.0%}"


def times(ratio: float) -> str:
    return f"{ratio:.{0 if ratio >= 9.95 else 1 if ratio >= 1.995 else 2}f}x"


def times_range(ratios: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys([times(min(ratios)), times(max(ratios))]))


def times_or_tie(ratio: Estimate) -> str:
    interval = f"({times(ratio.low)} to {times(ratio.high)})"
    return f"tie {interval}" if is_tie(ratio) else f"{times(ratio.value)} {interval}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def listing(items: Iterable[str], last: str = "and", limit: int = 8) -> str:
    names = list(dict.fromkeys(items))
    if len(names) > limit:
        names[limit:] = [f"{len(names) - limit} more"]
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def kind(layer_norm: bool) -> str:
    return "LayerNorm" if layer_norm else "plain"


def backend_of(record: SpeedRecord | TrainingRecord) -> str:
    return record.case.backend if isinstance(record, SpeedRecord) else record.ran or record.backend


def with_kernel(record: SpeedRecord | TrainingRecord) -> str:
    return f"{backend_of(record)} ({record.kernel})" if record.kernel else backend_of(record)
