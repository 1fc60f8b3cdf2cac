"""A speed case, and the record of what was measured for it."""

import math
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, NamedTuple, Self

from lstmbench.results.statistics import Estimate, median, median_interval, ratio_interval

Mode = Literal["infer", "train", "stream"]
Dtype = Literal["float32", "tf32", "bfloat16", "float16"]
Status = Literal["ok", "unsupported", "mismatch", "oom", "timeout", "error"]

# These make a run exit with 1. `unsupported` and `oom` are answers, not faults.
FAILURES = ("mismatch", "timeout", "error")
MAX_SIZE = 10**6  # of any one size of a shape


class Shape(NamedTuple):
    seq_len: int
    batch: int
    input_size: int
    hidden_size: int
    layers: int = 1
    bias: bool = True
    batch_first: bool = False
    dropout: float = 0.0
    bidirectional: bool = False
    proj_size: int = 0
    packed: bool = False
    threads: int = 0  # 0 stands for the run's own

    def _changed(self) -> dict[str, Any]:
        return {
            name: getattr(self, name)
            for name, value in self._field_defaults.items()
            if getattr(self, name) != value
        }

    def arguments(self) -> dict[str, Any]:
        """For `nn.LSTM`, after the two sizes."""
        names = {"layers": "num_layers", "packed": "", "threads": ""}
        return {
            names.get(name, name): value for name, value in self._changed().items() if names.get(name, name)
        }

    def lengths(self) -> list[int]:
        """Packed, they run evenly from T down to T/5."""
        fall = 0.8 / max(1, self.batch - 1) if self.packed else 0
        return [max(1, round(self.seq_len * (1 - fall * row))) for row in range(self.batch)]

    def __str__(self) -> str:
        text = f"T={self.seq_len} B={self.batch} H={self.hidden_size}"
        text += f" I={self.input_size}" if self.input_size != self.hidden_size else ""
        for name, value in self._changed().items():
            word = "L" if name == "layers" else name
            text += f" {word}" if value is True else f" no-{word}" if value is False else f" {word}={value}"
        return text


class Group(NamedTuple):
    """Cases that share these take turns on the machine, so their times can be compared."""

    shape: Shape
    mode: Mode
    dtype: Dtype

    def __str__(self) -> str:
        return f"{self.mode} {self.shape} {self.dtype}"


@dataclass(frozen=True)
class Case:
    backend: str
    layer_norm: bool
    mode: Mode
    seq_len: int
    batch: int
    input_size: int
    hidden_size: int
    layers: int
    dtype: Dtype
    bias: bool = True
    batch_first: bool = False
    dropout: float = 0.0
    bidirectional: bool = False
    proj_size: int = 0
    packed: bool = False
    threads: int = 0

    @classmethod
    def of(cls, backend: str, layer_norm: bool, group: Group) -> Self:
        return cls(backend, layer_norm, group.mode, dtype=group.dtype, **group.shape._asdict())

    @property
    def shape(self) -> Shape:
        return Shape._make(getattr(self, name) for name in Shape._fields)

    @property
    def group(self) -> Group:
        return Group(self.shape, self.mode, self.dtype)

    @property
    def tokens(self) -> int:
        """In one call, padding left out."""
        return self.batch if self.mode == "stream" else sum(self.shape.lengths())

    @property
    def steps_a_call(self) -> int:
        """Over all layers and directions."""
        return (1 if self.mode == "stream" else self.seq_len) * self.layers * (1 + self.bidirectional)

    @property
    def weights(self) -> int:
        """The values in its matrices."""
        directions, outputs = 1 + self.bidirectional, self.proj_size or self.hidden_size
        widths = self.input_size + ((self.layers - 1) * directions + self.layers) * outputs
        return directions * self.hidden_size * (4 * widths + self.layers * self.proj_size)

    @property
    def flops(self) -> int:
        """Operations in the matrix products. Backward does each product twice more."""
        return 2 * self.tokens * self.weights * (3 if self.mode == "train" else 1)

    @property
    def least_values(self) -> int:
        """The eager cell holds no fewer. To train, it keeps four gates and c of each step, and gradients."""
        outputs = self.proj_size or self.hidden_size
        kept = 5 * self.hidden_size * self.layers if self.mode == "train" else 0
        per_token = self.input_size + (1 + self.bidirectional) * (outputs + kept)
        return self.weights * (2 if self.mode == "train" else 1) + sum(self.shape.lengths()) * per_token

    def __str__(self) -> str:
        return f"{self.backend} {'LayerNorm' if self.layer_norm else 'plain'} {self.group}"


