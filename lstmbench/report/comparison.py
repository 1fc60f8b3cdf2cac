"""What `gate` and `compare` show: a table, a few sentences, and the same as Markdown and JUnit XML."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import median
from xml.etree import ElementTree

from lstmbench.report import words
from lstmbench.report.blocks import Section, Table
from lstmbench.report.templating import fill
from lstmbench.results.comparison import NOISY, UNCHANGED, Row, exit_code

_HEADER = ("Case", "Verdict", "Time", "Interval", "Base", "Head", "Memory", "Pairs", "Note")
_FAULTS = {"slower": "slower", "memory": "needing more memory", "missing": "missing", "failed": "failed"}


def _change(ratio: float | None) -> str:
    return words.NONE if ratio is None else f"{ratio - 1:+.1%}"


def _verdict(row: Row) -> str:
    text = row.verdict + ", more memory" * ("memory" in row.faults)
    return f"FAIL: {text}" if row.faults else text


def table(rows: Sequence[Row]) -> Table:
    """What needs attention comes last, where a log ends."""
    lines = [
        [
            row.case,
            _verdict(row),
            _change(row.ratio and row.ratio.value),
            f"{_change(row.ratio.low)} to {_change(row.ratio.high)}" if row.ratio else words.NONE,
            words.seconds(row.base_s),
            words.seconds(row.head_s),
            _change(row.memory),
            str(row.pairs or words.NONE),
            row.note,
        ]
        for row in sorted(rows, key=lambda row: (bool(row.faults), row.verdict != UNCHANGED))
    ]
    return Table("", _HEADER, lines)


def sentences(rows: Sequence[Row]) -> list[str]:
    verdicts = ", ".join(
        f"{n} {verdict}" for verdict, n in Counter(row.verdict for row in rows).most_common()
    )
    compared = f"Compared {sum(bool(row.ratio) for row in rows)} of {words.count(len(rows), 'case')}"
    lines = [f"{compared}: {verdicts}." if rows else f"{compared}."]
    if visible := [row.visible for row in rows if row.visible]:
        typical, worst = (f"{math.ceil(100 * (each - 1))}%" for each in (median(visible), max(visible)))
        lines.append(
            f"The smallest slowdown it could have seen: {typical} in most cases, {worst} in the noisiest."
        )
    if faults := Counter(fault for row in rows for fault in row.faults):
        return [*lines, f"Failed: {', '.join(f'{n} {_FAULTS[fault]}' for fault, n in faults.items())}."]
    if any(row.verdict == NOISY for row in rows):
        return [
            *lines,
            "No verdict: too noisy to tell. Run it again, on a quieter machine or with a wider --threshold.",
        ]
    return [*lines, "No verdict: there was nothing to compare." if exit_code(rows) else "Passed."]


def markdown(title: str, rows: Sequence[Row]) -> str:
    return fill("sections.md.j2", sections=[Section(title, sentences(rows)[::-1], tables=[table(rows)])])


def junit(rows: Sequence[Row]) -> bytes:
    """A case without a verdict is an error, since a skipped one would read as a pass."""
    suite = ElementTree.Element("testsuite", name="lstmbench gate", tests=str(len(rows)))
    for row in rows:
        text = ", ".join(f"{k}: {v}" for k, v in zip(_HEADER[1:], table([row]).rows[0][1:], strict=True) if v)
        text = "".join(filter(str.isprintable, text))  # XML cannot hold control characters
        case = ElementTree.SubElement(suite, "testcase", classname="lstmbench.gate", name=row.case)
        if kind := "failure" if row.faults else {NOISY: "error", "new": "skipped"}.get(row.verdict):
            ElementTree.SubElement(case, kind, message=text)
        ElementTree.SubElement(case, "system-out").text = text
    for attribute, kind in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{kind}"))))
    return ElementTree.tostring(suite, encoding="utf-8", xml_declaration=True)
