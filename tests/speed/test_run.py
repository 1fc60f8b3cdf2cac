import os
import subprocess
import sys
from dataclasses import replace

import pytest

from lstmbench.experiments.load import load_experiment
from lstmbench.experiments.settings import Experiment, Sweep
from lstmbench.results.folder import RunFolder
from lstmbench.results.records import Case, Shape, SpeedRecord
from lstmbench.speed import run
from lstmbench.speed.precompile import jobs_for, precompile

SHAPES = (Shape(1, 2, 8, 8), Shape(2, 2, 8, 8), Shape(3, 2, 8, 8))
SWEEP = Sweep(shapes=SHAPES, backends=("eager", "native"), modes=("infer",), layer_norm=(False,))
EXPERIMENT = Experiment(name="test", sweep=(SWEEP,)).resolve("cpu")


def test_a_resumed_run_measures_only_the_groups_that_lack_a_case(tmp_path, monkeypatch):
    measured = []

    def measure(bench, cases):
        measured.append(cases[0].seq_len)
        if measured == [1, 2, 3]:
            raise KeyboardInterrupt
        return [SpeedRecord(case, turns=[[1.0]] * 6) for case in cases]

    def attempt():
        with RunFolder.start(tmp_path, {}, {"machine": {"device": "cpu", "threads": 1}}) as folder:
            run.run_speed(EXPERIMENT, folder)

    monkeypatch.setattr(run.Bench, "measure", measure)
    with pytest.raises(KeyboardInterrupt):
        attempt()
    assert len(RunFolder(tmp_path).speed()) == 4
    assert RunFolder(tmp_path).info["finished"] is None
    os.truncate(tmp_path / "speed.jsonl", (tmp_path / "speed.jsonl").stat().st_size - 10)
    attempt()
    assert measured == [1, 2, 3, 2, 3]
    assert len(RunFolder(tmp_path).speed()) == 6
    assert RunFolder(tmp_path).info["finished"]


def test_only_compiling_backends_are_precompiled_and_the_slowest_first():
    groups = load_experiment("gpu").resolve("cuda").groups()
    jobs = jobs_for(case for cases in groups.values() for case in cases)
    assert [job.backend for job in jobs] == ["compile"] * 20 + ["triton"] * 40 + ["compile-graph"] * 20


def test_precompiling_goes_on_past_a_job_that_fails():
    good = Case("eager", False, "infer", 2, 2, 8, 8, 1, "float32")
    jobs = [replace(good, backend="native", layer_norm=True), good, replace(good, batch=2**50)]
    assert set(precompile(jobs, EXPERIMENT, "cpu", 1)) == set(jobs)


def test_pytest_runs_the_cases_directly_with_pytest_benchmarks_own_flags(tmp_path):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--pyargs",
        "lstmbench.speed.test_cases",
        "-k",
        "native and infer",
    ]
    command += ["--benchmark-max-time=0.01", f"--benchmark-storage={tmp_path}", "--benchmark-columns=median"]
    result = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"LSTMBENCH_DEVICE": "cpu"}
    )
    assert "1 passed, 1 skipped" in result.stdout, result.stdout
    assert "Median" in result.stdout
