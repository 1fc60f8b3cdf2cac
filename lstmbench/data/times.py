"""Finds a table's times and reads them, whichever way it spells them. Columns are indexed by their lines."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from lstmbench.data.numbers import refuse
from lstmbench.data.table import key
from lstmbench.errors import UsageError

_NAMES = {"date", "datetime", "timestamp", "time", "ds", "datum", "fecha", "period", "day", "month", "year"}
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_CLOCK = r"\d{1,2}:\d\d.*"
_DATE = r"(?i)\d{1,4}([-/.]) ?\d{1,2}\1 ?\d{1,4}|^\d{4}[-/]\d\d?$|^\d{4}.?q\d$"
_DATE += r"|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.*\d\d"
_ORDERS: dict[str, dict[str, Any]] = {"month": {}, "day": {"dayfirst": True}, "year": {"yearfirst": True}}


def time_columns(names: Sequence[str], sample: Sequence[Sequence[str]], target: int) -> list[int]:
    """A date with any clock time beside it, or else year, month and so on, or else one that is so named."""

    def like(pattern: str) -> list[int]:
        def usual(column: int) -> bool:
            cells = [row[column] for row in sample if column < len(row) and row[column]]
            return 2 * sum(bool(re.search(pattern, cell)) for cell in cells) > len(cells)

        return [column for column in range(len(names)) if column != target and usual(column)]

    keys = [key(name) * (column != target) for column, name in enumerate(names)]
    named = [column for column, name in enumerate(keys) if name in _NAMES]
    if dates := like(_DATE):
        date = next((column for column in dates if column in named), dates[0])
        return [date] if date in like(_CLOCK) else [date, *like("^" + _CLOCK)[:1]]
    if {"year", "month"} <= set(keys):
        return [keys.index(name) for name in _CALENDAR if name in keys]
    return named[:1]


def read_times(columns: Sequence[pd.Series], date_format: str | None = None) -> pd.Series:
    """As numbers that grow with time: seconds, unless the column holds numbers already."""
    cells = columns[0]
    if len(columns) > 1 and key(str(cells.name)) == "year" and not date_format:
        parts = {key(str(column.name)): pd.to_numeric(column, errors="coerce") for column in columns}
        parts["month"] = parts["month"].fillna(_parse("1 " + columns[1] + " 2000").dt.month)
        times = pd.to_datetime(pd.DataFrame({"day": 1} | parts), errors="coerce", utc=True)
    else:
        cells = (cells + " " + columns[1]).rename(cells.name) if len(columns) > 1 else cells
        if date_format:
            times = _parse(cells, date_format)
        elif cells.str.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d").all():
            times = _parse(cells, "%Y%m%d")
        elif cells.str.fullmatch(r"-?\d+([.,]\d+)?").all():
            refuse(cells, cells.str.fullmatch(r"\d\d[.,](19|20)\d\d").cummin(), "needs --date-format")
            return cells.str.replace(",", ".").astype(float)
        else:
            times = _dates(cells)
    refuse(cells, times.isna(), "is not a time that can be read; correct it, or pass --date-format or --time")
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()


def _dates(cells: pd.Series) -> pd.Series:
    """Days and clock times are read apart, since each repeats and pandas then reads it once."""
    days = cells.str.replace("[T ,]*" + _CLOCK, "", regex=True).replace("", "2000-01-01")
    clocks = cells.str.extract(f"({_CLOCK})")[0].fillna("0:00")
    since_midnight = _parse("2000-01-01 " + clocks) - pd.Timestamp("2000-01-01", tz="UTC")
    iso = _parse(days, "ISO8601")
    if iso.notna().all():
        return iso + since_midnight
    # The parser swaps day and month where the order that it was asked for does not fit.
    first = days.str.extract(r"^(?:[^\d]*\s)?(\d\d?)[-/. ]+\d\d?[-/. ]+\d")[0].astype(float)
    short_year = ~days.str.contains(r"\d{4}")
    refuse(
        cells, days.str.count(r"\d+").lt(2) & short_year, "has no clear year; pass --date-format or --time"
    )
    readings = []
    for part, order in _ORDERS.items():
        dates = iso.fillna(_parse(days, **order))
        ahead = short_year & (dates > pd.Timestamp.now("UTC") + pd.DateOffset(years=10))
        dates = dates.mask(ahead, dates - pd.DateOffset(years=100))
        if (first.isna() | dates.isna() | (first == getattr(dates.dt, part) % 100)).all():
            readings.append(dates + since_midnight)
    if not readings:
        raise UsageError(f"{cells.name!r} has the day first in some dates and the month first in others")
    ordered = [
        r for r in readings if r.dropna().is_monotonic_increasing or r.dropna().is_monotonic_decreasing
    ]
    chosen, *others = ordered or readings
    for other in others:
        problem = "can be read as more than one date; pass --date-format, such as %d/%m/%Y"
        refuse(cells, chosen.notna() & (other != chosen), problem)
    return chosen


def _parse(cells: pd.Series, date_format: str = "mixed", **order: Any) -> pd.Series:
    distinct = cells.unique()
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = pd.to_datetime(distinct, format=date_format, errors="coerce", utc=True, **order)
    except (ValueError, re.error) as error:
        raise UsageError(f"--date-format: {error}") from None
    return pd.Series(parsed, distinct).reindex(cells).set_axis(cells.index)
