import csv
import os
import socket
import subprocess
import sys

import pytest

from lstmbench.data.corpus import load_corpus
from lstmbench.experiments.training import Convergence
from lstmbench.tasks.arm import Arm
from lstmbench.tasks.trial import Trial

SIZES = {"steps": 8, "hidden_size": 16, "batch": 4, "window": 5}


@pytest.mark.end_to_end
@pytest.mark.filterwarnings("ignore:::lightning")
def test_two_ranks_under_torchrun_train_as_one_process_does(tmp_path):
    """State is carried, so this also fails if a rank's streams are shuffled or shared."""
    (text := tmp_path / "fox.txt").write_text("the quick brown fox jumps over the lazy dog\n" * 10)
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = ["--master-addr", "127.0.0.1", "--master-port", str(free.getsockname()[1])]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2", *meeting]
    options = [f"--{name.replace('_', '-')}={value}" for name, value in SIZES.items()]
    options += ["--data", text, "--out", tmp_path / "out", "--layer-norm", "--device", "cpu"]
    done = subprocess.run(
        [*torchrun, "-m", "lstmbench", "fit", *options],
        env=os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1), "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Held-out loss") == 1

    alone = Trial(load_corpus(str(text)), Arm("eager", True, Convergence(**SIZES)), "cpu").run()
    rows = list(csv.DictReader((tmp_path / "out/metrics.csv").read_text().splitlines()))
    for name in ("tokens", "train_loss", "grad_norm", "val_loss", "test_loss"):
        assert [float(row[name]) for row in rows] == pytest.approx(
            [getattr(t, name) for t in alone.turns], 1e-3
        )
