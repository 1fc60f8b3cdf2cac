"""Timed calls in pytest-benchmark's own format, for `pytest-benchmark compare` and other readers of it."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any


def benchmark_json(calls: Mapping[str, Sequence[float]], machine: Mapping[str, Any], commit: Any) -> str:
    """`calls` holds the seconds of each case's calls."""
    from pytest_benchmark import __version__
    from pytest_benchmark.stats import Stats

    benchmarks: list[dict[str, Any]] = []
    for case, seconds in calls.items():
        stats = Stats()
        for each in seconds:
            stats.update(each)
        if stats:
            names = {"group": None, "name": case, "fullname": case, "params": None, "param": None}
            figures = stats.as_dict() | {"data": stats.data, "iterations": 1}
            benchmarks.append(names | {"extra_info": {}, "options": {}, "stats": figures})
    about = {"machine_info": machine, "commit_info": {"id": commit}, "version": __version__}
    return json.dumps(about | {"datetime": datetime.now(UTC).isoformat(), "benchmarks": benchmarks})
