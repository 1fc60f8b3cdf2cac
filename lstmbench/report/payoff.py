"""Does LayerNorm pay? Judged by the training seconds to a held-out loss, over paired seeds."""

import math
from statistics import fmean, median

from lstmbench.report import words
from lstmbench.report.race import Race
from lstmbench.report.run import Run
from lstmbench.report.standings import fit_standing
from lstmbench.report.words import Finding
from lstmbench.results.bootstrap import bootstrap_ratio
from lstmbench.results.learning import by_rate, level, result
from lstmbench.results.statistics import MIN_SAMPLES, is_tie
from lstmbench.results.training import step_ratio

_CANNOT = "This run cannot say if LayerNorm pays"


def payoff(run: Run) -> list[Finding]:
    race = Race(run.curves)
    if not race.pairs:
        failed = {
            f"{words.kind(r.layer_norm)} ended as {r.status}: {r.reason}": 0 for r in run.curves if r.reason
        }
        if failed:
            return [Finding(f"{_CANNOT}: it needs both models to train.", words.listing(failed, limit=2))]
        return [Finding(f"{_CANNOT}: it has no pair of learning curves.", "lstmbench train makes them.")]
    return [
        _compare(race),
        *_ends_lower(race),
        *_misses(race),
        *_edges(race),
        *_handicaps(run, race),
        _scope(race),
    ]


def _compare(race: Race) -> Finding:
    data, target = race.data, race.target()
    plain, normed = (words.loss(level(race.arm(norm), "test_loss")) for norm in (False, True))
    lowest = f"Held-out loss at the best validation: {normed} with LayerNorm, {plain} without, "
    lowest += f"and {words.loss(race.baseline)} by {data['guess']}."
    if target is None:
        return Finding(f"{_CANNOT}: neither model clearly beat the baseline.", lowest)
    if all(race.early(norm, target) for norm in (False, True)):
        early = f"Both models were at {words.loss(target)} by their first; train for fewer steps."
        return Finding(f"{_CANNOT}: its validations are too far apart.", f"{early} {lowest}")

    steps, seconds = race.ratio(target, "step"), race.ratio(target, "seconds")
    ratio, basis = (seconds, "on the clock") if seconds else (steps, "in steps")
    assert ratio
    ahead = ratio.value > 1
    hits = {norm: race.hits(norm, target) for norm in (False, True)}
    # Speed on some seeds does not make up for failing on others.
    reliable = hits[ahead] >= hits[not ahead] and 2 * hits[ahead] > len(race.pairs)
    bound = "at least" if hits[ahead] == len(race.pairs) > hits[not ahead] else "about"
    if is_tie(ratio) or not reliable:
        headline = f"No clear difference {basis} between LayerNorm and the plain model."
        if (seeds := race.leads(target, "seconds" if seconds else "step"))[1:]:
            headline += f" LayerNorm was ahead on {sum(seeds)} of {len(seeds)} seeds."
    elif ahead:
        headline = f"LayerNorm pays {basis}: it gets to the same loss {bound} {ratio.value:.1f}x as fast."
    else:
        headline = f"LayerNorm loses {basis}: the same loss takes it {bound} {1 / ratio.value:.1f}x as long."

    def effort(norm: bool) -> str:
        text = f"{fmean(race.costs(norm, target, 'step')):,.0f} steps"
        text += f" and {words.seconds(fmean(race.costs(norm, target, 'seconds')))}" if seconds else ""
        return f"{text} on {words.with_kernel(race.arm(norm)[0])}"

    detail = f"Reaching {words.loss(target)} ({data['unit']}) took LayerNorm {effort(True)}, "
    detail += f"and the plain model {effort(False)}. Plain over LayerNorm: {race.spell(steps)} in steps"
    detail += f", {race.spell(seconds, len(race.timed))} in seconds." if seconds else "."
    return Finding(headline, f"{detail} {lowest}")


