"""From what the user asked for to a task's data."""

from pathlib import Path

from lstmbench.data.corpus import load_corpus
from lstmbench.data.interface import Data
from lstmbench.data.synthetic import Adding, Copy
from lstmbench.errors import UsageError, unknown
from lstmbench.experiments.training import STUDIES, Training

_SYNTHETIC: dict[str, type[Adding | Copy]] = {"adding": Adding, "copy": Copy}


def choose_task(task: str | None, source: str | None, target: str | None) -> str:
    if task is None:
        if source and not target and Path(source).suffix.lower() in (".csv", ".tsv"):
            raise UsageError("name the column to forecast with --target, or pass --task text")
        return "forecast" if target else "text"
    if task not in STUDIES:
        raise unknown("task", task, STUDIES)
    if task in _SYNTHETIC and source:
        raise UsageError(f"the {task} task makes its own data; leave out --data")
    if (task == "forecast") != bool(target):
        raise UsageError("--target and --task forecast go together")
    return task


def load_data(
    task: str, source: str | None, target: str | None, settings: Training, **hints: str | None
) -> Data:
    if task == "forecast":
        from lstmbench.data.series import Hints, load_series  # only this task needs pandas

        if not (source and target):
            raise UsageError("a forecast needs a CSV file as --data")
        return load_series(Path(source), target, settings.window, Hints(**hints))
    if any(hints.values()):
        raise UsageError("--time, --date-format and --decimal are for a forecast, which --target asks for")
    return _SYNTHETIC[task](settings.window) if task in _SYNTHETIC else load_corpus(source, settings)
