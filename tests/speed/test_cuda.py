from contextlib import closing

import pytest
import torch

from lstmbench import backends
from lstmbench.backends.eager import BACKEND as EAGER
from lstmbench.experiments.settings import Experiment, Timing
from lstmbench.results.records import Case
from lstmbench.speed import parity
from lstmbench.speed.bench import Bench
from lstmbench.speed.workload import Workload

pytestmark = pytest.mark.cuda

EXPERIMENT = Experiment(name="planted", timing=Timing(seconds=0.02, turns=6, timeout_s=60), precompile=True)
MIB = 2**20


@pytest.fixture(scope="module")
def groups():
    """Three groups on the same workers, and then one that runs out of memory."""

    def measure(names, steps, dtype):
        cases = [Case(name, False, "train", steps, 16, 64, 64, 1, dtype) for name in names]
        return {record.case.backend: record for record in bench.measure(cases)}

    names = ["eager", "native", "lean_graph", "hungry_graph", "large_once"]
    with closing(Bench(EXPERIMENT, "cuda", 1, ["tests.speed.planted"])) as bench:
        measured = {dtype: measure(names, 8, dtype) for dtype in ("float32", "bfloat16", "tf32")}
        return measured | {"crowded": measure(["eager", "large_once"], 3, "float32")}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "tf32"])
def test_every_case_runs_with_its_precision_and_kernel_recorded(groups, dtype):
    records = groups[dtype].values()
    assert {(record.status, record.reason) for record in records} == {("ok", "")}
    assert {record.fp32_precision for record in records} == {"tf32" if dtype == "tf32" else "ieee"}
    assert (groups[dtype]["native"].kernel, groups[dtype]["native"].copies_weights) == ("cuDNN", False)


@pytest.mark.parametrize("dtype", ["float32", "tf32"])
def test_a_graphs_pool_counts_and_no_workspace_does(groups, dtype):
    eager, lean, hungry = (groups[dtype][name].peak_bytes for name in ("eager", "lean_graph", "hungry_graph"))
    assert eager < lean < 16 * MIB
    assert hungry - lean == pytest.approx(64 * MIB, abs=4 * MIB)


def test_peak_memory_does_not_depend_on_what_ran_before(groups):
    for name in ("eager", "lean_graph", "hungry_graph"):
        assert groups["tf32"][name].peak_bytes == pytest.approx(groups["float32"][name].peak_bytes, rel=0.02)


def test_running_out_of_memory_costs_one_row(groups):
    assert {name: r.status for name, r in groups["crowded"].items()} == {"eager": "ok", "large_once": "oom"}


def test_a_timed_call_waits_for_the_work_that_it_queued(monkeypatch):
    finished = torch.cuda.Event()

    def queue_work(call):
        result = EAGER.run(call)
        torch.cuda._sleep(40_000_000)  # cycles: about 20 ms
        finished.record()
        return result

    monkeypatch.setattr(backends, "load", lambda name: EAGER._replace(run=queue_work))
    workload = Workload(Case("eager", False, "infer", 2, 2, 8, 8, 1, "float32"), "cuda", 0)
    workload.run()
    assert finished.query()


@pytest.mark.parametrize("backend", ["eager", "native"])
def test_tf32_is_on_in_its_own_row_only_for_matmul_and_cudnn_alike(backend):
    errors = {}
    for dtype in ("tf32", "float32"):
        case = Case(backend, False, "infer", 8, 128, 512, 512, 1, dtype)
        exact, _ = parity.reference(case, "cuda", 0)["output"]
        errors[dtype] = parity.relative_error(Workload(case, "cuda", 0).results()["output"], exact)
    assert errors["float32"] < 1e-5 < errors["tf32"] < parity.FLOORS["tf32"]
