"""Checks the timer and the memory meter against answers that are known.

python benchmarks/instruments.py
"""

import time
from contextlib import closing
from statistics import median
from typing import Any

import torch
from torch.utils.benchmark import Timer

from lstmbench.experiments.settings import Experiment, Sweep, Timing
from lstmbench.results.records import Shape, SpeedRecord
from lstmbench.speed.bench import Bench
from lstmbench.speed.workload import workload_for

FIXED_S, EXTRA_BYTES, ROUNDS = 0.005, 64 * 2**20, 9


class FixedTime(torch.nn.LSTM):
    def forward(self, *inputs: Any) -> Any:
        until = time.perf_counter() + FIXED_S
        outputs = super().forward(*inputs)
        while time.perf_counter() < until:
            pass
        return outputs


class FixedMemory(torch.nn.LSTM):
    def forward(self, *inputs: Any) -> Any:
        _held = torch.empty(EXTRA_BYTES, dtype=torch.uint8)
        return super().forward(*inputs)


def plan(shape: Shape, mode: Any, *backends: str) -> Experiment:
    sweep = Sweep(shapes=(shape,), modes=(mode,), backends=backends, layer_norm=(False,))
    return Experiment(name="instruments", sweep=(sweep,), timing=Timing(seconds=0.4))


def seconds(record: SpeedRecord) -> float:
    if record.time is None:
        raise RuntimeError(f"{record.case}: {record.reason}")
    return record.time.value


def known_costs() -> None:
    backends = (f"{__file__}:FixedTime", f"{__file__}:FixedMemory", "nn.LSTM")
    experiment = plan(Shape(4, 2, 8, 8), "infer", *backends)
    with closing(Bench(experiment, "cpu", 1)) as bench:
        slow, hungry, plain = bench.measure(*experiment.groups().values())
    print(f"A call of {FIXED_S * 1e3:.3f} ms is timed as {seconds(slow) * 1e3:.3f} ms")
    extra = (hungry.peak_bytes or 0) - (plain.peak_bytes or 0)
    print(f"{EXTRA_BYTES / 2**20:.2f} MiB more is measured as {extra / 2**20:.2f} MiB")


def against_torch(backend: str, shape: Shape, mode: str) -> None:
    """The two timers take turns, since the machine drifts."""
    experiment, ratios = plan(shape, mode, backend), []
    ((case,),) = experiment.groups().values()
    timer = Timer("run()", globals={"run": workload_for(case, "cpu", experiment.seed).run}, num_threads=1)
    with closing(Bench(experiment, "cpu", 1)) as bench:
        for _ in range(ROUNDS):
            (record,) = bench.measure([case])
            ratios.append(seconds(record) / timer.blocked_autorange(min_run_time=0.4).median)
    spread = f"from {min(ratios):.2f} to {max(ratios):.2f}"
    print(f"{case}: {median(ratios):.3f} times what torch.utils.benchmark finds, {spread}")


if __name__ == "__main__":
    known_costs()
    for name in ("native", "numba"):
        against_torch(name, Shape(30, 3, 48, 48), "infer")
        against_torch(name, Shape(70, 24, 200, 200), "train")
