"""The record of one Lightning fit, and the tables made from such records."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple, Self

from lstmbench.errors import UsageError
from lstmbench.results.folder import RunFolder
from lstmbench.results.records import Status
from lstmbench.results.statistics import Estimate, median_interval, ratio_interval

# "fit" is the short fit on every backend. Each study has a .jsonl and a .csv file of its name.
Study = Literal["fit", "convergence"]
# Backends train alike within this gap. Rounding grows from step to step, above all with LayerNorm.
ALIKE = 0.05


class Turn(NamedTuple):
    """Some steps in a row. Its seconds leave out compiling, validation and the other fits' turns."""

    step: int  # the last of them, counted from the start of the fit
    tokens: int
    seconds: float
    model_seconds: float  # forward, backward and update; the rest went to the Trainer and its data loader
    train_loss: float
    grad_norm: float  # the median, before clipping
    max_grad_norm: float
    val_loss: float | None = None
    test_loss: float | None = None  # on the held-out part


@dataclass
class TrainingRecord:
    backend: str  # as asked for; `ran` is what `auto` chose
    layer_norm: bool
    settings: dict[str, Any]
    data: dict[str, Any]  # see `data.interface.Data.describe`
    tuning: bool = False  # it served to choose a learning rate, and is not reported
    status: Status | Literal["diverged"] = "ok"
    reason: str = ""
    ran: str = ""
    kernel: str = ""
    startup_s: float | None = None  # None if other fits were starting up at the same time
    peak_bytes: int | None = None  # of one forward and backward pass, beyond weights and optimiser state
    disturbance: str = ""
    interleaved: bool = True  # False if no other fit took turns with it
    machine: str = ""  # on a cluster, a machine unlike the run's own
    turns: list[Turn] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)  # the training losses of the first steps
    sample: dict[str, Any] = field(default_factory=dict)  # text, or actual and forecast

    @property
    def best(self) -> Turn | None:
        """The turn with the lowest validation loss."""
        validated = [turn for turn in self.turns if turn.val_loss is not None]
        return min(validated, key=lambda turn: turn.val_loss or 0, default=None)

    @property
    def seconds(self) -> float:
        return sum(turn.seconds for turn in self.turns)

    @property
    def token_times(self) -> list[float]:
        return [turn.seconds / turn.tokens for turn in self.turns]

    @property
    def tokens_per_s(self) -> Estimate | None:
        """End to end: the median over turns."""
        if self.status != "ok":
            return None
        return median_interval([1 / seconds for seconds in self.token_times])

    @property
    def overhead(self) -> float | None:
        """The share of the seconds that was not the model's."""
        if self.status != "ok":
            return None
        return 1 - sum(turn.model_seconds for turn in self.turns) / self.seconds

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        record = cls(**stored)
        record.turns = [Turn(**turn) for turn in stored["turns"]]
        return record

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"turns": [turn._asdict() for turn in self.turns]}

    def summary_rows(self) -> list[dict[str, Any]]:
        rate, low, high = self.tokens_per_s or (None, None, None)
        speed = {"tokens_per_s": rate, "low_tokens_per_s": low, "high_tokens_per_s": high}
        last_loss = self.turns[-1].train_loss if self.status == "ok" else None
        return [self._labels() | speed | {"trainer_share": self.overhead, "train_loss": last_loss}]

    def curve_rows(self) -> list[dict[str, Any]]:
        """A row for each turn, with running totals. A fit that ended before its first still has one."""
        rows, totals = [], {"tokens": 0, "seconds": 0.0, "model_seconds": 0.0}
        for turn in self.turns:
            totals = {name: total + getattr(turn, name) for name, total in totals.items()}
            rows.append(self._labels() | turn._asdict() | totals)
        return rows or [self._labels() | dict.fromkeys(Turn._fields)]

    def _labels(self) -> dict[str, Any]:
        names: tuple[str, ...] = ("kernel", "layer_norm", "status", "reason", "startup_s", "peak_bytes")
        names += ("disturbance", "machine")
        labels = {"backend": self.ran or self.backend, "tuning": self.tuning}
        labels |= {name: self.settings[name] for name in ("seed", "learning_rate")}
        return labels | {name: getattr(self, name) for name in names}


def step_ratio(a: TrainingRecord, b: TrainingRecord) -> Estimate:
    """How many times as long a step of `a` takes as one of `b`, for two `ok` fits that took turns."""
    return ratio_interval(a.token_times, b.token_times, paired=a.interleaved and b.interleaved)


def gap_to_eager(fit: TrainingRecord, fits: Sequence[TrainingRecord]) -> float | None:
    """How far its losses lie from those of `eager` on the same seed, as a share of them."""
    for eager in fits:
        if (eager.ran, eager.layer_norm, eager.status, fit.status) == ("eager", fit.layer_norm, "ok", "ok"):
            return sum(abs(a - b) for a, b in zip(fit.losses, eager.losses, strict=True)) / sum(eager.losses)
    return None


def read_training(folder: RunFolder, study: Study) -> list[TrainingRecord]:
    try:
        return [TrainingRecord.from_json(stored) for stored in folder.read(study)]
    except (KeyError, TypeError):
        raise UsageError(f"{folder.path / study}.jsonl is damaged: a line is no training record") from None


def add_training(folder: RunFolder, study: Study, *records: TrainingRecord) -> None:
    folder.append(study, *(record.to_json() for record in records))
    folder.extend_table(study, _rows(study, records))


def tabulate_training(folder: RunFolder, study: Study) -> None:
    folder.write_table(study, _rows(study, read_training(folder, study)))


def _rows(study: Study, records: Sequence[TrainingRecord]) -> list[dict[str, Any]]:
    rows = TrainingRecord.summary_rows if study == "fit" else TrainingRecord.curve_rows
    return [row for record in records for row in rows(record)]
