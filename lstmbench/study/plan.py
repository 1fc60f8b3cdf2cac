"""What the short fits say about the study: the backend for each model, and how long it will take."""

import math
from collections.abc import Sequence
from statistics import median

from lstmbench.backends import PREFERENCE
from lstmbench.errors import UsageError
from lstmbench.experiments.training import Convergence
from lstmbench.results.statistics import is_tie
from lstmbench.results.training import ALIKE, TrainingRecord, gap_to_eager, step_ratio

_FORWARD_SHARE = 0.4  # of a training step
_START_S = 0.4  # to build a Trainer and warm a compiled model up


def count_fits(settings: Convergence) -> int:
    return 2 * (len(settings.grid) * len(settings.tuned) + settings.seeds)


def check_backends(settings: Convergence, fits: Sequence[TrainingRecord]) -> None:
    """A study of one model would take as long to say nothing."""
    for fit in fits:
        if fit.status == "unsupported" and fit.backend == settings.backends[fit.layer_norm]:
            raise UsageError(fit.reason)


def choose_backends(settings: Convergence, fits: Sequence[TrainingRecord], device: str) -> dict[bool, str]:
    """By LayerNorm. For `auto`, the fastest in the short fits; among equals, the one that `LSTM` prefers."""
    chosen = settings.backends
    proven = PREFERENCE[device]
    for layer_norm, asked in chosen.items():
        sound = [
            fit
            for fit in _comparable(settings, fits, layer_norm)
            if fit.ran in proven or ((gap := gap_to_eager(fit, fits)) is not None and gap <= ALIKE)
        ]
        if asked == "auto" and sound:
            fastest = min(sound, key=lambda fit: median(fit.token_times))
            leaders = [fit.ran for fit in sound if is_tie(step_ratio(fit, fastest))]
            chosen[layer_norm] = next((name for name in proven if name in leaders), fastest.ran)
    return chosen


def estimate_seconds(settings: Convergence, fits: Sequence[TrainingRecord], device: str) -> float | None:
    """For one fit, on average. None if the short fits did not time these models."""
    seconds = []
    for layer_norm, backend in choose_backends(settings, fits, device).items():
        for fit in _comparable(settings, fits, layer_norm):
            if fit.ran == backend:
                step = sum(turn.tokens for turn in fit.turns) / fit.settings["steps"]
                between = _FORWARD_SHARE * fit.data["evaluated"] + 2 * step
                tokens = settings.steps * step + math.ceil(settings.steps / settings.turn_steps) * between
                seconds.append(_START_S + tokens * median(fit.token_times))
    return sum(seconds) / 2 if len(seconds) == 2 else None


def _comparable(settings: Convergence, fits: Sequence[TrainingRecord], norm: bool) -> list[TrainingRecord]:
    ok = [fit for fit in fits if fit.status == "ok" and fit.layer_norm == norm]
    return [fit for fit in ok if settings.workload.items() <= fit.settings.items()]
