import os
import subprocess
import sys
import time
from contextlib import closing

import pytest

from lstmbench.cluster import slurm
from lstmbench.data.synthetic import Adding
from lstmbench.errors import LostJobsError, UsageError
from lstmbench.experiments.training import Convergence
from lstmbench.results.folder import RunFolder
from lstmbench.results.training import read_training
from lstmbench.tasks.arm import Arm
from lstmbench.tasks.trial import Trial
from tests.cluster.faults import die_at_first

pytestmark = pytest.mark.slurm


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setattr(slurm, "SQUEUE_S", 0.5)
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    return slurm.Slurm([], tmp_path)


def lstmbench(folder, arguments):
    command = [sys.executable, "-m", "lstmbench", *arguments.split(), "--slurm", "--out", folder / "out"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [each.name for each in folder.iterdir()] == ["out"]
    assert (folder / "out/report.html").exists()
    return RunFolder(folder / "out")


def test_a_lost_job_is_run_again_and_then_reported(cluster, tmp_path):
    finished = []
    with pytest.raises(LostJobsError, match="1 of 3 jobs were lost 2 times"):
        finished += cluster.map(die_at_first, [(tmp_path / str(deaths), deaths) for deaths in (2, 1, 0)])
    assert sorted(finished) == [(1, "1"), (2, "0")]
    assert [(tmp_path / name).read_text() for name in "012"] == ["x", "xx", "xx"]


def test_stopping_early_cancels_the_jobs(cluster):
    with closing(cluster.map(time.sleep, [(0,), (600,), (600,)])) as finished:
        assert next(finished) == (0, None)
    assert not subprocess.check_output(["squeue", "--me", "-h", "--states", "pending,running"])


def test_an_option_that_slurm_refuses_is_bad_usage(tmp_path):
    with pytest.raises(UsageError, match=r"(?s)sbatch refused.*partition"):
        list(slurm.Slurm(["partition=none"], tmp_path).map(print, [()]))


@pytest.mark.filterwarnings("ignore:::lightning")
def test_a_study_on_the_cluster_gives_the_losses_of_one_machine(tmp_path):
    options = "--task adding --window 6 --steps 4 --seeds 2 --rate 0.01 --backend eager --device cpu"
    folder = lstmbench(tmp_path, f"train {options}")
    records = read_training(folder, "convergence")
    assert len(records) == 4
    for record in records:
        arm = Arm("eager", record.layer_norm, Convergence(**record.settings))
        assert record.losses == pytest.approx(Trial(Adding(6), arm, "cpu").run().losses, rel=1e-4)
        assert (folder.path / "trials" / arm.name / "best.ckpt").exists()


def test_a_sweep_merges_into_one_run(tmp_path):
    options = "--speed-only --backend native --backend eager --shape 4x2x8 --device cpu"
    records = lstmbench(tmp_path, f"run smoke {options}").speed()
    timed = [(r.case.mode, r.interleaved, r.machine) for r in records if r.status == "ok"]
    assert sorted(timed) == [("infer", True, "")] * 3 + [("train", True, "")] * 3
