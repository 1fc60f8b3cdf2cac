"""Which backend should I use, and what does LayerNorm cost a call?"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from lstmbench.report import words
from lstmbench.report.run import Run
from lstmbench.report.standings import Standing, fit_standing, speed_standings
from lstmbench.report.words import Finding, count, listing
from lstmbench.results.records import Group, time_ratio
from lstmbench.results.statistics import is_tie

_IN = " in "
_WITH = {True: "with LayerNorm", False: "without LayerNorm"}


def speed_advice(run: Run) -> list[Finding]:
    findings = []
    for mode in run.modes:
        for layer_norm in (True, False):
            job = f"For {words.MODES[mode]} {_WITH[layer_norm]}"
            if standings := speed_standings(run, mode, layer_norm):
                names, noun = _names(list(standings))
                findings.append(_advise(job, dict(zip(names, standings.values(), strict=True)), noun))
            elif any((r.case.mode, r.case.layer_norm) == (mode, layer_norm) for r in run.speed):
                findings.append(Finding(f"{job}, no backend in this run gave a result."))
    return findings


def fit_advice(run: Run) -> list[Finding]:
    return [
        _advise(f"For a Lightning fit {_WITH[layer_norm]}", {"the short fit": standing}, "fit")
        for layer_norm in (True, False)
        if (standing := fit_standing(run, layer_norm))
    ]


def layer_norm_cost(run: Run) -> list[Finding]:
    """The fastest backend with LayerNorm against the fastest without, for the first mode that has both."""
    for mode in run.modes:
        normed, plain = speed_standings(run, mode, True), speed_standings(run, mode, False)
        groups = [group for group in normed if group in plain]
        if not groups:
            continue
        ratios = [time_ratio(normed[group].ranked[0], plain[group].ranked[0]) for group in groups]
        ties, (names, noun) = sum(map(is_tie, ratios)), _names(groups)
        scope = f"at {names[0]}" if len(groups) == 1 else f"over {count(len(groups), noun)}"
        detail = f"That is the fastest backend of each kind, {scope}"
        if ties == len(ratios):
            return [
                Finding(f"In {words.MODES[mode]}, a call with LayerNorm ties with a plain one.", f"{detail}.")
            ]
        spread = words.times_range([ratio.value for ratio in ratios])
        headline = f"In {words.MODES[mode]}, a call with LayerNorm takes {spread} as long as a plain one."
        return [Finding(headline, f"{detail}; they tie on {ties}." if ties else f"{detail}.")]
    return []


def _names(groups: list[Group]) -> tuple[list[str], str]:
    """What tells the groups of one mode apart, and what to call one of them."""
    if len({group.dtype for group in groups}) == 1:
        return [str(group.shape) for group in groups], "shape"
    return [f"{group.shape}{_IN}{group.dtype}" for group in groups], "workload"


def _advise(job: str, standings: Mapping[str, Standing[Any]], noun: str) -> Finding:
    led = Counter(name for standing in standings.values() for name in standing.leaders)
    if all(standing.lead is None for standing in standings.values()):
        return Finding(f"{job}, only {listing(led)} ran.", "There is nothing to compare.")
    total = len(standings)
    whole = f"on {next(iter(standings))}" if total == 1 else f"on all {count(total, noun)}"
    always = [name for name, leads in led.items() if leads == total]
    if len(always) > 1:
        return Finding(f"{job}, use {listing(always, 'or')}.", f"They tie for fastest {whole}.")

    def share(n: int) -> str:
        return whole if n == total else f"on {n} of {count(total, noun)}"

    best = led.most_common(1)[0][0]
    ahead = [standing for standing in standings.values() if best in standing.leaders]
    leads = [standing.lead for standing in ahead if standing.leaders == [best] and standing.lead]
    ties = [standing for standing in ahead if len(standing.leaders) > 1]
    parts = []
    if leads:
        parts.append(f"is {words.times_range(leads)} as fast as the next best {share(len(leads))}")
    if ties:
        rivals = listing((name for standing in ties for name in standing.leaders if name != best), "or")
        parts.append(f"ties with {rivals} {share(len(ties))}")
    if alone := len(ahead) - len(leads) - len(ties):
        parts.append(f"is the only one that ran {share(alone)}")
    if always:
        return Finding(f"{job}, use {best}.", f"It {listing(parts)}.")

    elsewhere: dict[str, list[str]] = {}
    for name, standing in standings.items():
        if best not in standing.leaders:
            elsewhere.setdefault(listing(standing.leaders, "or"), []).append(name)
    others = "; ".join(f"{who} on {_places(where, standings, noun)}" for who, where in elsewhere.items())
    choice = f"{best} is the best on most {noun}s" if 2 * len(ahead) > total else f"it depends on the {noun}"
    return Finding(f"{job}, {choice}.", f"{best} {listing(parts)}. Prefer {others}.")


def _places(chosen: list[str], everywhere: Iterable[str], noun: str) -> str:
    """Names a few workloads, and a shape alone where all its dtypes are among them."""
    partly = {name.partition(_IN)[0] for name in everywhere if name not in chosen}
    names = dict.fromkeys(name if (shape := name.partition(_IN)[0]) in partly else shape for name in chosen)
    return listing(names) if len(names) <= 3 else f"{count(len(chosen), noun)} (see Throughput)"
