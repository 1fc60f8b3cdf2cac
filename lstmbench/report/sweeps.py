"""The sections about sweeps: curves along one size, and maps of which backend wins where."""

from collections.abc import Iterator, Sequence

from lstmbench.report import sweep_figures, words
from lstmbench.report.blocks import Picture, Section
from lstmbench.report.run import Run
from lstmbench.report.standings import speed_standing
from lstmbench.report.sweep_figures import Cell, Point
from lstmbench.results.records import Group, SpeedRecord

AXES = {"seq_len": "T", "batch": "B", "hidden_size": "H", "threads": "threads"}
_GRID = ("batch", "hidden_size")

Family = dict[Group, list[SpeedRecord]]


def families(run: Run, *axes: str) -> Iterator[Family]:
    """Sets of groups that differ only along `axes`. An input as wide as H may follow H."""
    found: dict[Group, Family] = {}
    for group, records in run.groups.items():
        shape = group.shape
        follows = "hidden_size" in axes and shape.input_size == shape.hidden_size
        rest = shape._replace(**dict.fromkeys([*axes, *["input_size"] * follows], 0))  # type: ignore[arg-type]
        if any(record.time for record in records) and all(getattr(shape, axis) for axis in axes):
            found.setdefault(group._replace(shape=rest), {})[group] = records
    for family in found.values():
        counts = [len({getattr(group.shape, axis) for group in family}) for axis in axes]
        if min(counts) >= 2 and len(family) >= (2 if axes == ("threads",) else 2 + len(axes)):
            yield family


def sweep_sections(run: Run) -> list[Section]:
    lines = [(axis, family) for axis in AXES for family in families(run, axis)]
    if not lines:
        return []
    grids = list(families(run, *_GRID))
    mapped = [(_GRID, grid) for grid in grids]
    strips = [
        ((axis,), line) for axis, line in lines if not any(line.keys() <= grid.keys() for grid in grids)
    ]
    maps = [picture for n, each in enumerate([*mapped, *strips]) for picture in _maps(n, *each)]
    curves = [_curves(n, *each) for n, each in enumerate(lines)]
    text = (
        "The fastest backend at each size, and its lead over the next. Backends that tie share a white cell."
    )
    scales = "Higher is better, and both scales are logarithmic. Solid lines have LayerNorm; dashed do not."
    return [Section("Which backend wins where", [text], maps), Section("Scaling", [scales], curves)]


def _about(family: Family, axes: Sequence[str]) -> str:
    group = next(iter(family))
    varied = tuple(f"{AXES[axis]}=" for axis in axes) + ("I=",) * (
        len({g.shape.input_size for g in family}) > 1
    )
    fixed = " ".join(word for word in str(group.shape).split() if not word.startswith(varied))
    return f"{words.MODES[group.mode].title()}, {group.dtype}, {fixed}"


def _curves(number: int, axis: str, family: Family) -> Picture:
    points = [
        Point(
            r.case.backend,
            r.case.layer_norm,
            getattr(group.shape, axis),
            *(r.case.tokens / s for s in r.time),
        )
        for group, records in family.items()
        for r in records
        if r.time
    ]
    caption = f"{_about(family, [axis])}: tokens a second against {AXES[axis]}"
    return Picture(f"scaling-{number}", caption, sweep_figures.curves(points, AXES[axis]))


def _maps(number: int, axes: Sequence[str], family: Family) -> Iterator[Picture]:
    for layer_norm in (True, False):
        cells = []
        for group, records in family.items():
            if standing := speed_standing(records, layer_norm):
                column, row = (*(getattr(group.shape, axis) for axis in axes), 0)[:2]
                lead = words.times(standing.lead) if standing.lead else "alone"
                cells.append(Cell(column, row, standing.leaders, lead))
        if cells:
            svg = sweep_figures.winners(cells, *(AXES[axis] for axis in axes))
            yield Picture(
                f"winners-{number}-{words.kind(layer_norm).lower()}",
                f"{_about(family, axes)}, {words.kind(layer_norm)}",
                svg,
            )
