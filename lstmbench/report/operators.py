"""A profile as tables and a sentence."""

from lstmbench.report import words
from lstmbench.report.blocks import Table
from lstmbench.results.profile import Operator, Profile
from lstmbench.results.records import Case

TOP = 12


def tables(case: Case, profile: Profile) -> list[Table]:
    outside = max(0.0, profile.profiled_s - sum(operator.seconds for operator in profile.host))
    unseen = "Python and the fused kernel" if case.backend == "numba" and case.mode != "train" else "Python"
    host = [
        *profile.host,
        Operator(f"outside operators: {unseen}", 0, outside),
    ]
    found = [_table("On the CPU", host, case.steps_a_call)]
    return found + ([_table("On the GPU", profile.gpu, case.steps_a_call)] if profile.gpu else [])


def _table(title: str, operators: list[Operator], steps: int) -> Table:
    ranked, total = sorted(operators, key=lambda each: -each.seconds), sum(each.seconds for each in operators)
    if rest := ranked[TOP:]:
        ranked[TOP:] = [
            Operator(f"{len(rest)} more", sum(e.calls for e in rest), sum(e.seconds for e in rest))
        ]
    rows = [
        [
            name[:80],
            words.seconds(seconds),
            words.share(seconds / (total or 1)),
            words.number(calls / steps) if calls else words.NONE,
        ]
        for name, calls, seconds in ranked
    ]
    return Table(title, ["Operator", "Own time", "Share", "Calls a step"], rows)


def summary(case: Case, profile: Profile) -> str:
    calls = sum(operator.calls for operator in profile.gpu or profile.host) / case.steps_a_call
    return (
        f"{case.backend}{profile.kernel and f' ({profile.kernel})'} makes {words.number(calls)} "
        f"{'kernel launches' if profile.gpu else 'operator calls (nested ones too)'} a step. A call takes "
        f"{words.seconds(profile.unprofiled_s)}, and {words.seconds(profile.profiled_s)} under the profiler."
    )
