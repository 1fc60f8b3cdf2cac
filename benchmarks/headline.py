"""Draws the README's figure from a `peers` run on a CPU.

python benchmarks/headline.py results/zen3-2-cores-peers > docs/headline.svg
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

from lstmbench.report import figures, words
from lstmbench.report.run import Run
from lstmbench.results.folder import RunFolder
from lstmbench.results.records import time_ratio

NAMES = {
    ("numba", True): "lstmbench, LayerNorm",
    ("jax", True): "JAX, LayerNorm",
    ("compile", True): "torch.compile, LayerNorm",
    ("script", True): "TorchScript, LayerNorm",
    ("numba", False): "lstmbench, plain",
    ("native", False): "nn.LSTM, plain",
}


@figures.style()
def draw(run: Run) -> str:
    groups = {group: records for group, records in run.groups.items() if group.mode == "train"}
    figure = Figure((8.6, 2.2), layout="constrained")
    panels = figure.subplots(1, len(groups), sharex=True, sharey=True)
    for axes, (group, records) in zip(panels, groups.items(), strict=True):
        seats = {(record.case.backend, record.case.layer_norm): record for record in records}
        speeds = [time_ratio(seats["native", False], seats[seat]).value for seat in NAMES]
        fills = [(figures.colour(backend), 1 if layer_norm else 0.45) for backend, layer_norm in NAMES]
        bars = axes.barh(list(NAMES.values()), speeds, 0.72, color=fills)
        axes.bar_label(bars, list(map(words.times, speeds)), padding=2)
        axes.set_title(str(group.shape), size=9, loc="left")
        axes.set(xticks=[], frame_on=False, xmargin=0.35)
        axes.grid(False)
    panels[0].invert_yaxis()
    machine = run.info["machine"]
    where = f"{machine['cpu']} ({machine['cpu_capability']}), {machine['threads']} threads"
    figure.suptitle(f"Training speed over nn.LSTM's, in float32 on {where}", size=10, weight="bold")
    return figures.to_svg(figure)


if __name__ == "__main__":
    sys.stdout.write(draw(Run.read(RunFolder(Path(sys.argv[1])))))
