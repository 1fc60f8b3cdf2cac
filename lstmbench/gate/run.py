"""Screens every case on one pair of processes, and takes each suspect to fresh pairs until it is clear."""

import math
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from lstmbench.errors import UsageError
from lstmbench.experiments.load import load_experiment, parse_narrowing
from lstmbench.gate import sides
from lstmbench.gate.duel import NAMES, Duel, sample
from lstmbench.gate.trees import Checkout
from lstmbench.results import accept
from lstmbench.results.comparison import NOISY, UNCHANGED, Pair, Row, Rule, judge
from lstmbench.runtime import OnProgress
from lstmbench.runtime.machine import allocated_cores, describe

CONFIRMATIONS = 3
MAX_PAIRS = 7
LOOKS = MAX_PAIRS - CONFIRMATIONS + 1  # times that a case may be called slower

Evidence = dict[str, list[Pair]]  # by case


class Gate(NamedTuple):
    commit: str  # the base's
    machine: dict[str, Any]
    rows: list[Row]
    evidence: Evidence


def run_gate(
    revision: str,
    experiment: str,
    narrowing: sides.Narrowing,
    threshold: float,
    device: str,
    threads: int | None,
    progress: OnProgress,
) -> Gate:
    checkout = Checkout(Path.cwd())
    commit, settings, only = (
        checkout.commit(revision),
        load_experiment(experiment),
        parse_narrowing(*narrowing),
    )
    if any(shape.threads for each in (only, *map(vars, settings.sweep)) for shape in each["shapes"]):
        raise UsageError("the gate takes its threads from --threads, and not from a shape")
    backends = narrowing[0] or [name for sweep in settings.sweep for name in sweep.backends]
    with tempfile.TemporaryDirectory(prefix="lstmbench-gate-") as scratch:
        base, head = (Path(scratch, name).resolve() for name in NAMES)
        checkout.copy_commit(commit, base)
        checkout.copy_working_tree(head)
        sides.check_trees(base, head, checkout, backends, revision)
        acceptances = _new_acceptances(base, head)
        # Half of the cores, so that a runner's other work does not stall a team of threads.
        machine = describe(device, threads or max(1, allocated_cores() // 2))["machine"]
        both = [
            sides.make_side(tree.name, tree, checkout, experiment, narrowing, machine["device"])
            for tree in (base, head)
        ]
        rows, evidence = examine(lambda: Duel(both, machine["threads"], settings.timing), threshold, progress)
    accept.accept(rows, acceptances)
    return Gate(commit, machine, rows, evidence)


def examine(fresh: Callable[[], Duel], threshold: float, progress: OnProgress) -> tuple[list[Row], Evidence]:
    evidence: Evidence = {}
    rows: dict[str, Row | None] = {}
    suspects: list[str] = []
    for number in range(1, MAX_PAIRS + 1):
        with closing(fresh()) as duel:
            if number == 1:
                suspects = duel.cases()
                rule = Rule(threshold, max(1, len(suspects)) * LOOKS, CONFIRMATIONS)
            for done, case in enumerate(suspects):
                progress(f"pair {number}: {case}", done, len(suspects))
                pairs, earlier = evidence.setdefault(case, []), rows.get(case)
                pairs.append(duel.measure(case, memory=earlier is None or "memory" in earlier.faults))
                rows[case] = judge(case, pairs, [sample(pair) for pair in pairs if pair.ok], rule)
        if not (suspects := [case for case in suspects if _is_suspect(rows[case], rule)]):
            break
    return [row for row in rows.values() if row], evidence


def _is_suspect(row: Row | None, rule: Rule) -> bool:
    if row is None or row.ratio is None:
        return False
    if row.verdict == NOISY or ("memory" in row.faults and row.pairs < CONFIRMATIONS):
        return True
    # A slowdown below the threshold may still be proved, if it is well beyond the margin.
    return row.verdict == UNCHANGED and math.log(row.ratio.value) > 1.5 * math.log(rule.margin)


def _new_acceptances(base: Path, head: Path) -> list[accept.Acceptance]:
    """One that the base has too was meant for an earlier change, and must not excuse a later one."""
    files = (tree / accept.FILE for tree in (base, head))
    old, new = (accept.read_acceptances(file) if file.exists() else [] for file in files)
    return [each for each in new if each not in old]
