"""The sections about single calls: throughput, memory, the cost of LayerNorm and start-up."""

import math
from collections.abc import Callable

from lstmbench.report import figures, words
from lstmbench.report.blocks import Picture, Section, Table
from lstmbench.report.figures import Bar
from lstmbench.report.run import Run
from lstmbench.report.standings import Standing, speed_standing
from lstmbench.report.sweeps import sweep_sections
from lstmbench.report.words import NONE
from lstmbench.results.records import Group, SpeedRecord, time_ratio
from lstmbench.results.statistics import TIE_MARGIN, Estimate, is_tie


def speed_sections(run: Run) -> list[Section]:
    if not any(record.time for record in run.speed):
        return []
    sections = (
        _throughput(run),
        _latency(run),
        *sweep_sections(run),
        _memory(run),
        _layer_norm(run),
        _start_up(run),
    )
    return [section for section in sections if section]


def _workload(group: Group) -> str:
    return f"{group.mode}, {group.dtype}, {group.shape}"


def _pictures(run: Run, name: str, caption: str, bar: Callable[[SpeedRecord], Bar]) -> list[Picture]:
    """One for each mode and dtype, with a panel for each shape."""
    panels: dict[tuple[str, str], dict[str, list[Bar]]] = {}
    for group, records in run.groups.items():
        if shown := [bar(record) for record in records if record.status != "unsupported"]:
            panels.setdefault((group.mode, group.dtype), {})[str(group.shape)] = shown
    return [
        Picture(
            f"{name}-{mode}-{dtype}", f"{words.MODES[mode].title()}, {dtype}: {caption}", figures.bars(each)
        )
        for (mode, dtype), each in panels.items()
    ]


def _throughput(run: Run) -> Section:
    def bar(record: SpeedRecord) -> Bar:
        case, time = record.case, record.time
        if time is None:
            return Bar(case.backend, case.layer_norm, None, record.status)
        value, high, low = (case.tokens / seconds for seconds in time)
        return Bar(case.backend, case.layer_norm, value, words.rate(value), (low, high))

    def leaders(standing: Standing[SpeedRecord] | None) -> list[str]:
        if standing is None or (time := standing.ranked[0].time) is None:
            return [NONE] * 4
        lead = (
            "tie" if len(standing.leaders) > 1 else words.times(standing.lead) if standing.lead else "alone"
        )
        return [
            ", ".join(standing.leaders),
            words.seconds(time.value),
            lead,
            words.share(standing.ranked[0].ceiling_share),
        ]

    fastest = [
        [_workload(group), *leaders(speed_standing(records, True)), *leaders(speed_standing(records, False))]
        for group, records in run.groups.items()
    ]
    figures_of_each = ["A call", "Lead", "Of the ceiling"]
    header = ["Workload", "With LayerNorm", *figures_of_each, "Plain", *figures_of_each]
    text = (
        "Longer is better, and each panel has its own scale. Solid bars have LayerNorm (LN) and pale "
        "ones do not; a black line is the 95% interval. Training is a forward and "
        f"a backward pass. Two backends tie unless one is surely more than {TIE_MARGIN - 1:.0%} faster. "
        "The ceiling is the rate of multiply-adds that the machine reached on nothing else, in the same run."
    )
    tables = [Table("The fastest backend for each workload", header, fastest), _every_case(run)]
    return Section("Throughput", [text], _pictures(run, "throughput", "tokens a second", bar), tables)


def _every_case(run: Run) -> Table:
    rows = [
        [
            _workload(group),
            words.with_kernel(record),
            words.kind(record.case.layer_norm),
            words.seconds(time.value),
            f"{words.seconds(time.low)} to {words.seconds(time.high)}",
            words.number(record.row()["gflops"]),
            words.share(record.ceiling_share),
            words.size(record.peak_bytes),
            NONE if record.error is None else f"{record.error:.1e}",
        ]
        for group, records in run.groups.items()
        for record in records
        if (time := record.time)
    ]
    header = [
        "Workload",
        "Backend",
        "Model",
        "A call",
        "95% interval",
        "GFLOP/s",
        "Of the ceiling",
        "Memory",
        "Error vs float64",
    ]
    return Table("Every ranked case", header, rows, folded=True)


def _latency(run: Run) -> Section | None:
    rows = [
        [
            _workload(group),
            r.case.backend,
            words.kind(r.case.layer_norm),
            *(words.seconds(r.percentile(n)) for n in (50, 99)),
        ]
        for group, records in run.groups.items()
        for r in sorted(records, key=lambda record: record.percentile(50) or math.inf)
        if group.mode == "stream" and r.time
    ]
    text = "One step a call, with the state fed back. p50 is the median; one step in 100 takes over p99."
    return (
        Section("Streaming", [text], tables=[Table("", ["Workload", "Backend", "Model", "p50", "p99"], rows)])
        if rows
        else None
    )


