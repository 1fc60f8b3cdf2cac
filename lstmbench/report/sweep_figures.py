"""The figures of sweeps and histories, as SVG."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, MaxNLocator

from lstmbench.report import words
from lstmbench.report.figures import WIDTH, colour, style, to_svg


class Point(NamedTuple):
    backend: str
    layer_norm: bool
    size: int
    value: float
    one_end: float  # of its interval
    other_end: float


class Cell(NamedTuple):
    column: int
    row: int
    leaders: list[str]
    lead: str


@style()
def curves(points: Sequence[Point], axis: str) -> str:
    figure, axes = _lines(points, words.rate)
    axes.set(xscale="log", xlabel=axis, ylabel="tokens a second")
    sizes = sorted({point.size for point in points})
    axes.set_xticks(sizes, map(str, sizes))
    axes.minorticks_off()
    return to_svg(figure)


@style()
def history(points: Sequence[Point]) -> str:
    figure, axes = _lines(points, words.seconds)
    axes.set(xlabel="run", ylabel="a call")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.minorticks_off()
    return to_svg(figure)


def _lines(points: Sequence[Point], spell: Callable[[float], str]) -> tuple[Figure, Axes]:
    figure, frame = Figure((WIDTH, 3.3), layout="constrained"), pd.DataFrame(points).sort_values("size")
    axes = figure.subplots()
    for (backend, layer_norm), line in frame.groupby(["backend", "layer_norm"]):
        shade = colour(backend)
        axes.plot(line["size"], line["value"], "o-" if layer_norm else "o--", color=shade, markersize=4)
        axes.fill_between(line["size"], line["one_end"], line["other_end"], color=shade, alpha=0.15, lw=0)
    axes.set_yscale("log")
    narrow = frame["value"].max() < 5 * frame["value"].min()
    axes.yaxis.set_major_locator(MaxNLocator(5) if narrow else LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(lambda value, _: spell(value))
    names = list(dict.fromkeys(point.backend for point in points))
    keys = [Line2D([], [], color=colour(name)) for name in names]
    figure.legend(keys, names, loc="outside upper center", ncols=3, fontsize=8.5, frameon=False)
    return figure, axes


@style()
def winners(cells: Sequence[Cell], across: str, up: str = "") -> str:
    columns, rows = sorted({cell.column for cell in cells}), sorted({cell.row for cell in cells})
    lines = max(len(cell.leaders) for cell in cells) + 1
    figure = Figure((WIDTH, 0.55 + len(rows) * (0.12 + 0.14 * lines)), layout="constrained")
    axes = figure.subplots()
    for cell in cells:
        x, y, tied = columns.index(cell.column), rows.index(cell.row), len(cell.leaders) > 1
        fill = "white" if tied else (colour(cell.leaders[0]), 0.35)
        axes.add_patch(
            Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=fill, edgecolor="#999999", linewidth=0.5)
        )
        text = "\n".join([*cell.leaders, "tie" if tied else cell.lead])
        axes.text(x, y, text, ha="center", va="center", size=min(8, 38 / len(columns)))
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(-0.5, len(rows) - 0.5), xlabel=across, ylabel=up)
    axes.set_xticks(range(len(columns)), map(str, columns))
    axes.set_yticks(range(len(rows) if up else 0), map(str, rows if up else []))
    axes.grid(False)
    return to_svg(figure)
