import csv
import json
import subprocess
import sys

import pytest

from lstmbench.cli import main

TEXT = "the quick brown fox jumps over the lazy dog\n" * 600


def test_train_goes_from_a_file_to_a_verdict_without_noise(tmp_path):
    (tmp_path / "fox.txt").write_text(TEXT)
    out = tmp_path / "out"
    options = ["--data", tmp_path / "fox.txt", "--out", out, "--backend", "eager", "--device", "cpu"]
    options += ["--plain-backend", "native"]
    command = [sys.executable, "-m", "lstmbench", "train", *options, "--steps", "3", "--threads", "1"]
    done = subprocess.run(command, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert "one seed" in done.stdout
    assert all(line.startswith(("Running", "Saving", "learning curves")) for line in done.stderr.splitlines())
    rows = list(csv.DictReader((out / "convergence.csv").read_text().splitlines()))
    assert [(row["layer_norm"], row["backend"], row["step"]) for row in rows] == [
        (*arm, step) for arm in (("False", "native"), ("True", "eager")) for step in "123"
    ]
    assert 0 < float(rows[0]["seconds"]) < float(rows[1]["seconds"]) < float(rows[2]["seconds"])
    assert json.loads((out / "run.json").read_text())["settings"]["text"]["name"] == "fox.txt"
    assert not any(str(tmp_path) in file.read_text() for file in out.rglob("*.*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--data", "short.txt"], "too short"),
        (["train", "--backend", "numbo"], "did you mean 'numba'"),
        (["train", "--steps", "0"], "--steps"),
        (["report", "."], "holds no run"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(tmp_path, monkeypatch, capsys, arguments, message):
    (tmp_path / "short.txt").write_text(TEXT[:100])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["lstmbench", *arguments])
    with pytest.raises(SystemExit, match="2"):
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "runs").exists()