def _ends_lower(race: Race) -> list[Finding]:
    """The model that gets to a target sooner need not be the one that gets furthest."""
    plain, normed = ([result(record, "test_loss") for record in race.arm(norm)] for norm in (False, True))
    if len(plain) < 2 or not all(0 < loss < math.inf for loss in plain + normed):
        return []
    ratio = bootstrap_ratio(plain, normed)
    if ratio.low <= 1 <= ratio.high:
        return []
    return [Finding(f"The {words.kind(ratio.value > 1)} model ends at a lower held-out loss.")]


def _misses(race: Race) -> list[Finding]:
    target, total, findings = race.target(), len(race.pairs), []
    for norm in (True, False):
        diverged = sum(record.status == "diverged" for record in race.arm(norm))
        missed = 0 if target is None else total - race.hits(norm, target) - diverged
        what = [f"{text} on {n}" for text, n in (("diverged", diverged), ("missed the target", missed)) if n]
        if what:
            headline = f"The {words.kind(norm)} model {words.listing(what)} of {words.count(total, 'seed')}."
            findings.append(Finding(headline, "Each such fit is charged its whole budget."))
        if target is not None and race.early(norm, target) and not race.early(not norm, target):
            headline = f"The {words.kind(norm)} model was mostly at the target by its first validation."
            findings.append(Finding(headline, "It may be quicker than the ratio says."))
    if untimed := total - len(race.timed):
        cause = "Other work shared their cores, or they ran on another kind of machine."
        findings.append(
            Finding(f"The seconds of {untimed} of {words.count(total, 'seed')} are not used.", cause)
        )
    return findings


def _edges(race: Race) -> list[Finding]:
    findings = []
    for norm in (True, False):
        grid, rate = list(by_rate(race.tuning, norm)), race.rate(norm)
        if rate in grid[:1] + grid[-1:]:
            side = "lower" if rate == grid[0] else "higher"
            headline = f"The {words.kind(norm)} model's best rate, {rate:g}, lies at the grid's edge."
            findings.append(Finding(headline, f"A {side} one may be better; --rate sets the grid."))
    return findings


def _handicaps(run: Run, race: Race) -> list[Finding]:
    """The seconds are unfair to a model that did not run on its fastest backend, and leave out compiling."""
    findings, startup = [], {}
    for norm in (True, False):
        ran, standing = race.arm(norm)[0].ran, fit_standing(run, norm)
        same = [fit for fit in standing.ranked if fit.ran == ran] if standing else []
        startup[norm] = max(record.startup_s or 0 for record in same + race.arm(norm))
        if standing and same and ran not in standing.leaders:
            gap = words.times(step_ratio(same[0], standing.ranked[0]).value)
            detail = f"In the short fit, {standing.leaders[0]} was {gap} as fast as {ran}."
            findings.append(Finding(f"The {words.kind(norm)} model was not on its fastest backend.", detail))
    extra, length = startup[True] - startup[False], median(r.seconds for r in race.arm(False))
    # On one backend, whichever model starts first compiles for both.
    if race.arm(True)[0].ran != race.arm(False)[0].ran and abs(extra) > max(1, length / 4):
        headline = f"Start-up is not counted, and took the {words.kind(extra > 0)} model "
        findings.append(Finding(f"{headline}{words.seconds(abs(extra))} longer."))
    return findings


def _scope(race: Race) -> Finding:
    seeds, rates = len(race.pairs), len(by_rate(race.tuning, True))
    headline = f"This is {'one seed' if seeds == 1 else f'{seeds} paired seeds'} at "
    headline += f"each model's best of {rates} learning rates." if rates else "one learning rate."
    detail = (
        f"It trained for {words.count(race.pairs[0][0].settings['steps'], 'step')} on {race.data['name']}."
    )
    if seeds < MIN_SAMPLES:
        detail += f" lstmbench train --seeds {MIN_SAMPLES} gives a firmer answer."
    return Finding(headline, detail)
