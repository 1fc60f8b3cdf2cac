"""Each case's time over several runs. Runs on unlike machines never share a figure."""

from collections.abc import Sequence
from pathlib import Path

from lstmbench.report import sweep_figures, words
from lstmbench.report.blocks import Picture, Section, Table
from lstmbench.report.run_sections import where
from lstmbench.report.sweep_figures import Point
from lstmbench.report.templating import write_pages
from lstmbench.report.verdict import Verdict
from lstmbench.report.words import Finding
from lstmbench.results.folder import RunFolder
from lstmbench.results.machines import hardware
from lstmbench.results.records import Group

_CAUTION = Finding(
    "These runs did not take turns.",
    "A machine drifts from run to run by more than the bands show. lstmbench gate can confirm a change.",
)
_KEY = "Lower is better. Solid lines have LayerNorm; dashed do not. A case without a result has no point."


def write_history(runs: Sequence[RunFolder], folder: Path) -> None:
    machines: dict[str, list[RunFolder]] = {}
    for run in sorted(runs, key=lambda run: run.info["started"]):
        machines.setdefault(repr(hardware(run.info["machine"])), []).append(run)
    sections = [_section(number, alike) for number, alike in enumerate(machines.values())]
    about = f"the history of {words.count(len(runs), 'run')}"
    write_pages(folder, "history", sections, verdict=Verdict({}, [_CAUTION]), about=about)


def _section(number: int, runs: Sequence[RunFolder]) -> Section:
    groups: dict[Group, list[Point]] = {}
    rows = []
    for position, run in enumerate(runs, 1):
        records, info = [record for record in run.speed() if not record.machine], run.info
        for record in records:
            if time := record.time:
                point = Point(record.case.backend, record.case.layer_norm, position, *time)
                groups.setdefault(record.case.group, []).append(point)
        timed = f"{sum(record.status == 'ok' for record in records)} of {len(run.speed())}"
        commit = (info.get("commit") or words.NONE).partition("-")
        rows.append(
            [
                str(position),
                run.path.resolve().name + " (unfinished)" * (not info["finished"]),
                info["started"][:16].replace("T", " "),
                commit[0][:10] + "".join(commit[1:]),
                str(info["versions"].get("torch")),
                timed,
            ]
        )
    pictures = [
        Picture(f"history-{number}-{index}", str(group), sweep_figures.history(points))
        for index, (group, points) in enumerate(groups.items())
    ]
    table = Table("", ["Run", "Folder", "Started (UTC)", "Commit", "torch", "Cases timed"], rows)
    return Section(where(runs[0].info["machine"]), [_KEY], pictures, [table])
