from contextlib import closing

import pytest

from lstmbench.experiments.settings import Experiment, Timing
from lstmbench.results.records import Case
from lstmbench.speed import bench as benches
from lstmbench.speed.bench import Bench

EXPERIMENT = Experiment(name="planted", timing=Timing(seconds=0.02, turns=6, timeout_s=8), precompile=True)


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """One group with every kind of fault in it, run under pytest settings that would ruin it."""
    folder = tmp_path_factory.mktemp("user")
    (folder / "pytest.ini").write_text("[pytest]\naddopts = --benchmark-disable\n")
    (folder / "conftest.py").write_text("raise SystemExit")
    names = ["slow_start", "drifts", "crashes", "hangs", "too_large", "crowded"]
    cases = [Case(name, False, "infer", 4, 2, 8, 8, 1, "float32") for name in names]
    cases.append(Case("native", True, "infer", 4, 2, 8, 8, 1, "float32"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("PYTEST_ADDOPTS", "-n 2 --benchmark-disable")
        with closing(Bench(EXPERIMENT, "cpu", 1, ["tests.speed.planted"])) as bench:
            return {record.case.backend: record for record in bench.measure(cases)}


def test_the_users_pytest_settings_do_not_reach_the_timer(records):
    record = records["slow_start"]
    assert (record.status, record.reason) == ("ok", "")
    assert len(record.turns) == 6
    assert all(record.turns)
    assert record.peak_bytes > 0
    assert record.error < record.tolerance


def test_slow_first_calls_count_as_start_up_and_not_as_steady_time(records):
    record = records["slow_start"]
    assert record.startup_s > 0.75 > 3 * record.time.value  # they sleep for 0.5 s each
    assert (record.startup_cache, record.startup_fresh, record.startup_alone) == ("none", True, False)


@pytest.mark.parametrize(
    ("backend", "status", "reason"),
    [
        ("drifts", "mismatch", "after timing, output is off by 0.01"),
        ("crashes", "error", "Segmentation fault"),
        ("hangs", "timeout", "no answer within 8 s"),
        ("too_large", "oom", "allocate"),
        ("native", "unsupported", "has no LayerNorm"),
    ],
)
def test_a_fault_gets_a_row_that_says_so_and_cannot_be_ranked(records, backend, status, reason):
    row = records[backend].row()
    assert row["status"] == status
    assert reason in row["reason"]
    assert row["median_s"] is row["tokens_per_s"] is row["peak_bytes"] is row["startup_s"] is None


def test_a_case_is_oom_only_if_it_also_fails_alone(records):
    assert (records["crowded"].status, records["crowded"].interleaved) == ("ok", False)
    assert records["slow_start"].interleaved


def test_a_shape_beyond_the_machine_is_oom_before_any_worker_starts(monkeypatch):
    monkeypatch.delattr(benches, "Worker")
    case = Case("numba", True, "train", 10**5, 10**5, 512, 512, 1, "float32")
    (record,) = Bench(EXPERIMENT, "cpu", 1).measure([case])
    assert record.status == "oom"
    assert "GiB" in record.reason
