"""What an experiment asks for, and the speed cases that this comes to on one device."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, Literal, Self

from lstmbench.backends import BACKENDS
from lstmbench.errors import UsageError
from lstmbench.experiments import custom
from lstmbench.experiments.training import Convergence, Fit
from lstmbench.results.records import Case, Dtype, Group, Mode, Shape
from lstmbench.results.statistics import MIN_SAMPLES

MAX_CASES = 10_000
# What "every backend" means on each device. `cudnn` would only repeat `native`.
DEVICE_BACKENDS = {
    "cpu": ("eager", "script", "compile", "native", "numba"),
    "cuda": ("eager", "script", "script-graph", "compile", "compile-graph", "native", "triton"),
}
# What `auto` stands for among `fit_backends`. The others compile for longer than a short study could repay.
CONTENDERS = {"cpu": ("eager", "native", "numba"), "cuda": ("eager", "script-graph", "native", "triton")}


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """Every combination of its lists is a case."""

    shapes: tuple[Shape, ...]
    device: Literal["any", "cpu", "cuda"] = "any"
    backends: tuple[str, ...] = ()  # if absent, every backend of the device
    modes: tuple[Mode, ...] = ("train", "infer")
    dtypes: tuple[Dtype, ...] = ("float32",)
    layer_norm: tuple[bool, ...] = (True, False)

    def __post_init__(self) -> None:
        check_backends(self.backends)

    @property
    def size(self) -> int:
        backends = self.backends or DEVICE_BACKENDS["cpu"]
        return math.prod(map(len, (self.shapes, backends, self.modes, self.dtypes, self.layer_norm)))


@dataclass(frozen=True, kw_only=True)
class Timing:
    seconds: float = 1.0  # of timed calls for each case; a slow case still gets MIN_SAMPLES calls
    turns: int = 16  # into which those seconds are cut
    timeout_s: float = 600.0  # for any one step of a case, such as compiling

    def __post_init__(self) -> None:
        for name in ("seconds", "timeout_s"):
            if not 0 < getattr(self, name) <= 86_400:
                raise ValueError(f"{name} must be above 0 and at most 86400, got {getattr(self, name)}")
        if not MIN_SAMPLES <= self.turns <= 1000:
            raise ValueError(f"turns must be from {MIN_SAMPLES} to 1000, got {self.turns}")


@dataclass(frozen=True, kw_only=True)
class Experiment:
    name: str
    sweep: tuple[Sweep, ...] = ()
    timing: Timing = field(default_factory=Timing)
    # Fill the compile caches on all cores first, and do untimed steps side by side. "cuda": only there.
    precompile: bool | Literal["cuda"] = False
    seed: int = 0
    fit: Fit | None = None
    convergence: Convergence | None = None
    # The backends that get the short fit. If absent, every backend of the device.
    fit_backends: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**63:
            raise ValueError(f"seed must be at least 0 and less than 2**63, got {self.seed}")
        if not 0 < len(self.name) <= 100 or "/" in self.name or not self.name.isprintable():
            raise ValueError(f"name must be fit to name a folder, got {self.name!r}")
        check_backends([name for name in self.fit_backends if name != "auto"])
        if (cases := sum(sweep.size for sweep in self.sweep)) > MAX_CASES:
            raise UsageError(f"an experiment may have at most {MAX_CASES:,} cases, and this has {cases:,}")

    def resolve(self, device: str, **only: Sequence[Any]) -> Self:
        """Spelled out for one device, and narrowed by any of backends, shapes, modes and dtypes."""
        everyone = DEVICE_BACKENDS[device]
        sweeps = [
            replace(s, backends=s.backends or everyone + custom.TORCHS_OWN * (s.modes == ("stream",)))
            for s in self.sweep
            if s.device in ("any", device)
        ]
        for key, values in only.items():
            if values:
                sweeps = _narrow(sweeps, key, values)
        if not (sweeps or self.fit or self.convergence):
            raise UsageError(f"experiment {self.name!r} has nothing to run on {device} with these options")
        asked = only.get("backends") or self.fit_backends or everyone
        to_fit = [each for name in asked for each in (CONTENDERS[device] if name == "auto" else [name])]
        return replace(
            self,
            sweep=tuple(sweeps),
            precompile=self.precompile in (True, device),
            fit_backends=tuple(name for name in dict.fromkeys(to_fit) if name in BACKENDS),
        )

    def groups(self) -> dict[Group, list[Case]]:
        """The cases of a resolved experiment, each once, in the order in which they run."""
        groups: dict[Group, list[Case]] = {}
        for s in self.sweep:
            for mode, shape, dtype, norm, backend in product(
                s.modes, s.shapes, s.dtypes, s.layer_norm, s.backends
            ):
                case = Case.of(custom.label(backend), norm, Group(shape, mode, dtype))
                if case not in groups.setdefault(case.group, []):
                    groups[case.group].append(case)
        return groups

    def files(self) -> dict[str, Path]:
        """Those of users' backends, by label."""
        return custom.files([name for sweep in self.sweep for name in sweep.backends])

    def to_json(self) -> dict[str, Any]:
        settings: dict[str, Any] = asdict(self) | {
            "files": {name: custom.checksum(file) for name, file in self.files().items()}
        }
        for sweep in settings["sweep"]:
            sweep["shapes"] = [shape._asdict() for shape in sweep["shapes"]]
            sweep["backends"] = list(map(custom.label, sweep["backends"]))
        return settings


def _narrow(sweeps: list[Sweep], key: str, values: Sequence[Any]) -> list[Sweep]:
    """Each value stays in the sweeps that list it. One that none lists goes into them all."""
    listed = {value for sweep in sweeps for value in getattr(sweep, key)}
    narrowed = []
    for sweep in sweeps:
        kept: Any = tuple(value for value in values if value in getattr(sweep, key) or value not in listed)
        if kept:
            narrowed.append(replace(sweep, **{key: kept}))
    return narrowed


def check_backends(names: Sequence[str]) -> None:
    for name in names:
        custom.check_name(name)
