"""The figures of a study. Here a colour stands for a model, and is none of the backends'."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from lstmbench.report import words
from lstmbench.report.figures import WIDTH, style, to_svg
from lstmbench.report.race import Cost, Race
from lstmbench.results.learning import by_rate, curve, result
from lstmbench.results.training import TrainingRecord

LOOKS: dict[bool, dict[str, Any]] = {
    True: {"color": "#cc3311", "linestyle": "-", "label": "LayerNorm"},
    False: {"color": "#4477aa", "linestyle": "--", "label": "plain"},
}
GREY = "#555555"


@contextmanager
def _axes(figure: Figure, x: str, y: str) -> Iterator[Axes]:
    axes = figure.subplots()
    yield axes
    axes.set(xlabel=x, ylabel=y)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper center", ncols=2, fontsize=8.5, frameon=False)


def _figure() -> Figure:
    return Figure((WIDTH, 3.2), layout="constrained")


def _bands(
    axes: Axes,
    records: Sequence[TrainingRecord],
    points: Callable[[TrainingRecord], Sequence[Sequence[float]]],
) -> None:
    """The median over seeds, within their whole range. A fit that diverged is a thin line with a cross."""
    for norm, look in LOOKS.items():
        mine = [record for record in records if record.layer_norm == norm and points(record)]
        if whole := [points(record) for record in mine if record.status == "ok"]:
            xs, ys = np.array(whole).transpose(2, 0, 1)
            x = np.median(xs, 0)
            axes.plot(x, np.median(ys, 0), marker="o" if len(x) < 4 else "", **look)
            axes.fill_between(x, ys.min(0), ys.max(0), color=look["color"], alpha=0.18, linewidth=0)
        for record in mine:
            if record.status != "ok":
                xs, ys = np.array(points(record)).T
                axes.plot(xs, ys, "x-", markevery=[-1], linewidth=0.6, color=look["color"])
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))


def _baseline(axes: Axes, loss: float) -> None:
    """Far above the curves, its line would squash them."""
    label = f"baseline, {words.loss(loss)}"
    if 0 < 1.3 * axes.dataLim.y1 < loss:
        axes.plot([], [], "^", color=GREY, label=label)
    else:
        axes.axhline(loss, color=GREY, linewidth=0.9, label=label)


def _logarithmic_if_wide(axes: Axes) -> None:
    low, high = axes.dataLim.intervaly
    if 0 < 10 * low < high:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1,) if 300 * low < high else (1, 3)))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}")


@style()
def held_out_curves(race: Race, records: Sequence[TrainingRecord], against: Cost) -> str:
    x = "step" if against == "step" else "training seconds"
    with _axes(figure := _figure(), x, race.data["unit"]) as axes:
        _bands(axes, records, lambda r: [(getattr(p, against), p.loss) for p in curve(r, "test_loss")])
        _baseline(axes, race.baseline)
        if race.pairs and (target := race.target()):
            axes.axhline(
                target, color=GREY, linewidth=0.9, linestyle=":", label=f"target, {words.loss(target)}"
            )
        _logarithmic_if_wide(axes)
    return to_svg(figure)


@style()
def gradient_norms(records: Sequence[TrainingRecord]) -> str:
    with _axes(figure := _figure(), "step", "median norm, before clipping") as axes:
        _bands(axes, records, lambda record: [(turn.step, turn.grad_norm) for turn in record.turns])
        _logarithmic_if_wide(axes)
    return to_svg(figure)


@style()
def rates(race: Race) -> str:
    with _axes(figure := _figure(), "learning rate", race.data["unit"]) as axes:
        for norm, look in LOOKS.items():
            grid = {
                rate: [result(fit, "val_loss") for fit in fits]
                for rate, fits in by_rate(race.tuning, norm).items()
            }
            axes.plot(list(grid), [np.median(losses) for losses in grid.values()], **look)
            for rate, losses in grid.items():
                axes.plot([rate] * len(losses), losses, "o", color=look["color"], markersize=4)
                if math.inf in losses:
                    top = axes.get_xaxis_transform()
                    axes.plot(rate, 0.97 - 0.06 * norm, "x", color=look["color"], transform=top)
        _baseline(axes, race.data["baseline"]["val_loss"])
        axes.set_xscale("log")
        tried = sorted({record.settings["learning_rate"] for record in race.tuning})
        axes.set_xticks(tried, [f"{rate:g}" for rate in tried], size=8)
        axes.xaxis.set_minor_locator(NullLocator())
        _logarithmic_if_wide(axes)
    return to_svg(figure)


@style()
def forecast(samples: Mapping[bool, Mapping[str, Any]], column: str) -> str:
    with _axes(figure := _figure(), "the last held-out targets", column) as axes:
        axes.plot(next(iter(samples.values()))["actual"], ".", color="black", markersize=4, label="actual")
        for norm, sample in samples.items():
            axes.plot(sample["forecast"], linewidth=1, **LOOKS[norm])
    return to_svg(figure)
