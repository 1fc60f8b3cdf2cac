import csv
import json
import os
import platform
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from lstmbench.cli import main
from lstmbench.cli.terminal import time_left

COMMAND = [sys.executable, "-m", "lstmbench"]
EXPERIMENT = """
[timing]
seconds = 0.2
turns = 30

[[sweep]]
backends = ["native"]
layer_norm = [false]
shapes = [[4, 2, 8], [4, 2, 16]]
"""


def test_an_interrupted_run_resumes_and_ends_in_a_report(tmp_path):
    (tmp_path / "tiny.toml").write_text(EXPERIMENT)
    out = tmp_path / "out"
    command = [*COMMAND, "run", tmp_path / "tiny.toml", "--out", out, "--device", "cpu", "--threads", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        while first.poll() is None and not (out / "speed.csv").exists():
            time.sleep(0.01)
        workers = psutil.Process(first.pid).children()
        os.kill(first.pid, signal.SIGINT)
        assert "the same command resumes" in first.communicate()[1]
    assert first.returncode == 130
    assert workers
    assert not any(worker.is_running() for worker in workers)
    saved = (out / "speed.jsonl").read_text()
    assert json.loads((out / "run.json").read_text())["finished"] is None

    second = subprocess.run(command, capture_output=True, text=True)
    assert second.returncode == 0, second.stderr
    assert "Running on the CPU" in second.stderr
    assert "native" in second.stdout
    assert str(out / "report.html") in second.stdout
    assert (out / "speed.jsonl").read_text().startswith(saved)
    rows = list(csv.DictReader((out / "speed.csv").read_text().splitlines()))
    assert [row["status"] for row in rows] == ["ok"] * 4
    assert {row["kernel"] for row in rows} <= {"oneDNN", "ATen"}
    for name in ("run.json", "speed.jsonl", "speed.csv"):
        for private in (tmp_path, Path.home(), Path.cwd(), f'"{platform.node()}"'):
            assert str(private) not in (out / name).read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run quik", "unknown experiment 'quik'; did you mean 'quick'?"),
        ("run missing.toml", "cannot read missing.toml"),
        ("run --backend tritn", "did you mean 'triton'?"),
        ("run --shape 100x64", "a shape must be TxBxH"),
        ("run --shape 0x1x1", "at least 1"),
        ("run --mode training", "did you mean 'train'?"),
        ("run --device tpu", "unknown device 'tpu'"),
        ("run --threads 0", "--threads"),
        ("run --data missing.txt", "missing.txt"),
        ("run --fast", "--fast"),
        ("walk", "walk"),
    ],
)
def test_bad_usage_gets_one_line_and_exit_code_2(arguments, message, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["lstmbench", *arguments.split()])
    with pytest.raises(SystemExit) as caught:
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert caught.value.code == 2
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        (["-m", "lstmbench", "run", "--help"], {"torch", "pandas", "numpy"}),
        (["-c", "import lstmbench.cli.experiment"], {"torch"}),
    ],
)
def test_help_and_the_parent_load_nothing_heavy(arguments, heavy):
    result = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True)
    assert result.returncode == 0
    assert not heavy & {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_the_time_left_follows_the_pace_so_far():
    assert [time_left(20, done, 4 - done) for done in (0, 1, 4)] == ["", "about 60 s left", ""]
    assert time_left(60, 1, 5) == "about 5 min left"
