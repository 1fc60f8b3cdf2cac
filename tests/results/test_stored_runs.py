"""The published runs, opened as any stored run of their format is."""

import csv
import re
from pathlib import Path

import pytest

from lstmbench.report.run import Run
from lstmbench.report.verdict import judge
from lstmbench.results.folder import RunFolder

RESULTS = Path(__file__).parents[2] / "results"
RUNS = sorted(file.parent.relative_to(RESULTS).as_posix() for file in RESULTS.rglob("run.json"))


def test_the_reference_run_is_a_whole_quick_run_of_format_1():
    run = Run.read(RunFolder(RESULTS / "zen3-2-cores"))
    assert (run.info["format"], run.info["settings"]["name"]) == (1, "quick")
    assert (len(run.speed), len(run.fits), len(run.curves)) == (80, 10, 2)
    rows = csv.DictReader((run.path / "speed.csv").read_text().splitlines())
    stored = [float(row["median_s"]) for row in rows if row["status"] == "ok"]
    assert [record.time.value for record in run.speed if record.time] == stored


@pytest.mark.parametrize("name", RUNS)
def test_a_published_run_is_whole_and_gives_a_verdict(name):
    run = Run.read(RunFolder(RESULTS / name))
    assert run.info["finished"]
    assert len(run.speed + run.fits + run.curves) == sum(run.info["records"].values())
    assert judge(run).answers
    for file in [*run.path.glob("*.json*"), *run.path.glob("*.csv"), run.path / "report.md"]:
        assert not re.search(r"/(home|root|tmp|Users)/", file.read_text()), file.name
