"""What `lstmbench pick` answers: a ranking of one group's cases, and the line of Python for its winner."""

from typing import Any

from lstmbench.backends import BACKENDS
from lstmbench.report import words
from lstmbench.report.blocks import Table
from lstmbench.report.standings import speed_standing
from lstmbench.results.records import SpeedRecord, time_ratio


class Choice:
    def __init__(self, records: list[SpeedRecord], budget: float | None, device: str) -> None:
        self.records = sorted(records, key=lambda record: record.time.value if record.time else float("inf"))
        self.budget, self.device = budget, device
        self.standing = speed_standing(filter(self._fits, records), records[0].case.layer_norm)

    def _fits(self, record: SpeedRecord) -> bool:
        return self.budget is None or (record.peak_bytes is not None and record.peak_bytes <= self.budget)

    def table(self) -> Table:
        streams = self.records[0].case.mode == "stream"
        header = [
            "Backend",
            "A call",
            "95% interval",
            *["p99"] * streams,
            "Against the pick",
            "Memory",
            "Start-up",
        ]
        rows = []
        for record in self.records:
            if time := record.time:
                times = [
                    words.seconds(time.value),
                    f"{words.seconds(time.low)} to {words.seconds(time.high)}",
                ]
                times += [words.seconds(record.percentile(99))] * streams
                start_up = words.start_up(record) + " (compiled)" * (record.startup_cache == "cold")
                rows.append(
                    [
                        words.with_kernel(record),
                        *times,
                        self._verdict(record),
                        words.size(record.peak_bytes),
                        start_up,
                    ]
                )
        return Table("", header, rows)

    def _verdict(self, record: SpeedRecord) -> str:
        if not self.standing or not self._fits(record):
            return "memory unknown" if record.peak_bytes is None else "over the budget"
        best = self.standing.ranked[0]
        return words.NONE if record is best else words.times_or_tie(time_ratio(record, best))

    def sentences(self) -> list[str]:
        lines = [f"{r.case.backend}: {r.status}: {r.reason}" for r in self.records if r.status != "ok"]
        lines += dict.fromkeys(f"Caution: {r.disturbance}." for r in self.records if r.disturbance)
        if not self.standing:
            ran = any(record.time for record in self.records)
            return [
                *lines,
                f"No backend fits in {words.size(self.budget)}." if ran else "No backend gave a result.",
            ]
        best, *tied = self.standing.leaders
        if len(shared := [r.case.backend for r in self.records if r.time and not r.startup_alone]) > 1:
            lines.append(f"{words.listing(shared)} started up side by side, and would take less alone.")
        lines.append(f"\nUse {best}{f', which ties with {words.listing(tied)}' if tied else ''}.")
        return lines + [f"\n    {line}" for line in [self.python()] if line]

    def python(self) -> str | None:
        """None unless the winner is built by PyTorch or by us."""
        if not self.standing:
            return None
        case = self.standing.ranked[0].case
        kind = "lstmbench.LSTM" if case.backend in BACKENDS else f"torch.{case.backend}"
        if not kind.startswith(("lstmbench.", "torch.nn.LSTM")):
            return None
        options = case.shape.arguments() | ({"layer_norm": True} if case.layer_norm else {})
        options |= {"backend": f'"{case.backend}"'} if case.backend in BACKENDS else {}
        options |= {"device": '"cuda"'} if self.device == "cuda" else {}
        options |= {} if case.dtype.endswith("32") else {"dtype": f"torch.{case.dtype}"}
        arguments = "".join(f", {name}={value}" for name, value in options.items())
        setting = "torch.backends.cuda.matmul.allow_tf32 = True; " * (case.dtype == "tf32")
        return f"{setting}lstm = {kind}({case.input_size}, {case.hidden_size}{arguments})"

    def to_json(self) -> dict[str, Any]:
        leaders = self.standing.leaders if self.standing else []
        rows = [record.row() | {"within_budget": self._fits(record)} for record in self.records]
        return {
            "pick": next(iter(leaders), None),
            "ties": leaders[1:],
            "python": self.python(),
            "ranking": rows,
        }
