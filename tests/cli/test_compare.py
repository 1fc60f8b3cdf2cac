"""`compare`, and the history that `report` draws, on invented runs."""

import json
import sys

import pytest

from lstmbench.cli import main
from tests.report.invented import saved, timed

BASE = [timed("triton", 0.01), timed("eager", 0.1)]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["lstmbench", *arguments])
        with pytest.raises(SystemExit) as caught:
            main()
        return caught.value.code or 0, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    save(tmp_path / "a", BASE, cpu="Chip @ 2.50GHz")
    return command


def save(path, records, finished="yes", **machine):
    info = saved(path, records).info
    machine = info["machine"] | {"cpu": "Chip @ 3.10GHz"} | machine
    (path / "run.json").write_text(json.dumps(info | {"machine": machine, "finished": finished}))


@pytest.mark.parametrize(
    ("head", "code", "text"),
    [
        (BASE[0], 0, "Compared 2 of 2 cases: 2 unchanged"),
        (timed("triton", 0.013, peak_bytes=1), 1, "Failed: 1 slower."),
        (timed("triton", 0.007), 0, "1 faster"),
        (timed("triton", 0.01, peak_bytes=2**30), 1, "Failed: 1 needing more memory."),
        (timed("triton", 0.01, jitter=(1, 1.3, 0.8, 1.2, 0.7, 1)), 3, "too noisy to tell"),
        (timed("renamed", 0.01), 1, "Compared 1 of 3 cases"),
        (timed("triton", 0.01, status="unsupported"), 1, "Compared 1 of 2 cases"),
        (timed("triton", 0.001, status="mismatch"), 1, "FAIL: mismatch"),
    ],
)
def test_verdicts_on_runs_that_differ_in_clock_rate_alone(command, tmp_path, head, code, text):
    save(tmp_path / "b", [head, BASE[1]])
    got, output = command("compare", "a", "b")
    assert got == code
    assert text in output
    assert "not interleaved" in output


@pytest.mark.parametrize("difference", [{"gpu": "Another GPU"}, {"threads": 8}, {"finished": None}])
def test_unlike_runs_are_refused_by_the_field(command, tmp_path, difference):
    save(tmp_path / "b", BASE, **difference)
    code, output = command("compare", "a", "b")
    assert (code, len(output.splitlines())) == (3, 1)
    assert next(iter(difference)) in output


@pytest.mark.parametrize(
    ("entry", "code", "text"),
    [
        ('case = "triton *"\nchange = "slower"\nup_to = 2.1', 0, "slower accepted: safer"),
        ('case = "triton *"\nchange = "slower"\nup_to = 1.5', 1, "FAIL: slower"),
        ('case = "eager *"\nchange = "slower"\nup_to = 2.1', 1, "FAIL: slower"),
        ('case = "triton *"\nchange = "memory"\nup_to = 2.1', 1, "FAIL: slower"),
        ('case = "triton *"\nchange = "slower"', 2, "needs up_to"),
        ('case = "triton *"\nchange = "failed"', 2, "unknown change 'failed'"),
        ('cases = "triton *"', 2, "did you mean 'case'?"),
    ],
)
def test_a_file_accepts_only_what_it_names(command, tmp_path, entry, code, text):
    save(tmp_path / "b", [timed("triton", 0.02, peak_bytes=1), BASE[1]])
    (tmp_path / "meant.toml").write_text(f'[[accept]]\nreason = "safer"\n{entry}')
    got, output = command("compare", "a", "b", "--accept", "meant.toml")
    assert got == code
    assert text in output


def test_a_history_keeps_unlike_machines_apart(command, tmp_path):
    save(tmp_path / "<b>", [timed("triton", 0.02)])
    save(tmp_path / "c", BASE, gpu="Another GPU")
    assert command("report", "a", "<b>", "c", "--out", "past")[0] == 0
    first, second = sorted(file.read_text() for file in (tmp_path / "past/figures").iterdir())
    assert {first.count(">2</text>"), second.count(">2</text>")} == {0, 1}
    page = (tmp_path / "past/history.html").read_text()
    assert page.count("<img") == 2
    assert "&lt;b&gt;" in page
