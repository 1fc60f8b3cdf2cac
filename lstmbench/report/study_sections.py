"""The sections about a study: its curves, each seed's result, the learning rates, and what was learned."""

import math

from lstmbench.report import study_figures, words
from lstmbench.report.blocks import Picture, Sample, Section, Table
from lstmbench.report.fit_sections import CLOCK, COSTS, costs, setting
from lstmbench.report.race import Race
from lstmbench.report.run import Run
from lstmbench.report.words import NONE
from lstmbench.results import learning
from lstmbench.results.training import TrainingRecord

OTHER_SHARES = (0.5, 0.8, 0.9, learning.TARGET_SHARE, 1.0)


def study_sections(run: Run) -> list[Section]:
    race = Race(run.curves)
    sections = (build(race) for build in (_curves, _seeds, _rates, _samples))
    return [section for section in sections if section]


def _loss(race: Race, value: float) -> str:
    bits = f" ({value / math.log(2):.3f} bits)" if race.data["task"] == "text" and value < math.inf else ""
    return words.loss(value) + bits


def _curves(race: Race) -> Section | None:
    if not race.reported:
        return None
    timed, pictures = [record for pair in race.timed for record in pair], []
    if any(record.turns for record in race.reported):
        by_steps = study_figures.held_out_curves(race, race.reported, "step")
        pictures = [
            Picture("curves-steps", "Held-out loss against steps", by_steps),
            Picture("gradient-norms", "The gradient's norm", study_figures.gradient_norms(race.reported)),
        ]
    if any(record.turns for record in timed):
        by_seconds = study_figures.held_out_curves(race, timed, "seconds")
        pictures.insert(1, Picture("curves-seconds", "Held-out loss against seconds", by_seconds))
    rows = [
        [
            words.kind(norm),
            words.with_kernel(race.arm(norm)[0]),
            f"{race.rate(norm):g}",
            _loss(race, learning.level(race.arm(norm), "test_loss")),
            *costs([pair[norm] for pair in race.timed]),
            words.seconds(race.arm(norm)[0].startup_s),
        ]
        for norm in (True, False)
        if race.pairs
    ]
    rows.append(["baseline", NONE, NONE, _loss(race, race.baseline), *[NONE] * (len(COSTS) + 1)])
    paragraphs = [
        f"{setting(race.reported[0])} On each seed both models start from the same weights, see the same "
        "batches and take turns on the machine. A line is the median over seeds and a band their range; "
        f"a cross ends a fit that diverged. Lower is better, and the baseline is {race.data['guess']}.",
        *filter(None, [" ".join(race.data["notes"])]),
        f"{CLOCK} Start-up here may find the compiling done by an earlier fit.",
    ]
    header = ["Model", "Backend", "Rate", "Held-out loss", *COSTS, "Start-up"]
    return Section("Learning curves", paragraphs, pictures, [Table("The two models", header, rows)])


def _seeds(race: Race) -> Section | None:
    if not race.pairs or (target := race.target()) is None:
        return None
    timed = {record.settings["seed"] for record, _ in race.timed}

    def row(record: TrainingRecord) -> list[str]:
        seed, point = record.settings["seed"], learning.reach(record, "test_loss", target)
        steps = f"{point.step:,.0f}" if point else "missed" if record.status == "ok" else record.status
        seconds = NONE if not point else words.seconds(point.seconds) if seed in timed else "not used"
        largest = max((turn.max_grad_norm for turn in record.turns), default=math.nan)
        loss = _loss(race, learning.result(record, "test_loss"))
        return [str(seed), words.kind(record.layer_norm), steps, seconds, loss, f"{largest:.3g}"]

    others = [
        [
            f"{share:.0%}",
            words.loss(loss),
            race.spell(race.ratio(loss, "step")),
            race.spell(race.ratio(loss, "seconds"), len(race.timed)),
            *(str(len(race.pairs) - race.hits(norm, loss)) for norm in (True, False)),
        ]
        for share in OTHER_SHARES
        if (loss := race.target(share)) and not all(race.early(norm, loss) for norm in (True, False))
    ]
    text = (
        f"The target lies {learning.TARGET_SHARE:.0%} of the way from the baseline to the held-out loss of "
        f"the weaker model that beat it{', as measured on the tuning seeds' * bool(race.tuning)}. "
        "A fit has reached it once its best weights on validation meet it on held-out data, for good. "
        "A ratio is the plain model's mean cost over LayerNorm's, so above 1 LayerNorm is ahead."
    )
    fits = sorted(race.reported, key=lambda record: (record.settings["seed"], not record.layer_norm))
    tables = [
        Table(
            "Other targets",
            ["Of the way", "Loss", "Ratio in steps", "Ratio in seconds", "LayerNorm misses", "Plain misses"],
            others,
        ),
        Table(
            "Every seed",
            ["Seed", "Model", "Steps", "Seconds", "Held-out loss", "Largest gradient norm"],
            list(map(row, fits)),
        ),
    ]
    return Section("Time to the target", [text], tables=tables)


def _rates(race: Race) -> Section | None:
    if not race.tuning:
        return None
    target = learning.tuning_target(race.tuning)
    rows = [
        [
            words.kind(norm),
            f"{rate:g}" + ", chosen" * (bool(race.pairs) and rate == race.rate(norm)),
            _loss(race, learning.level(fits, "val_loss")),
            f"{learning.mean_steps(fits, target):,.0f}" if target else NONE,
            words.listing(fit.status for fit in fits if fit.status != "ok") or NONE,
        ]
        for norm in (True, False)
        for rate, fits in learning.by_rate(race.tuning, norm).items()
    ]
    seeds = words.count(len({record.settings["seed"] for record in race.tuning}), "other seed")
    text = (
        f"Both models tried every rate, on {seeds}, and were judged on validation data alone. Each took "
        "the rate that reached the validation target soonest, or else got lowest. A miss counts as every "
        "step, and a cross marks a fit that failed."
    )
    picture = Picture("rates", "Lowest validation loss at each rate", study_figures.rates(race))
    table = Table("", ["Model", "Rate", "Validation loss", "Steps to the target", "Failures"], rows)
    return Section("The learning rate", [text], [picture], [table])


def _samples(race: Race) -> Section | None:
    samples = {record.layer_norm: record.sample for record in reversed(race.reported) if record.sample}
    if not samples:
        return None
    text = "Each model at its best validation, on the first seed that ended well."
    if race.data["task"] == "text":
        written = [Sample(words.kind(norm), sample["text"]) for norm, sample in samples.items()]
        return Section("What the models write", [text], samples=written)
    picture = Picture("forecast", "One step ahead", study_figures.forecast(samples, race.data["column"]))
    return Section("What the models forecast", [text], [picture])
