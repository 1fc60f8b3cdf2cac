"""Reads a column of numbers, whichever way it spells them. Columns are indexed by their lines."""

import pandas as pd

from lstmbench.errors import UsageError

_MISSING = {"", "-", "--", ".", "?", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "missing", "\\n"}
_MISSING |= {"\N{EN DASH}", "\N{EM DASH}"}
# A sign, a currency, the sign again, the number, a unit, and the sign as accountants write it.
_PARTS = r"^(?P<a>[-+(]?)(?P<before>[^\d.,+(-]*)(?P<b>[-+(]?)(?P<digits>[\d.,]+(?:[eE][-+]?\d+)?)"
_PARTS += r"(?P<after>[^\d.,)-]*)(?P<c>[-)]?)$"
_SPELLINGS = {
    ".": r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?",
    ",": r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d*)?(?:[eE][-+]?\d+)?",
}


def read_numbers(cells: pd.Series, separator: str, decimal: str | None = None) -> pd.Series:
    """NaN where a cell is blank, or says that its value is missing."""
    given = cells[~cells.str.casefold().isin(_MISSING)]
    if given.empty:
        raise UsageError(f"{cells.name!r} holds no numbers")
    bare = given.str.replace("[\\s'\N{RIGHT SINGLE QUOTATION MARK}\xa0\u202f\u2009]", "", regex=True)
    parts = bare.str.replace("\N{MINUS SIGN}", "-").str.extract(_PARTS)
    refuse(given, parts["digits"].isna(), "is not a number")
    units = parts["before"] + " " + parts["after"]
    refuse(given, units != units.mode()[0], "is not written in the unit of the other values")

    readings = {mark: _read(parts["digits"], mark) for mark in ([decimal] if decimal else _SPELLINGS)}
    best = min(readings, key=lambda mark: readings[mark].isna().sum())
    values = readings.pop(best)
    refuse(given, values.isna(), f"is not a number with {best!r} as its decimal mark")
    # Where commas separate the cells, a point is a decimal point.
    certain = separator == "," and parts["digits"].str.contains(".", regex=False).any()
    for other in readings.values():
        if other.notna().all() and not certain:
            refuse(
                given, other != values, "may hold a decimal mark or a thousands mark; pass --decimal . or ,"
            )
    refuse(given, values >= 1e100, "is too large")
    negative = (parts["a"] + parts["b"] + parts["c"]).str.contains("[-(]")
    return values.mask(negative, -values).reindex(cells.index)


def refuse(cells: pd.Series, bad: pd.Series, problem: str) -> None:
    """Raises for the first bad cell, if there is one."""
    if bad.any():
        line = bad.idxmax()
        raise UsageError(f"line {line}: {cells[line][:40]!r} in {cells.name!r} {problem}")


def _read(digits: pd.Series, mark: str) -> pd.Series:
    plain = digits.str.replace(",."[mark == ","], "").str.replace(mark, ".")
    return plain.where(digits.str.fullmatch(_SPELLINGS[mark]) & plain.str.match(r"\.?\d")).astype(float)
