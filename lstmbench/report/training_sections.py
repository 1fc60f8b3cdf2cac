"""The sections about whole fits: the learning curves, and the short fit on every backend."""

from lstmbench.report import figures, words
from lstmbench.report.advice import fit_advice
from lstmbench.report.blocks import Picture, Section, Table
from lstmbench.report.figures import Bar
from lstmbench.report.payoff import best_loss, curve, target_loss
from lstmbench.report.run import Run
from lstmbench.report.words import NONE
from lstmbench.results.training import TrainingRecord

_COSTS = ["Tokens/s", "Model, a step", "Trainer, a step", "Memory"]
_CLOCK = (
    "The model's time is the forward pass, the backward pass and the update; the Trainer's is the rest, "
    "data loading included. Compiling and validation are in neither. Memory is the peak of one step, "
    "beyond the weights and the optimiser's state."
)


def training_sections(run: Run) -> list[Section]:
    return [build(run) for build, records in ((_curves, run.curves), (_fits, run.fits)) if records]


def _setting(record: TrainingRecord) -> str:
    s = record.settings
    return (
        f"A character model of {words.count(s['layers'], 'layer')} of {s['hidden_size']} in float32, trained "
        f"on {record.text['name']} for {words.count(s['steps'], 'step')}, each of {s['batch']} windows of "
        f"{s['window']} characters, by Adam at a rate of {s['learning_rate']:g}, from one seed ({s['seed']})."
    )


def _costs(record: TrainingRecord) -> list[str]:
    if record.tokens_per_s is None:
        return [record.status, NONE, NONE, NONE]
    steps = record.turns[-1].step
    whole, model = (
        sum(getattr(t, name) for t in record.turns) / steps for name in ("seconds", "model_seconds")
    )
    trainer = f"{words.seconds(whole - model)} ({record.overhead:.0%})"
    return [
        words.rate(record.tokens_per_s.value),
        words.seconds(model),
        trainer,
        words.size(record.peak_bytes),
    ]


def _curves(run: Run) -> Section:
    drawn, target = [record for record in run.curves if curve(record)], target_loss(run)
    pictures = [
        Picture(
            f"curves-{name}", f"Validation loss against {name}", figures.validation_curves(drawn, x, target)
        )
        for name, x in (("steps", "step"), ("seconds", "training seconds"))
        if drawn
    ]
    rows = [
        [
            words.kind(record.layer_norm),
            words.with_kernel(record),
            f"{best_loss(record):.3f}" if curve(record) else NONE,
            *_costs(record),
            words.seconds(record.startup_s),
        ]
        for record in run.curves
    ]
    first = run.curves[0]
    text = (
        f"{_setting(first)} Both models start from the same weights, see the same batches and take turns on "
        "the machine. Lower is better: guessing by how common each character is gives "
        f"{first.text['baseline_loss']:.2f} nats."
    )
    table = Table(
        "The two fits (on one backend, the first to start may compile for both)",
        ["Model", "Backend", "Lowest loss", *_COSTS, "Start-up"],
        rows,
    )
    return Section("Learning curves", [text, _CLOCK], pictures, [table])


def _fits(run: Run) -> Section:
    def bar(record: TrainingRecord) -> Bar:
        name, rate = words.backend_of(record), record.tokens_per_s
        if rate is None:
            return Bar(name, record.layer_norm, None, record.status)
        return Bar(name, record.layer_norm, rate.value, words.rate(rate.value), (rate.low, rate.high))

    tried = [record for record in run.fits if record.status != "unsupported"]
    pictures, rows, panels = [], [], {}
    for layer_norm in (True, False):
        name, records = words.kind(layer_norm), [r for r in tried if r.layer_norm == layer_norm]
        if records:
            panels[name] = [bar(record) for record in records]
        if drawn := [record for record in records if record.losses]:
            caption = f"Loss, {name}: the lines should overlap"
            pictures.append(Picture(f"fit-loss-{name.lower()}", caption, figures.training_curves(drawn)))
        for record in sorted(records, key=lambda r: -(r.tokens_per_s or (0,))[0]):
            loss = f"{record.losses[-1]:.3f}" if record.status == "ok" else NONE
            rows.append([name, words.with_kernel(record), loss, *_costs(record)])
    if panels:
        pictures.insert(0, Picture("fit-throughput", "Tokens a second, end to end", figures.bars(panels)))
    apart = (
        "Plain fits and LayerNorm fits took no turns with each other, so compare speeds only within a kind."
    )
    paragraphs = [f"{_setting(run.fits[0])} {apart}", *([] if run.curves else [_CLOCK])]
    paragraphs += map(str, fit_advice(run) if run.speed else [])  # otherwise they are the verdict
    table = Table("Every fit", ["Model", "Backend", "Last loss", *_COSTS], rows)
    return Section("A short fit on every backend", paragraphs, pictures, [table])
