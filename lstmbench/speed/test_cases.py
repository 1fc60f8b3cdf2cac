"""The speed cases as ordinary pytest-benchmark tests, for people who want its own flags and tables.

    LSTMBENCH_EXPERIMENT=quick pytest --pyargs lstmbench.speed.test_cases -k "native and train"

They run one after another in one process, so their ratios are noisier than those of `lstmbench run`.
"""

import os
from dataclasses import asdict

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from lstmbench.backends import UnsupportedError
from lstmbench.backends.cuda_graph import WARM_UP_CALLS
from lstmbench.experiments.load import load_experiment
from lstmbench.results.records import Case
from lstmbench.runtime.device import select
from lstmbench.speed import contestant, modules, parity

DEVICE = select(os.environ.get("LSTMBENCH_DEVICE", "auto"))
EXPERIMENT = load_experiment(os.environ.get("LSTMBENCH_EXPERIMENT", "smoke")).resolve(DEVICE)
modules.FILES.update(EXPERIMENT.files())
CASES = [case for cases in EXPERIMENT.groups().values() for case in cases]


@pytest.mark.parametrize("case", CASES, ids=lambda case: str(case).replace(" ", "-").replace("=", ""))
def test_speed(benchmark: BenchmarkFixture, case: Case, request: pytest.FixtureRequest) -> None:
    request.addfinalizer(contestant.forget)
    try:
        workload = contestant.enter(case, DEVICE, EXPERIMENT.seed)
        for _ in range(WARM_UP_CALLS):
            workload.run()
    except UnsupportedError as error:
        pytest.skip(str(error))
    expected = parity.reference(case, DEVICE, EXPERIMENT.seed)
    assert parity.judge(workload.results(), expected).problem is None
    benchmark.group = str(case.group)
    benchmark.extra_info |= asdict(case) | {"device": DEVICE, "kernel": workload.kernel()}
    benchmark(workload.run)
    assert parity.judge(workload.results(), expected).problem is None
