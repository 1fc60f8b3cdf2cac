"""The real gate. Slowdowns are gross and the threshold is wide, so that no test hangs on fine timing."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from lstmbench.gate.trees import Checkout
from tests.gate.repository import commit, contents

pytestmark = pytest.mark.end_to_end

ROOT = Path(__file__).parents[2]
GATE = [sys.executable, "-m", "lstmbench", "gate", "--base", "HEAD", "--threshold", "200", "--device", "cpu"]
CASES = """
[[sweep]]
backends = ["eager", "native"]
layer_norm = [false]
modes = ["infer"]
shapes = [[4, 2, 8], [4, 2, 16]]
"""
WRAPPERS = """
import time
import torch
from package.lstm import MyLSTM

class Hungry(MyLSTM):
    def forward(self, x, state):
        scratch = torch.empty(1)
        return super().forward(x, state)

class Drifting(MyLSTM):
    calls = 0
    def forward(self, x, state):
        self.calls += 1
        return super().forward(x * (1 if self.calls < 10 else 1.0), state)

class Slow(MyLSTM):
    def forward(self, x, state):
        pass
        return super().forward(x, state)
"""


def gate(root, *arguments, **variables):
    before = contents(root)
    command = [*GATE, *map(str, arguments)]
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | variables
    done = subprocess.run(command, cwd=root, env=variables, capture_output=True, text=True)
    assert contents(root) == before
    return done


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.fixture
def users(tmp_path):
    example = (ROOT / "examples/my_lstm.py").read_text()
    commit(tmp_path / "users", {"mine.py": WRAPPERS, "src/package/lstm.py": example})
    return tmp_path / "users"


def test_a_slowdown_and_a_deleted_case_in_lstmbench_itself(tmp_path):
    root, out = tmp_path / "suite", tmp_path / "out"
    Checkout(ROOT).copy_working_tree(root)
    commit(root, {"cases.toml": CASES})
    edit(root / "cases.toml", ", [4, 2, 16]", "")
    edit(
        root / "lstmbench/backends/reference.py",
        "    outputs = []",
        "    torch.rand(3 * 10**6).sum()\n    outputs = []",
    )
    hostile = {"PYTEST_ADDOPTS": "-n 2 --benchmark-disable"}
    done = gate(root, "--experiment", "cases.toml", "--out", out, **hostile)

    assert done.returncode == 1, done.stderr
    assert "Compared 2 of 4 cases" in done.stdout
    rows = json.loads((out / "gate.json").read_text())["cases"]
    assert [row["faults"] for row in rows] == [["slower", "memory"], [], ["missing"], ["missing"]]
    assert rows[0]["pairs"] >= 3
    assert ElementTree.parse(out / "junit.xml").getroot().get("failures") == "3"
    assert "FAIL: slower" in (out / "gate.md").read_text()
    assert not any(str(tmp_path).encode() in text for text in contents(out).values())
    command = [sys.executable, "-m", "pytest_benchmark", "compare", out / "base.json", out / "head.json"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).count("eager plain infer") == 2


def test_a_users_backends_and_their_acceptances(users, tmp_path):
    stale = '[[accept]]\ncase = "*Hungry*"\nchange = "memory"\nup_to = 1e9\nreason = "earlier"\n'
    commit(users, {"lstmbench-accept.toml": stale})
    meant = '[[accept]]\ncase = "*Slow*"\nchange = "slower"\nup_to = 1e9\nreason = "it naps"\n'
    (users / "lstmbench-accept.toml").write_text(stale + meant)
    for old, new in [("empty(1)", "empty(10**5)"), ("1.0", "1.1"), ("pass", "time.sleep(0.03)")]:
        edit(users / "mine.py", old, new)
    names = [f"--backend={users}/mine.py:{name}" for name in ("Hungry", "Drifting", "Slow")]
    done = gate(users, *names, "--shape", "4x2x8", "--mode", "infer", "--out", tmp_path / "out")

    assert done.returncode == 1, done.stderr
    hungry, drifting, slow = json.loads((tmp_path / "out/gate.json").read_text())["cases"]
    assert hungry["faults"] == ["memory"]
    assert (drifting["verdict"], drifting["ratio"]) == ("mismatch", None)
    assert (slow["verdict"], slow["faults"], slow["note"]) == ("slower", [], "slower accepted: it naps")


@pytest.mark.cuda
def test_a_slowdown_on_the_gpu(users):
    edit(users / "mine.py", "pass", "torch.cuda._sleep(10**8)")
    done = gate(users, "--backend", "mine.py:Slow", "--shape", "4x2x8", "--mode", "infer", "--device", "cuda")
    assert done.returncode == 1, done.stderr
    assert "Failed: 1 slower." in done.stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("import sys; sys.path.insert(0, '{root}/src')", "package.lstm was imported from the checkout"),
        ("import os; os.environ['NUMBA_CACHE_DIR'] = 'shared'", "changes NUMBA_CACHE_DIR"),
    ],
)
def test_sides_that_would_share_code_or_a_cache_are_refused(users, line, message):
    commit(users, {"mine.py": line.format(root=users) + WRAPPERS})
    done = gate(users, "--backend", "mine.py:Slow")
    assert done.returncode == 2
    assert message in done.stderr


def test_ctrl_c_leaves_nothing_behind(users, tmp_path):
    edit(users / "mine.py", "pass", f"open('{tmp_path}/started', 'w'); time.sleep(600)")
    (scratch := tmp_path / "scratch").mkdir()
    before, variables = contents(users), os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen([*GATE, "--backend", "mine.py:Slow"], cwd=users, env=variables) as process:
        while process.poll() is None and not (tmp_path / "started").exists():
            time.sleep(0.05)
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert [worker.is_running() for worker in workers] == [False, False]
    assert contents(users) == before
    assert not list(scratch.glob("lstmbench-*"))
