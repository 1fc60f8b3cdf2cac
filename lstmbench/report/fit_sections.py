"""The section about the short fit on every backend."""

import math
from collections.abc import Sequence
from statistics import median

from lstmbench.report import figures, words
from lstmbench.report.advice import fit_advice
from lstmbench.report.blocks import Picture, Section, Table
from lstmbench.report.figures import Bar
from lstmbench.report.run import Run
from lstmbench.report.words import NONE
from lstmbench.results.training import ALIKE, TrainingRecord, gap_to_eager

COSTS = ["Tokens/s", "Model, a step", "Trainer, a step", "Memory"]
CLOCK = (
    "The model's time is the forward pass, the backward pass and the update; the Trainer's is the rest, "
    "data loading included. Compiling, validation, logs and checkpoints are in neither. Memory is the peak "
    "of one step, beyond the weights and the optimiser's state."
)


def setting(record: TrainingRecord) -> str:
    s, data = record.settings, record.data
    return (
        f"The data is {data['name']}: {data['summary']}. An LSTM of {words.count(s['layers'], 'layer')} of "
        f"{s['hidden_size']} trains in {s['precision']} precision on {words.count(s['devices'], 'device')}, "
        f"by Adam, for {words.count(s['steps'], 'step')} with a batch of {s['batch']} "
        f"and a window of {s['window']}."
    )


def costs(records: Sequence[TrainingRecord]) -> list[str]:
    """The cells under `COSTS`, over fits of one model."""
    if not (ok := [record for record in records if record.status == "ok"]):
        return [records[0].status if records else NONE, NONE, NONE, NONE]
    turns, steps = [turn for record in ok for turn in record.turns], sum(r.turns[-1].step for r in ok)
    whole, model = (sum(getattr(t, name) for t in turns) / steps for name in ("seconds", "model_seconds"))
    return [
        words.rate(median(turn.tokens / turn.seconds for turn in turns)),
        words.seconds(model),
        f"{words.seconds(whole - model)} ({1 - model / whole:.0%})",
        words.size(ok[0].peak_bytes),
    ]


def fit_sections(run: Run) -> list[Section]:
    if not run.fits:
        return []
    tried = [record for record in run.fits if record.status != "unsupported"]
    pictures, rows, panels = [], [], {}
    for layer_norm in (True, False):
        name, records = words.kind(layer_norm), [r for r in tried if r.layer_norm == layer_norm]
        if records:
            panels[name] = list(map(_bar, records))
        if drawn := [record for record in records if record.losses]:
            caption = f"Loss, {name}: the lines should overlap"
            pictures.append(Picture(f"fit-loss-{name.lower()}", caption, figures.training_curves(drawn)))
        for record in sorted(records, key=lambda r: -(r.tokens_per_s or (0,))[0]):
            gap = None if record.ran == "eager" else gap_to_eager(record, run.fits)
            labels = [name, words.with_kernel(record), NONE if gap is None else _gap(gap)]
            rows.append([*labels, *costs([record]), words.seconds(record.startup_s)])
    if panels:
        pictures.insert(0, Picture("fit-throughput", "Tokens a second, end to end", figures.bars(panels)))
    apart = (
        "Plain fits and LayerNorm fits took no turns with each other, so compare speeds only within a kind."
    )
    paragraphs = [f"{setting(run.fits[0])} {apart}", *_agreement(run), *([] if run.curves else [CLOCK])]
    paragraphs += map(str, fit_advice(run) if run.speed else [])  # otherwise they are the verdict
    table = Table("Every fit", ["Model", "Backend", "Losses off eager's, at most", *COSTS, "Start-up"], rows)
    return [Section("A short fit on every backend", paragraphs, pictures, [table])]


def _gap(share: float) -> str:
    return f"{math.ceil(share * 1e5) / 1e5:.3%}"


def _bar(record: TrainingRecord) -> Bar:
    name, rate = words.backend_of(record), record.tokens_per_s
    if rate is None:
        return Bar(name, record.layer_norm, None, record.status)
    return Bar(name, record.layer_norm, rate.value, words.rate(rate.value), (rate.low, rate.high))


def _agreement(run: Run) -> list[str]:
    gaps = [(gap, r) for r in run.fits if r.ran != "eager" and (gap := gap_to_eager(r, run.fits)) is not None]
    if unlike := [f"{r.ran} ({words.kind(r.layer_norm)})" for gap, r in gaps if gap > ALIKE]:
        cause = "Either the model is chaotic here, and magnifies rounding, or the backend is wrong."
        return [f"From the same seed, {words.listing(unlike)} did not train as eager did. {cause}"]
    worst = max((gap for gap, _ in gaps), default=0)
    return [f"From the same seed the backends train alike: within {_gap(worst)} of eager's losses."] * bool(
        gaps
    )
