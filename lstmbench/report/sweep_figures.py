"""The figures of sweeps, as SVG."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator

from lstmbench.report import words
from lstmbench.report.figures import WIDTH, colour, style, to_svg


class Point(NamedTuple):
    backend: str
    layer_norm: bool
    size: int
    rate: float
    high: float
    low: float


class Cell(NamedTuple):
    column: int
    row: int
    leaders: list[str]
    lead: str


@style()
def curves(points: Sequence[Point], axis: str) -> str:
    figure, frame = Figure((WIDTH, 3.3), layout="constrained"), pd.DataFrame(points).sort_values("size")
    axes = figure.subplots()
    for (backend, layer_norm), line in frame.groupby(["backend", "layer_norm"]):
        look = {
            "color": colour(backend),
            "linestyle": "-" if layer_norm else "--",
            "marker": "o",
            "markersize": 4,
        }
        sns.lineplot(line, x="size", y="rate", estimator=None, ax=axes, **look)
        axes.fill_between(
            line["size"], line["low"], line["high"], color=colour(backend), alpha=0.15, linewidth=0
        )
    axes.set(xscale="log", yscale="log", xlabel=axis, ylabel="tokens a second")
    sizes = frame["size"].unique()
    axes.set_xticks(sizes, map(str, sizes))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(lambda value, _: words.rate(value))
    axes.minorticks_off()
    names = list(dict.fromkeys(point.backend for point in points))
    keys = [Line2D([], [], color=colour(name)) for name in names]
    figure.legend(keys, names, loc="outside upper center", ncols=3, fontsize=8.5, frameon=False)
    return to_svg(figure)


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
