"""Compares two saved runs, which did not take turns and so do not share their noise."""

import math
from statistics import median

from lstmbench.errors import NotComparableError
from lstmbench.results.comparison import Outcome, Pair, Row, Rule, Sample, judge
from lstmbench.results.folder import RunFolder
from lstmbench.results.machines import hardware
from lstmbench.results.records import SpeedRecord
from lstmbench.results.statistics import log_median, spread

# Even on a quiet machine, two runs of the same code differ by about this much.
_LEAST_DRIFT = 0.015


def compare_runs(base: RunFolder, head: RunFolder, threshold: float) -> list[Row]:
    for key, value in hardware(base.info["machine"]).items():
        if value != (other := hardware(head.info["machine"])[key]):
            raise NotComparableError(f"the runs differ in {key}: {value!r} against {other!r}")
    for run in (base, head):
        if not run.info["finished"]:
            raise NotComparableError(f"{run.path} is not finished; the command that began it resumes it")
        if not run.speed():
            raise NotComparableError(f"{run.path} has no speed cases")
        if any(record.machine for record in run.speed()):
            raise NotComparableError(f"the cases of {run.path} differ in machine")
    before, after = ({str(each.case): _outcome(each) for each in run.speed()} for run in (base, head))
    absent = Outcome("absent")
    pairs = {case: Pair(before.get(case, absent), after.get(case, absent)) for case in before | after}
    samples = {case: _sample(pair) for case, pair in pairs.items() if pair.ok}
    # Most cases are usually unchanged, so how far they scatter shows how the machine drifted.
    drift = max(_LEAST_DRIFT, spread([each.value for each in samples.values()]) if len(samples) > 4 else 0)
    widened = {case: [Sample(value, math.hypot(error, drift))] for case, (value, error) in samples.items()}
    rule = Rule(threshold, max(1, len(samples)))
    return [row for case, pair in pairs.items() if (row := judge(case, [pair], widened.get(case, []), rule))]


def _outcome(record: SpeedRecord) -> Outcome:
    return Outcome(record.status, record.reason, record.peak_bytes, record.turns)


def _sample(pair: Pair) -> Sample:
    """A machine that wanders from turn to turn wanders at least as far from run to run."""
    base, head = ([median(turn) for turn in side.turns] for side in pair)
    wandering = (spread([math.log(seconds) for seconds in side]) for side in (base, head))
    return Sample(log_median(head)[0] - log_median(base)[0], math.hypot(*wandering))