def _memory(run: Run) -> Section:
    def bar(record: SpeedRecord) -> Bar:
        peak = record.peak_bytes if record.status == "ok" else None
        text = (
            record.status if record.status != "ok" else "not measured" if peak is None else words.size(peak)
        )
        return Bar(record.case.backend, record.case.layer_norm, peak, text)

    text = "Shorter is better. The most that one call holds at once, beyond the weights and the input."
    return Section("Memory", [text], _pictures(run, "memory", "peak memory", bar))


def _layer_norm(run: Run) -> Section | None:
    rows = []
    own: dict[tuple[str, str], list[Estimate]] = {}
    for group, records in run.groups.items():
        normed, plain = speed_standing(records, True), speed_standing(records, False)
        if not (normed and plain):
            continue
        best, rivals = normed.ranked[0], {record.case.backend: record for record in plain.ranked}
        native = rivals.get("native") or rivals.get("cudnn") or rivals.get("nn.LSTM")
        against = [words.times_or_tie(time_ratio(best, r)) if r else NONE for r in (plain.ranked[0], native)]
        rows.append([_workload(group), best.case.backend, *against])
        for record in normed.ranked:
            if twin := rivals.get(record.case.backend):
                own.setdefault((record.case.backend, group.mode), []).append(time_ratio(record, twin))
    if not rows:
        return None
    text = "How many times as long a call takes with LayerNorm as without. Below 1x, LayerNorm is the faster."
    header = ["Workload", "Fastest with LayerNorm", "Against the fastest plain", "Against nn.LSTM"]
    by_backend = [
        [
            name,
            words.MODES[mode],
            words.times_range([r.value for r in ratios]),
            f"{sum(map(is_tie, ratios))} of {len(ratios)}",
        ]
        for (name, mode), ratios in own.items()
    ]
    tables = [
        Table("At its best, with 95% intervals", header, rows),
        Table("Each backend against itself", ["Backend", "Mode", "Over all workloads", "Ties"], by_backend),
    ]
    return Section("The cost of LayerNorm", [text], tables=tables)


def calls_to_repay(record: SpeedRecord, rival: SpeedRecord | None) -> str:
    """After how many calls the start-up is won back from a rival that compiles nothing."""
    if rival is None or not (rival.time and record.time) or record.startup_s is None:
        return NONE
    ratio = time_ratio(rival, record)
    if is_tie(ratio) or ratio.value < 1:
        return f"never: {'ties with' if is_tie(ratio) else 'slower than'} {rival.case.backend}"
    calls = (record.startup_s - (rival.startup_s or 0)) / (rival.time.value - record.time.value)
    return f"{max(1, math.ceil(float(f'{calls:.2g}'))):,} against {rival.case.backend}"


def _start_up(run: Run) -> Section:
    rows: dict[bool, list[list[str]]] = {True: [], False: []}
    for group, records in run.groups.items():
        for layer_norm in (True, False):
            ranked = standing.ranked if (standing := speed_standing(records, layer_norm)) else []
            ready = [
                record
                for record in ranked
                if record.case.backend in ("eager", "native", "cudnn", "nn.LSTM", "nn.LSTMCell")
            ]
            for record in ranked:
                if record.startup_s is None:
                    continue
                cache = {"cold": "compiled", "warm": "loaded from cache"}.get(record.startup_cache, NONE)
                took = words.start_up(record) + ("" if record.startup_alone else " (cores shared)")
                repaid = NONE if record in ready else calls_to_repay(record, next(iter(ready), None))
                case = f"{words.kind(layer_norm)}, {_workload(group)}"
                rows[record.startup_fresh].append([record.case.backend, case, took, cache, repaid])
    text = (
        "Start-up is the time lost to loading, compiling and warming up. It is in no other figure. It is "
        "repaid after some number of calls, against the fastest backend that compiles nothing. Where the "
        "code was loaded from a cache, the first run on a machine takes longer than this."
    )
    header = ["Backend", "Case", "Start-up", "Code", "Calls to repay it"]
    tables = [
        Table("A new process", header, rows[True]),
        Table(
            "Later cases, which reuse what their process has loaded and compiled", header, rows[False], True
        ),
    ]
    return Section("Start-up", [text], tables=tables)
