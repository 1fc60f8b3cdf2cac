import csv
import errno
import os
import platform
from dataclasses import replace

import pytest

from lstmbench.errors import UsageError
from lstmbench.results.folder import RunFolder, default_path
from lstmbench.results.records import Case, SpeedRecord
from lstmbench.results.text import redact

SETTINGS = {"seed": 0, "shapes": ((1, 2, 3),)}
DESCRIPTION = {"machine": {"threads": 2}, "versions": {"torch": "2.13"}, "commit": "a", "source_sha256": "b"}
CASE = Case("eager", True, "train", 4, 2, 8, 8, 1, "float32")


def start(path, settings=SETTINGS, **changes):
    return RunFolder.start(path, settings, DESCRIPTION | changes)


def test_the_same_run_resumes_with_its_records(tmp_path):
    record = SpeedRecord(CASE, turns=[[0.1, 0.2]] * 6, peak_bytes=5)
    with start(tmp_path) as folder:
        folder.add_speed([record])
    with start(tmp_path, commit="the same code, committed") as folder:
        assert folder.speed() == [record]


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"settings": SETTINGS | {"seed": 1}}, "settings.seed differs: 0 there, 1 here"),
        ({"machine": {"threads": 1}}, "machine.threads"),
        ({"versions": {"torch": "2.11"}}, "versions.torch"),
        ({"source_sha256": "c"}, "source_sha256"),
    ],
)
def test_a_different_run_is_refused_by_the_field_that_differs(tmp_path, changes, named):
    with start(tmp_path):
        pass
    before = (tmp_path / "run.json").read_text()
    with pytest.raises(UsageError, match=named), start(tmp_path, **changes):
        pass
    assert (tmp_path / "run.json").read_text() == before


def test_a_folder_in_use_or_full_of_other_files_is_refused(tmp_path):
    with start(tmp_path / "run"), pytest.raises(UsageError, match="another run"), start(tmp_path / "run"):
        pass
    with pytest.raises(UsageError, match="not empty"), start(tmp_path):
        pass
    with pytest.raises(UsageError, match="cannot use"), start(tmp_path / "run/run.json"):
        pass


@pytest.mark.parametrize("text", ["{", "[]", '{"format": 99}', '{"format": 1}', "[" * 10**5], ids=len)
def test_a_run_that_cannot_be_read_is_bad_input(tmp_path, text):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(UsageError):
        RunFolder(tmp_path)


def test_a_line_cut_short_is_dropped_and_harms_no_later_one(tmp_path):
    with start(tmp_path) as folder:
        (tmp_path / "notes.jsonl").write_text('{"n": 1}\n{"n"')
        assert folder.read("notes") == [{"n": 1}]
        folder.append("notes", {"n": 2})
        assert folder.read("notes") == [{"n": 1}, {"n": 2}]


def test_the_default_folder_resumes_an_unfinished_run_and_spares_a_finished_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = default_path("quick", SETTINGS, DESCRIPTION)
    with start(first):
        assert default_path("quick", SETTINGS, DESCRIPTION) == first
        assert default_path("quick", {"seed": 1}, DESCRIPTION) != first
    assert default_path("quick", SETTINGS, DESCRIPTION) != first


def test_text_stays_text_in_the_table(tmp_path):
    with start(tmp_path) as folder:
        folder.add_speed([SpeedRecord(CASE, "error", '=SUM(1,"2")')])
        folder.write_table("numbers", [{"loss": -1.5}])
    (row,) = csv.DictReader((tmp_path / "speed.csv").read_text().splitlines())
    assert (row["reason"], row["median_s"]) == ('\'=SUM(1,"2")', "")
    assert (tmp_path / "numbers.csv").read_text().split() == ["loss", "-1.5"]


def test_reasons_lose_paths_names_and_secrets(monkeypatch):
    monkeypatch.setenv("USER", "ada")
    monkeypatch.setenv("HUB_TOKEN", "hunter2hunter2")
    monkeypatch.setattr(platform, "node", lambda: "lab-7")
    message = "g++ -I/home/ada/include /tmp/torchinductor_ada:\n ada@lab-7 sent hunter2hunter2; 1/2 adapted"
    assert redact(message) == "g++ -Iinclude torchinductor_<name>: <name>@<name> sent <secret>; 1/2 adapted"
    assert len(redact("x" * 10_000)) == 300


@pytest.mark.parametrize("kept", [0, 0.5, 0.9])
def test_a_finished_run_that_was_cut_short_is_refused_and_can_be_resumed(tmp_path, kept):
    records = [SpeedRecord(replace(CASE, batch=batch), turns=[[0.1]] * 6) for batch in (1, 2)]
    with start(tmp_path) as folder:
        folder.add_speed(records)
    os.truncate(file := tmp_path / "speed.jsonl", int(kept * file.stat().st_size))
    with pytest.raises(UsageError, match=f"has {int(2 * kept)} of its 2 records"):
        RunFolder(tmp_path).speed()
    with start(tmp_path) as folder:
        assert RunFolder(tmp_path).info["finished"] is None
        folder.add_speed(records[len(folder.speed()) :])
    assert RunFolder(tmp_path).speed() == records
    assert RunFolder(tmp_path).info["finished"]


@pytest.mark.parametrize(
    "damage", [{"batch": 10**12}, {"batch": "2"}, {"turns": [[]]}, {"turns": [[-1]]}, {"turns": 3}, {"x": 1}]
)
def test_a_record_that_makes_no_sense_is_bad_input(tmp_path, damage):
    with start(tmp_path) as folder:
        folder.append("speed", SpeedRecord(CASE).to_json() | damage)
    with pytest.raises(UsageError, match="no speed record"):
        folder.speed()


def test_a_full_disk_is_named_and_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with start(tmp_path) as folder:
        folder.write("notes", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UsageError, match="notes: No space left"):
        folder.write("notes", "new")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["notes", "run.json"]
    assert (tmp_path / "notes").read_text() == "old"


def test_a_run_killed_during_its_first_write_starts_again(tmp_path):
    (tmp_path / ".run.json.partial").write_text("{")
    with start(tmp_path):
        pass
    assert [file.name for file in tmp_path.iterdir()] == ["run.json"]


def test_the_table_grows_with_the_records(tmp_path):
    with start(tmp_path) as folder:
        for batches in ([], [1], [2, 3]):
            folder.add_speed([SpeedRecord(replace(CASE, batch=batch)) for batch in batches])
    rows = csv.DictReader((tmp_path / "speed.csv").read_text().splitlines())
    assert [row["batch"] for row in rows] == ["1", "2", "3"]
