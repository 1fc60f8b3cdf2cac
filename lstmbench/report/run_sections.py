"""The sections about the run itself: the cases that gave no result, and the machine."""

from typing import Any

from lstmbench.report import words
from lstmbench.report.blocks import Section, Table
from lstmbench.report.run import Run


def run_sections(run: Run) -> list[Section]:
    return [section for section in (_unranked(run), _machine(run)) if section]


def where(machine: dict[str, Any]) -> str:
    if machine["device"] == "cuda":
        return f"GPU: {machine['gpu']}"
    return f"CPU: {machine['cpu']} ({machine['cpu_capability']}), {words.count(machine['threads'], 'thread')}"


def _unranked(run: Run) -> Section | None:
    labelled: list[tuple[Any, str]] = [
        (r, f"{words.kind(r.case.layer_norm)} {r.case.group}") for r in run.speed
    ]
    labelled += [(record, f"{words.kind(record.layer_norm)} short fit") for record in run.fits]
    labelled += [
        (r, f"{words.kind(r.layer_norm)} at rate {r.settings['learning_rate']:g}, seed {r.settings['seed']}")
        for r in run.curves
    ]
    cases: dict[tuple[str, str, str], list[str]] = {}
    for record, label in sorted(labelled, key=lambda pair: pair[0].status == "unsupported"):
        if record.status != "ok":
            cases.setdefault((words.backend_of(record), record.status, record.reason), []).append(label)
    if not cases:
        return None
    rows = [[*outcome, words.listing(labels, limit=2)] for outcome, labels in cases.items()]
    text = "These are in no ranking. Unsupported is no fault: the backend does not offer that."
    return Section(
        "Cases without a result", [text], tables=[Table("", ["Backend", "Status", "Reason", "Cases"], rows)]
    )


def _machine(run: Run) -> Section:
    info = run.info
    rows = [
        [
            key.removesuffix("_bytes").replace("_", " "),
            words.size(value) if key.endswith("_bytes") else str(value),
        ]
        for key, value in info["machine"].items()
        if value is not None
    ]
    rows.append(["versions", ", ".join(f"{name} {version}" for name, version in info["versions"].items())])
    rows.append(["commit", str(info.get("commit") or "unknown")])
    if info["machine"]["device"] == "cuda":
        rows.append(["TF32", "on in tf32 cases and off in all others, for cuDNN and matmul alike"])
    for data in [record.data for record in (*run.curves, *run.fits) if record.data["sha256"]][:1]:
        rows += [["data", data["name"]], ["data SHA-256", data["sha256"]]]
    return Section("The machine", [], tables=[Table("", ["Item", "Value"], rows)])
