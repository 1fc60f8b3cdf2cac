"""`pick` and `profile` from the command line, on the shipped example of a backend."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import lstmbench
from lstmbench.cli.options import parse_bytes
from lstmbench.errors import UsageError

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "my_lstm.py"


def command(*arguments):
    words = [sys.executable, "-m", "lstmbench", *map(str, arguments), "--device", "cpu"]
    return subprocess.run(words, capture_output=True, text=True, cwd=ROOT)


def test_pick_ranks_a_users_backend_and_marks_a_wrong_one(tmp_path):
    (tmp_path / "wrong.py").write_text(EXAMPLE.read_text().replace("i, f, g, o =", "f, i, g, o ="))
    names = [f"{EXAMPLE}:MyLSTM", f"{tmp_path}/wrong.py:MyLSTM", "numba"]
    done = command("pick", "20x2x8,input_size=3", "--json", *(f"--backend={name}" for name in names))
    answer = json.loads(done.stdout)
    rows = {row["backend"]: row for row in answer["ranking"]}
    assert done.returncode == 1
    assert (rows["my_lstm.py:MyLSTM"]["status"], rows["wrong.py:MyLSTM"]["status"]) == ("ok", "mismatch")
    assert min(rows["my_lstm.py:MyLSTM"][key] for key in ("median_s", "peak_bytes")) > 0
    assert str(tmp_path) not in done.stdout
    if answer["pick"] == "numba":  # no test depends on who is faster
        names = {"lstmbench": lstmbench, "torch": torch}
        exec(answer["python"], names)
        assert repr(names["lstm"]) == "LSTM(3, 8, backend='numba')"
    else:
        assert (answer["pick"], answer["python"]) == ("my_lstm.py:MyLSTM", None)


def test_profile_counts_calls_a_step_and_keeps_an_earlier_trace(tmp_path):
    arguments = ("profile", "10x2x8", "--backend", f"{EXAMPLE}:MyLSTM", "--mode", "infer")
    done = command(*arguments, "--trace", tmp_path / "trace.json")
    (sigmoid,) = (line for line in done.stdout.splitlines() if "aten::sigmoid" in line)
    assert sigmoid.split()[-1] == "3.00"
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert sum(event.get("name") == "aten::sigmoid" for event in events) == 90
    again = command(*arguments, "--trace", tmp_path / "trace.json")
    assert (again.returncode, "exists" in again.stderr) == (2, True)


def test_a_memory_budget_needs_its_unit():
    assert [parse_bytes(text) for text in ("2MiB", "1.5 gb", "10B")] == [2**21, 1.5e9, 10]
    for text in ("5", "MiB", "-1MB", "nanGB"):
        with pytest.raises(UsageError, match="with its unit"):
            parse_bytes(text)
