"""One column of the user's CSV file in the order of time, with an account of every row that is not in it."""

import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from lstmbench.data.numbers import read_numbers, refuse
from lstmbench.data.table import Table
from lstmbench.data.times import read_times, time_columns
from lstmbench.errors import UsageError

MAX_ROWS = 2_000_000


class Hints(NamedTuple):
    """For files that can be read in more than one way."""

    time: str | None = None  # a column's name, or "none" for the order of the file
    date_format: str | None = None
    decimal: str | None = None


class Column(NamedTuple):
    name: str
    values: np.ndarray
    follows: np.ndarray  # whether each value came one step after the one before it
    notes: list[str]


def read_column(text: str, target: str, hints: Hints) -> Column:
    table = Table(text, target)
    wanted = table.column(target)
    if hints.time:
        clock = [] if hints.time.casefold() == "none" else [table.column(hints.time)]
    else:
        clock = time_columns(table.names, [row.cells for row in islice(table.rows(), 200)], wanted)
    left_out = Counter({"lines above the header": table.line - 1})
    cells, *time_cells = _read_cells(table, [wanted, *clock], left_out)
    values = read_numbers(cells, table.separator, hints.decimal)
    if clock:
        times = read_times(time_cells, hints.date_format)
        repeated = pd.concat([times, values], axis=1).duplicated()
        left_out["repeated rows"] = int(repeated.sum())
        problem = "comes twice, with different values; keep one series in the file, or pass --time none"
        refuse(time_cells[0], times[~repeated].duplicated(), problem)
        times = times[~repeated].sort_values()
        order = f"Rows are in the order of {' and '.join(repr(table.names[each]) for each in clock)}."
    else:
        times = pd.Series(range(len(values)), values.index)
        order = "No column gives the time, so the first row is taken for the oldest."

    values, intervals = values[times.index], times.diff()
    steps = (intervals / intervals.median()).round().clip(lower=1).fillna(1)
    follows = (steps == 1) & values.shift().notna()
    notes = [order, "No gaps."]
    if (blank := int(values.isna().sum())) + (absent := int((steps - 1).sum())):
        notes[1] = f"Gaps: {blank:,} blank values and {absent:,} missing times. "
        notes[1] += "They are closed up, and the value after one is never a target."
    if counts := [f"{what} ({n:,})" for what, n in left_out.items() if n]:
        notes.append(f"Left out: {', '.join(counts)}.")
    known = values.notna()
    return Column(table.names[wanted], values[known].to_numpy(), follows[known].to_numpy(), notes)


def _read_cells(table: Table, columns: list[int], left_out: Counter[str]) -> list[pd.Series]:
    """The cells of those columns, by line. The first column is the target."""
    width, timed = len(table.names), len(columns) > 1
    rows: dict[int, list[str]] = {}
    ragged: dict[int, int] = {}
    for line, cells in table.rows():
        if line > MAX_ROWS + table.line:
            raise UsageError(f"it is too large: the limit is {MAX_ROWS:,} rows")
        # In a file of one column, an empty row is all that a blank value leaves.
        if not any(cells) and width > 1:
            left_out["empty rows"] += 1
        elif cells[:width] == table.names:
            left_out["repeated headers"] += 1
        elif cells and cells[0].startswith("#") and cells[0].upper() != "#N/A" and not any(cells[1:]):
            left_out["comments"] += 1
        else:
            rows[line] = [cells[column] if column < len(cells) else "" for column in columns]
            if any(cells[width:]) or 0 < len(cells) <= max(columns):
                ragged[line] = len(cells)
    # Units, totals and footnotes lie at either end, and lack a value or a time.
    data = [line for line, row in rows.items() if all(re.search(r"\d", cell) for cell in row[: 1 + timed])]
    if not data:
        raise UsageError(f"no row has a number in {table.names[columns[0]]!r}{' and a time' * timed}")
    lines = [line for line in rows if data[0] <= line <= data[-1]]
    left_out["rows at either end without a value or a time"] = len(rows) - len(lines)
    for line, found in ragged.items():
        if data[0] <= line <= data[-1]:
            raise UsageError(f"line {line} has {found} cells between {table.separator!r}, the header {width}")
    return [
        pd.Series([rows[line][place] for line in lines], lines, dtype=object, name=table.names[column])
        for place, column in enumerate(columns)
    ]
