"""`make gpu-check`: every CUDA test, then the `gpu` experiment, into one archive. Run from a checkout."""

import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from lstmbench.errors import UsageError
from lstmbench.report import targets
from lstmbench.results.folder import RunFolder
from lstmbench.results.text import redact
from lstmbench.runtime.machine import allocated_cores, describe, summary

PYTEST = ("pytest", "-q", "-m", "cuda", "--require-cuda", "--tb=short", "-p", "no:cacheprovider")
TESTS_TIMEOUT_S = 300
EXPERIMENT_TIMEOUT_S = 1800


class Outcome(NamedTuple):
    name: str
    passed: bool
    seconds: float
    output: str


def run_module(name: str, arguments: Sequence[str], timeout_s: float) -> Outcome:
    began = time.monotonic()
    try:
        done = subprocess.run(
            [sys.executable, "-m", *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=timeout_s,
        )
        passed, output = done.returncode == 0, done.stdout
    except subprocess.TimeoutExpired as late:
        passed, output = False, (late.stdout or b"") + f"\nstopped after {timeout_s} s".encode()
    return Outcome(name, passed, time.monotonic() - began, output.decode(errors="replace"))


def record(outcome: Outcome, log: Path) -> bool:
    line = f"{'passed' if outcome.passed else 'FAILED'}: {outcome.name} ({outcome.seconds:.0f} s)"
    print(line, flush=True)
    with log.open("a", encoding="utf-8") as file:
        print(f"== {line}", *map(redact, outcome.output.splitlines()), "", sep="\n", file=file)
    return outcome.passed


def run_tests(log: Path) -> bool:
    """A process for each file: a faulting kernel ruins its process, and they compile side by side."""
    listing = run_module("collecting the CUDA tests", [*PYTEST, "--collect-only"], TESTS_TIMEOUT_S)
    files = sorted({line.partition("::")[0] for line in listing.output.splitlines() if ".py::" in line})
    passed = [record(listing, log), bool(files)]
    with ThreadPoolExecutor(allocated_cores(logical=True)) as pool:
        outcomes = pool.map(lambda file: run_module(file, [*PYTEST, file], TESTS_TIMEOUT_S), files)
        passed += [record(outcome, log) for outcome in outcomes]
    return all(passed)


def run_experiment(folder: Path, log: Path) -> bool:
    arguments = ["lstmbench", "run", "gpu", "--device", "cuda", "--out", str(folder)]
    passed = record(run_module("the gpu experiment", arguments, EXPERIMENT_TIMEOUT_S), log)
    if not (folder / "run.json").exists():
        return False
    records = RunFolder(folder).speed()
    table = targets.markdown(records, "cuda")
    (folder / "targets.md").write_text(table, encoding="utf-8")
    print(f"\n{table}")
    return passed and all(each.status == "ok" for each in records)


def check(root: Path) -> bool:
    """Raises `UsageError` at once without a GPU. A missed speed target is shown, and is no failure."""
    print(summary(describe("cuda", None)["machine"]), flush=True)
    folder = root / time.strftime("gpu-check-%Y%m%d-%H%M%S")
    folder.mkdir(parents=True)
    log = folder / "log.txt"
    try:
        passed = [run_tests(log), run_experiment(folder / "run", log)]
    finally:
        shutil.make_archive(str(folder), "gztar", root, folder.name)
        print(f"Results and log: {folder}.tar.gz")
    print("gpu-check passed" if all(passed) else "gpu-check FAILED")
    return all(passed)


if __name__ == "__main__":
    try:
        sys.exit(0 if check(Path("runs")) else 1)
    except UsageError as error:
        print(f"gpu-check: {error}", file=sys.stderr)
        sys.exit(2)
