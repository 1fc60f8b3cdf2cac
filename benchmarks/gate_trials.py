"""Measures the gate's false alarms and catches, beside those of pytest-benchmark's own gate.

    python benchmarks/gate_trials.py runs/trials.jsonl [--trials 20]

It works on a copy of HEAD, resumes from its file, and needs the machine to itself for an hour or two.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from multiprocessing import Process
from pathlib import Path
from statistics import median
from typing import Any

from lstmbench.experiments.settings import DEVICE_BACKENDS
from lstmbench.gate.trees import Checkout

BACKENDS = DEVICE_BACKENDS["cpu"]
# The base has this too, with a share of 0, so that the sides differ by the wasted time alone.
PLANT = """

def _slowed(run):
    from time import perf_counter

    from torch.autograd import Variable

    def waste(began):
        until = began + (perf_counter() - began) * (1 + SHARE)
        while perf_counter() < until:
            pass

    def slowed(call):
        began = perf_counter()
        y, h, c = run(call)
        if y.requires_grad:
            y.register_hook(lambda _: Variable._execution_engine.queue_callback(lambda: waste(began)))
        else:
            waste(began)
        return y, h, c

    return slowed


SHARE = 0
BACKEND = BACKEND._replace(run=_slowed(BACKEND.run))
"""

Trial = dict[str, Any]


def make_repository(path: Path) -> None:
    checkout = Checkout(Path(__file__).parent)
    checkout.copy_commit(checkout.commit("HEAD"), path)
    for backend in BACKENDS:
        with (path / f"lstmbench/backends/{backend}.py").open("a") as file:
            file.write(PLANT)
    author = ["-c", "user.name=trials", "-c", "user.email=trials@localhost"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Base"]):
        subprocess.run(["git", *command], cwd=path, check=True)


def plant(repository: Path, shares: dict[str, float]) -> None:
    for backend in BACKENDS:
        file = repository / f"lstmbench/backends/{backend}.py"
        file.write_text(re.sub(r"\nSHARE = .*", f"\nSHARE = {shares.get(backend, 0)}", file.read_text()))


def _burst(seed: int) -> None:
    """Busy half of the time, in stretches of 50 ms to 2 s, on one core."""
    draw = random.Random(seed)
    os.sched_setaffinity(0, [draw.choice(sorted(os.sched_getaffinity(0)))])
    while True:
        until = time.monotonic() + draw.uniform(0.05, 2)
        while time.monotonic() < until:
            pass
        time.sleep(draw.uniform(0.05, 2))


@contextmanager
def bursty_load(seed: int) -> Iterator[None]:
    process = Process(target=_burst, args=(seed,), daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()


def our_gate(repository: Path) -> Trial:
    with tempfile.TemporaryDirectory() as out:
        began = time.monotonic()
        command = [sys.executable, "-m", "lstmbench", "gate", "--base", "HEAD", "--device", "cpu"]
        done = subprocess.run([*command, "--out", out], cwd=repository, capture_output=True, text=True)
        seconds = time.monotonic() - began
        if not (result := Path(out, "gate.json")).exists():
            raise RuntimeError(done.stderr)
        rows = json.loads(result.read_text())["cases"]
    return {
        "seconds": round(seconds),
        "exit_code": done.returncode,
        "blamed": [row["case"] for row in rows if row["faults"]],
        "noisy": [row["case"] for row in rows if row["verdict"] == "too noisy"],
        "ratios": {row["case"]: round(row["ratio"][0], 4) for row in rows},
    }


def pytest_benchmark(repository: Path, flags: list[str]) -> dict[str, float]:
    """The same cases and threads, and as long for each. Gives the percentages that it complained of."""
    variables = {"LSTMBENCH_EXPERIMENT": "gate", "LSTMBENCH_DEVICE": "cpu"}
    variables["OMP_NUM_THREADS"] = str(max(1, len(os.sched_getaffinity(0)) // 2))
    command = [sys.executable, "-m", "pytest", "lstmbench/speed/test_cases.py", "--benchmark-max-time=0.3"]
    done = subprocess.run(
        [*command, *flags], cwd=repository, env=os.environ | variables, capture_output=True, text=True
    )
    found = re.findall(r"test_speed\[(\S+)\].*PercentageRegressionCheck: ([\d.]+)", done.stdout + done.stderr)
    if done.returncode and not found:
        raise RuntimeError(done.stdout + done.stderr)
    return {case.replace("-", " "): round(float(percent), 1) for case, percent in found}


def run_trial(repository: Path, number: int, planted: bool) -> Trial:
    """Each backend has its turn at either slowdown. pytest-benchmark's base is its last unchanged run."""
    slow = number % len(BACKENDS)
    second = (slow + 1 + number // len(BACKENDS) % (len(BACKENDS) - 1)) % len(BACKENDS)
    shares = {BACKENDS[slow]: 0.1, BACKENDS[second]: 0.05} if planted else {}
    plant(repository, shares)
    loaded = not planted and number % 2 == 1
    flags = ["--benchmark-compare", "--benchmark-compare-fail=median:5%"]
    with bursty_load(number) if loaded else nullcontext():
        ours = our_gate(repository)
        theirs = pytest_benchmark(repository, flags + ["--benchmark-autosave"] * (not planted and not loaded))
    return {"number": number, "shares": shares, "loaded": loaded, **ours, "pytest_benchmark": theirs}


def summarise(trials: list[Trial]) -> str:
    same, planted = ([each for each in trials if bool(each["shares"]) == kind] for kind in (False, True))
    gates = {"lstmbench gate": lambda trial: trial["blamed"]} | {
        f"--benchmark-compare-fail=median:{limit}%": lambda trial, limit=limit: [
            case for case, percent in trial["pytest_benchmark"].items() if percent > limit
        ]
        for limit in (5, 10)
    }
    lines = ["| Gate | False alarms | 10% caught | 5% caught | Untouched backend blamed |", "|---" * 5 + "|"]
    for name, blamed in gates.items():
        shares = [{each["shares"].get(case.split()[0], 0) for case in blamed(each)} for each in planted]
        counts = [f"{sum(share in found for found in shares)} of {len(planted)}" for share in (0.1, 0.05, 0)]
        alarms = f"{sum(bool(blamed(each)) for each in same)} of {len(same)}"
        lines.append(f"| `{name}` | {' | '.join([alarms, *counts])} |")
    lines.append(f"\nNo verdict: {sum(each['exit_code'] == 3 for each in same)} of {len(same)}")
    for share in (0.1, 0.05) if planted else ():
        cases = [(t, c) for t in planted for c in t["ratios"] if t["shares"].get(c.split()[0]) == share]
        lines.append(
            f"Planted {share:.0%}: measured as {median(t['ratios'][c] for t, c in cases) - 1:.1%}, "
            f"and called in {sum(c in t['blamed'] for t, c in cases)} of {len(cases)} cases"
        )
    for name, group in (("the same code", same), ("slowdowns", planted)):
        if seconds := [each["seconds"] for each in group]:
            lines.append(f"Seconds with {name}: median {median(seconds):.0f}, most {max(seconds)}")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--trials", type=int, default=20, help="of each kind")
    arguments = parser.parse_args()
    arguments.file.parent.mkdir(parents=True, exist_ok=True)
    arguments.file.touch()
    trials = [json.loads(line) for line in arguments.file.read_text().splitlines()]
    if remaining := range(len(trials), 2 * arguments.trials):
        with tempfile.TemporaryDirectory() as scratch:
            make_repository(repository := Path(scratch, "repository"))
            pytest_benchmark(repository, ["--benchmark-autosave"])
            for index in remaining:
                trials.append(run_trial(repository, index // 2, planted=index % 2 == 1))
                with arguments.file.open("a") as file:
                    print(json.dumps(trials[-1]), file=file)
    print(summarise(trials))


if __name__ == "__main__":
    main()
