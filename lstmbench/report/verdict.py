"""The opening of the report: two questions answered, and any reason to doubt the answers."""

import re
from collections import Counter
from typing import NamedTuple

from lstmbench.report.advice import fit_advice, layer_norm_cost, speed_advice
from lstmbench.report.payoff import payoff
from lstmbench.report.run import Run
from lstmbench.report.words import Finding, backend_of, count, listing
from lstmbench.results.records import SpeedRecord
from lstmbench.results.training import TrainingRecord

_TROUBLE = {
    "mismatch": "gave wrong results",
    "error": "failed",
    "timeout": "timed out",
    "oom": "ran out of memory",
    "diverged": "diverged",
}


class Verdict(NamedTuple):
    answers: dict[str, list[Finding]]  # by question
    cautions: list[Finding]

    def sentences(self) -> list[str]:
        lines = []
        for question, findings in self.answers.items():
            lines += [question] * (" on " in question) + list(map(str, findings))  # it names a machine
        return [*lines, *(f"Caution: {caution}" for caution in self.cautions)]


def judge(run: Run) -> Verdict:
    parts = run.by_machine()
    answers = {
        f"Which backend should I use{machine and ' on '}{machine}?": speed_advice(part) or fit_advice(part)
        for machine, part in parts.items()
    }
    answers["Does LayerNorm pay?"] = payoff(run) + (layer_norm_cost(parts[""]) if "" in parts else [])
    return Verdict({question: answer for question, answer in answers.items() if answer}, _cautions(run))


def _cautions(run: Run) -> list[Finding]:
    records: list[SpeedRecord | TrainingRecord] = [*run.speed, *run.fits, *run.curves]
    cautions = []
    if not run.info["finished"]:
        cautions.append(Finding("This run is unfinished.", "The same command resumes it."))
    if run.info["settings"].get("name") == "smoke":
        cautions.append(Finding("This is a smoke test.", "Its sizes are too small to choose a backend by."))
    if disturbed := [record.disturbance for record in records if record.disturbance]:
        # Notes that differ only in their figure are one cause; the worst stands for them all.
        notes = sorted((note for each in disturbed for note in each.split("; ")), key=lambda n: (len(n), n))
        causes = listing({re.sub(r"\d+", "", note): note for note in notes}.values())
        headline = f"The machine was disturbed during {len(disturbed)} of {count(len(records), 'case')}."
        cautions.append(Finding(headline, f"Their times may be off: {causes}."))
    if others := [record.machine for record in records if record.machine]:
        headline = (
            f"{count(len(others), 'case')} ran on another kind of machine: {'; '.join(sorted(set(others)))}."
        )
        cautions.append(Finding(headline, "Their times are compared with none from elsewhere."))
    # A study expects some rates to diverge, and accounts for that itself.
    ranked: list[SpeedRecord | TrainingRecord] = [
        *run.speed,
        *run.fits,
        *(record for record in run.curves if record.status != "diverged"),
    ]
    trouble = Counter((backend_of(record), record.status) for record in ranked if record.status in _TROUBLE)
    if trouble:
        what = listing(f"{name} {_TROUBLE[status]} in {n}" for (name, status), n in trouble.items())
        cautions.append(Finding(f"{count(trouble.total(), 'case')} could not be ranked:", f"{what}."))
    if copying := [record for record in run.speed if record.copies_weights]:
        dtypes = listing(record.case.dtype for record in copying)
        cautions.append(
            Finding(f"cuDNN copied its weights on every call in {dtypes}.", "Its times include that.")
        )
    if alone := [record for record in run.speed if record.status == "ok" and not record.interleaved]:
        headline = f"{count(len(alone), 'case')} fitted in memory only alone."
        cautions.append(Finding(headline, "Ratios with those are less certain, as they took no turns."))
    return cautions
