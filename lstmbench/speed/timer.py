"""pytest-benchmark as the timer of a process that outlives any one test."""

import copy
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

_HERE = Path(__file__)


def time_calls(call: Callable[[], None], rounds: int, warm_ups: int) -> list[float]:
    """The seconds of each of `rounds` calls."""
    benchmark = copy.copy(unused_fixture())  # a fixture can be used only once
    benchmark.pedantic(call, rounds=rounds, warmup_rounds=warm_ups)
    return list(benchmark.stats.stats.data)


@cache
def unused_fixture() -> BenchmarkFixture:
    """From a session of one test, which reads none of the user's settings, conftests or plugins."""
    fixtures: list[Any] = []

    class Keeper:
        def pytest_runtest_call(self, item: pytest.Function) -> None:
            fixtures.append(item.funcargs["benchmark"])

    isolated = ["-c", os.devnull, f"--rootdir={_HERE.parent}", "--noconftest", "-p", "no:cacheprovider"]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    code = pytest.main(
        [*isolated, "-p", "pytest_benchmark.plugin", "--assert=plain", "-sq", __file__], [Keeper()]
    )
    if code != pytest.ExitCode.OK:
        raise RuntimeError(f"pytest-benchmark did not start: pytest exited with {code}")
    return fixtures[0]


def test_timing_is_on(benchmark: BenchmarkFixture) -> None:
    assert benchmark.enabled