@dataclass
class SpeedRecord:
    """Only a record whose status is `ok` has a time, and so only such a record can be ranked."""

    case: Case
    status: Status = "ok"
    reason: str = ""
    kernel: str = ""  # what really ran, where a backend has a choice: cuDNN, oneDNN or ATen
    peak_bytes: int | None = None
    # Relative L2 error against float64 of the tensor that came nearest its tolerance, and that tolerance.
    error: float | None = None
    tolerance: float | None = None
    # What loading the backend and its first calls took, beyond as many steady calls.
    startup_s: float | None = None
    # "cold": it compiled. "warm": the disk cache had its code. "none": the backend has no disk cache.
    startup_cache: str = ""
    # True for a worker's first case. Only then is `startup_s` all that a new program pays:
    # later cases reuse what earlier ones loaded and compiled.
    startup_fresh: bool = False
    startup_alone: bool = True  # False if other workers were starting up at the same time
    fp32_precision: str = ""  # on CUDA, "ieee" or "tf32": for matmul and cuDNN alike
    copies_weights: bool = False  # cuDNN warned that it copies the weights on each call
    disturbance: str = ""  # other load or throttled clocks during timing; belongs beside the verdict
    ceiling_gflops: float | None = None  # the most that the device did on multiply-adds alone
    interleaved: bool = True  # False if it fitted in memory only when run alone
    machine: str = ""  # on a cluster, a machine unlike the run's own
    # Seconds of each timed call, turn by turn. Within a group, turns with one index were neighbours.
    turns: list[list[float]] = field(default_factory=list)

    @property
    def turn_medians(self) -> list[float]:
        return [median(turn) for turn in self.turns]

    @property
    def time(self) -> Estimate | None:
        """Median seconds a call. The interval is over turns, since calls within one are not independent."""
        return median_interval(self.turn_medians) if self.status == "ok" and self.turns else None

    def percentile(self, percent: int) -> float | None:
        """Of single calls. None unless ten or more lie on each side of it."""
        calls = sorted(seconds for turn in self.turns for seconds in turn)
        enough = len(calls) * min(percent, 100 - percent) >= 1000
        return calls[len(calls) * percent // 100] if self.status == "ok" and enough else None

    @property
    def ceiling_share(self) -> float | None:
        time, ceiling = self.time, self.ceiling_gflops
        return self.case.flops / time.value / 1e9 / ceiling if time and ceiling else None

    def to_json(self) -> dict[str, Any]:
        flat = asdict(self)
        return flat.pop("case") | flat

    @classmethod
    def from_json(cls, flat: dict[str, Any]) -> Self:
        rest = dict(flat)
        record = cls(Case(**{each.name: rest.pop(each.name) for each in fields(Case)}), **rest)
        if not all(1 <= size <= MAX_SIZE for size in record.case.shape[:5]):
            raise ValueError("a size is out of range")
        if not all(min(turn) > 0 and math.isfinite(sum(turn)) for turn in record.turns):
            raise ValueError("a time is out of range")
        return record

    def row(self) -> dict[str, Any]:
        """The record's line of speed.csv."""
        stored, case = self.to_json(), self.case
        del stored["turns"]
        seconds, low, high = self.time or (None, None, None)
        outcome = {"status": self.status, "median_s": seconds, "low_s": low, "high_s": high}
        rates = {
            "tokens_per_s": seconds and case.tokens / seconds,
            "gflops": seconds and case.flops / seconds / 1e9,
            "ceiling_share": self.ceiling_share,
            "p50_s": self.percentile(50),
            "p99_s": self.percentile(99),
            "rounds": sum(map(len, self.turns)),
        }
        return asdict(case) | outcome | rates | stored


def time_ratio(a: SpeedRecord, b: SpeedRecord) -> Estimate:
    """How many times as long `a` takes as `b`; both must be `ok`. See `statistics.is_tie`."""
    paired = a.case.group == b.case.group and a.interleaved and b.interleaved
    return ratio_interval(a.turn_medians, b.turn_medians, paired=paired)
