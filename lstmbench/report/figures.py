"""The figures, as SVG. Each is about as wide as a phone, so that a page can set them side by side or not."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lstmbench.report import words
from lstmbench.results.training import TrainingRecord

# Okabe and Ito's palette for colour-blind readers.
COLOURS = {
    "eager": "#8c8c8c",
    "script": "#e69f00",
    "script-graph": "#d55e00",
    "compile": "#56b4e9",
    "compile-graph": "#0072b2",
    "native": "#2b2b2b",
    "cudnn": "#2b2b2b",
    "nn.LSTM": "#555555",
    "nn.LSTMCell": "#aa4499",
    "numba": "#009e73",
    "triton": "#cc79a7",
    # The palette ends here; these are from Paul Tol's muted scheme.
    "jax": "#332288",
    "onnxruntime": "#882255",
}
OTHER = "#b5a900"
WIDTH, ROW, HEADING = 3.6, 0.175, 0.42  # inches


class Bar(NamedTuple):
    backend: str
    layer_norm: bool
    value: float | None
    text: str  # the value in words, or why there is none
    interval: tuple[float, float] | None = None


def colour(backend: str) -> str:
    return COLOURS.get(backend, OTHER)


@contextmanager
def style() -> Iterator[None]:
    settings = {
        "font.size": 9,
        "font.sans-serif": ["DejaVu Sans", "Verdana"],
        "svg.fonttype": "none",
        "svg.hashsalt": "lstmbench",  # the same data gives the same bytes
        "text.parse_math": False,
        "text.usetex": False,
    }
    with sns.axes_style("whitegrid"), matplotlib.rc_context(settings):  # type: ignore[arg-type]
        yield


def to_svg(figure: Figure) -> str:
    text = io.StringIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, in its own fonts
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


@style()
def bars(panels: Mapping[str, Sequence[Bar]]) -> str:
    """A titled panel under another, each on its own linear scale from zero."""
    height = sum(HEADING + ROW * len(panel) for panel in panels.values()) + 0.1
    figure, top = Figure((WIDTH, height)), height
    for title, panel in panels.items():
        figure.text(0.01, (top - HEADING + 0.08) / height, title, weight="bold")
        top -= HEADING + ROW * len(panel)
        _draw_bars(figure.add_axes((0.385, top / height, 0.61, ROW * len(panel) / height)), panel)
    return to_svg(figure)


def _draw_bars(axes: Axes, panel: Sequence[Bar]) -> None:
    ordered = sorted(panel, key=lambda bar: (not bar.layer_norm, bar.value is None, -(bar.value or 0)))
    ends = [bar.interval[1] if bar.interval else bar.value or 0 for bar in ordered]
    scale = max(ends) or 1
    for row, (bar, end) in enumerate(zip(ordered, ends, strict=True)):
        name, ink = f"{bar.backend} + LN" if bar.layer_norm else bar.backend, colour(bar.backend)
        axes.text(-0.03 * scale, row, name, ha="right", va="center", size=8.5)
        axes.text(
            end + 0.02 * scale, row, bar.text, va="center", size=8.5, style="normal" if end else "italic"
        )
        if bar.value:
            fill = (ink, 1 if bar.layer_norm else 0.3)
            axes.barh(row, bar.value, 0.72, color=fill, edgecolor=ink, linewidth=0.6)
        if bar.interval:
            for shade, width in (("white", 2.4), ("black", 1)):  # outlined, to show on a dark bar
                axes.plot(bar.interval, (row, row), color=shade, linewidth=width, solid_capstyle="butt")
    if 0 < (normed := sum(bar.layer_norm for bar in ordered)) < len(ordered):
        axes.axhline(normed - 0.5, xmin=-0.6, color="#bbbbbb", linewidth=0.5, clip_on=False)
    axes.set(xlim=(0, 1.42 * scale), ylim=(len(ordered) - 0.5, -0.5))
    axes.set_axis_off()


@style()
def training_curves(records: Sequence[TrainingRecord]) -> str:
    figure = Figure((WIDTH, 2.9), layout="constrained")
    axes = figure.subplots()
    for record in records:
        backend, steps = words.backend_of(record), range(1, len(record.losses) + 1)
        look = {"color": colour(backend), "linestyle": "-" if record.layer_norm else "--"}
        sns.lineplot(x=steps, y=record.losses, label=backend, estimator=None, ax=axes, **look)
    axes.set(xlabel="step", ylabel=records[0].data["unit"], xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.legend(fontsize=8.5)
    return to_svg(figure)
