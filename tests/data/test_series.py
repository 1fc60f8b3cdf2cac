import math
from datetime import date, timedelta

import numpy as np
import pytest

from lstmbench.data import column
from lstmbench.data.column import Hints
from lstmbench.data.load import choose_task
from lstmbench.data.series import load_series
from lstmbench.errors import UsageError
from lstmbench.experiments.training import Fit

DAYS = [date(2011, 12, 20) + timedelta(day) for day in range(120)]
VALUES = [round(1500 * math.sin(day / 5) + day / 100, 2) for day in range(120)]


def table(row="{d},{v},rain", header="date,temp_max,sky", order=list, days=DAYS):
    german = str.maketrans(",.", ".,")
    rows = [
        row.format(d=day, v=value, n=n, comma=f"{value:,}".translate(german))
        for n, (day, value) in enumerate(zip(days, VALUES, strict=True))
    ]
    return "\n".join([header, *order(rows)]) + "\n"


@pytest.fixture
def load(tmp_path):
    def load(text, target="temp_max", **hints):
        (tmp_path / "weather.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_series(tmp_path / "weather.csv", target, 5, Hints(**hints))

    return load


def scrambled(rows):
    return rows[1::2] + rows[::2]


SAME = {
    "clean": table(),
    "semicolons and decimal commas": table("{d:%d.%m.%Y};{comma};rain, fog", "date;temp_max;sky"),
    "quoted decimal commas": table('{d},"{comma}",rain'),
    "thousands": table('{d},"{v:,}",rain'),
    "tabs": table("{d}\t{v}\train", "date\ttemp_max\tsky"),
    "a byte-order mark and CRLF": "\ufeff" + table().replace("\n", "\r\n"),
    "a title": "temp_max\nSeattle, by day,,\n\n" + table(),
    "empty rows": table().replace("rain\n", "rain\n\n,,\n"),
    "units and a total": table(header="date,temp_max,sky\n,deg C,") + "Total,123,\nExported 2024-01-05\n",
    "two files joined": table() + table(),
    "letter case": table(header=" DATE , Temp Max ,sky"),
    "a unit": table("{d},{v} °C,rain"),
    "newest first": table(order=reversed),
    "unsorted": table("{d:%d/%m/%Y},{v},rain", order=scrambled),
    "an index": table("{n},{d},{v}", ",date,temp_max", reversed),
    "year, month and day": table("{d:%Y,%b,%d},{v}", "year,month,day,temp_max", reversed),
    "a clock beside the date": table("{d},06:30,{v}", "date,time,temp_max", reversed),
    "numbered days": table("{n},{v}", "day,temp_max", reversed),
    "one column": table("{comma}", "temp_max"),
} | {
    spelling: table(f'"{{d:{spelling}}}",{{v}},rain', order=reversed)
    for spelling in [
        *("%m/%d/%Y", "%d/%m/%y", "%y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d-%b-%y", "%A, %B %d, %Y"),
        *("%Y-%m-%dT12:00:00+02:00", "%m/%d/%Y 1:00 PM"),
    ]
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_gives_the_clean_result(load, text):
    series = load(text)
    assert series.values.tolist() == VALUES
    assert np.concatenate(list(series.targets.values())).tolist() == list(range(5, 120))
    assert "No gaps." in series.notes


MONTHS = [date(2000 + n // 12, 1 + n % 12, 1) for n in range(120)]
REFUSED = {
    "is empty": "\n",
    "not UTF-8": table().encode("utf-16"),
    "too short": table(order=lambda rows: rows[:40]),
    "unknown column 'temp_max'; did you mean 'temp_min'": "Title\n" + table(header="date,temp_min,sky"),
    "2 columns are called": table(header="date,temp_max,temp_max"),
    "no row has a number": table("{d},warm,rain"),
    "never changes": table("{d},3,rain"),
    "line 12: 'warm' in 'temp_max' is not a number": table().replace(f",{VALUES[10]},", ",warm,"),
    "line 12: '3k' .* unit": table().replace(f",{VALUES[10]},", ",3k,"),
    "line 12 has 4 cells": table().replace(f",{VALUES[10]},", ",3,5,"),
    "line 12: .*quote left open": table().replace(f",{VALUES[10]},", ',"3,'),
    "line 12: '2011-13-45' .* not a time": table().replace(str(DAYS[10]), "2011-13-45"),
    "line 13: .* comes twice": table().replace(str(DAYS[10]), str(DAYS[11])),
    "line 3: '01/02/2000' .* --date-format": table("{d:%d/%m/%Y},{v},rain", days=MONTHS),
    "line 2: '1.000' .* --decimal": table("{d};1.{n:03};rain", "date;temp_max;sky"),
}


@pytest.mark.parametrize(("message", "text"), REFUSED.items(), ids=REFUSED)
def test_a_bad_or_ambiguous_file_gets_one_line_with_the_cause(load, message, text):
    with pytest.raises(UsageError, match=message) as refusal:
        load(text)
    assert "\n" not in str(refusal.value)


def test_hints_settle_what_is_ambiguous(load):
    monthly = load(table("{d:%d/%m/%Y},{v},rain", days=MONTHS, order=reversed), date_format="%d/%m/%Y")
    assert (monthly.values.tolist(), monthly.notes[1]) == (VALUES, "No gaps.")
    thousands = table("{d};1.{n:03};rain", "date;temp_max;sky")
    assert [load(thousands, decimal=mark).values[7] for mark in ".,"] == [1.007, 1007]
    assert load(table(order=reversed), time="none").values.tolist() == VALUES[::-1]


def test_a_file_past_the_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(column, "MAX_ROWS", 100)
    with pytest.raises(UsageError, match="limit is 100 rows"):
        load(table())


def test_gaps_are_counted_and_the_value_after_one_is_no_target(load):
    text = table(order=lambda rows: [*rows[:30], "", *rows[33:], "Source: NOAA"])
    series = load(text.replace(f",{VALUES[10]},", ",,").replace(f",{VALUES[20]},", ",N/A,"))
    targets = series.values[np.concatenate(list(series.targets.values()))]
    assert set(VALUES[5:]) - set(targets) == {VALUES[n] for n in (10, 11, 20, 21, 30, 31, 32, 33)}
    assert series.notes[1].startswith("Gaps: 2 blank values and 3 missing times.")
    assert series.notes[2] == "Left out: empty rows (1), rows at either end without a value or a time (1)."


def test_the_split_is_by_time_and_later_values_do_not_reach_training(load):
    series, changed = load(table()), load(table().replace(f",{VALUES[100]},", ",99999,"))
    train, val, test = series.targets.values()
    assert (train[-1] + 1, val[-1] + 1, len(test)) == (val[0], test[0], 17)
    assert series.scaling() == changed.scaling()
    inputs, targets = series.batches("train", Fit(batch=200)).make(0)
    for window, target in zip(inputs.T, targets[0], strict=True):
        place = VALUES.index(target)
        assert (window.tolist(), place in train) == (VALUES[place - 5 : place], True)
    errors = [(VALUES[n] - VALUES[n - 1]) ** 2 for n in range(103, 120)]
    assert series.describe()["baseline"]["test_loss"] == pytest.approx(math.sqrt(sum(errors) / 17))


def test_a_table_is_not_taken_for_text_unasked():
    with pytest.raises(UsageError, match="--target"):
        choose_task(None, "weather.CSV", None)
    assert [choose_task("text", "a.csv", None), choose_task(None, "a.txt", "x")] == ["text", "forecast"]
