"""Everything that a report is made from."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from lstmbench.results.folder import RunFolder
from lstmbench.results.records import Group, SpeedRecord
from lstmbench.results.training import TrainingRecord, read_training


@dataclass(frozen=True)
class Run:
    path: Path
    info: dict[str, Any]
    speed: list[SpeedRecord]
    fits: list[TrainingRecord]
    curves: list[TrainingRecord]

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        fits, curves = read_training(folder, "fit"), read_training(folder, "convergence")
        return cls(folder.path, folder.info, folder.speed(), fits, curves)

    def by_machine(self) -> dict[str, Self]:
        """The speed cases of each kind of machine as a run of their own. The run's own is called ""."""
        names = sorted({record.machine for record in self.speed} or {""})
        return {name: replace(self, speed=[r for r in self.speed if r.machine == name]) for name in names}

    @property
    def groups(self) -> dict[Group, list[SpeedRecord]]:
        """Training first, then by dtype and shape in the order of the run."""
        dtypes = list(dict.fromkeys(record.case.dtype for record in self.speed))
        groups: dict[Group, list[SpeedRecord]] = {}
        for record in sorted(self.speed, key=lambda r: (r.case.mode != "train", dtypes.index(r.case.dtype))):
            groups.setdefault(record.case.group, []).append(record)
        return groups

    @property
    def modes(self) -> list[str]:
        return list(dict.fromkeys(group.mode for group in self.groups))
