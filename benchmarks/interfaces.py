"""Times what users call, on a usual input and on one ten times as large.

    python benchmarks/interfaces.py results/zen3-2-cores

The folder is that of a `quick` run. It is only read.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from shutil import copytree
from statistics import median
from string import ascii_lowercase

from lstmbench.results.folder import RunFolder

BUILD = "import lstmbench; lstmbench.LSTM(40, 96, layer_norm=True)"
STARTS = {
    "import lstmbench": ["-c", "import lstmbench"],
    "import torch": ["-c", "import torch"],
    "import both, and build a model": ["-c", BUILD],
    "--help": ["-m", "lstmbench", "--help"],
}


def cost(arguments: list[str], folder: Path) -> tuple[float, int]:
    """Seconds, and the peak bytes of the largest process."""
    began = time.monotonic()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 3):  # `compare` may find the cases too noisy
            log.seek(0)
            raise RuntimeError(log.read())
    return time.monotonic() - began, usage.ru_maxrss * 1024


def commands(quick: RunFolder, folder: Path, scale: int) -> Iterator[tuple[str, str]]:
    copytree(quick.path, folder / "quick")
    with RunFolder.start(folder / "cases", quick.info["settings"], quick.info | {"finished": None}) as run:
        for extra in range(scale):
            run.add_speed([replace(r, case=replace(r.case, seq_len=100 + extra)) for r in quick.speed()])
    letters = random.Random(0).choices(ascii_lowercase + " ", k=scale * 10**6)
    (folder / "text.txt").write_text("".join(letters))
    ours = "--backend numba --backend native"
    shapes = " ".join(f"--shape 20x6x{40 + extra}" for extra in range(2 * scale))
    yield f"T={70 * scale}", f"pick {70 * scale}x12x96 --layer-norm"
    yield f"{16 * scale} cases", f"run smoke --speed-only {ours} {shapes}"
    yield f"{scale} MB", "train --data text.txt --steps 100 --seeds 1 --rate 0.006"
    yield "a quick run", "report quick"
    yield f"{len(run.speed())} cases", "report cases"
    yield f"{len(run.speed())} cases", "compare cases cases"
    yield f"{10 * scale} runs", "report" + " quick" * 10 * scale


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quick", type=Path)
    quick = RunFolder(parser.parse_args().quick)
    for name, arguments in STARTS.items():
        print(f"{name}: {median(cost(arguments, Path())[0] for _ in range(5)):.2f} s")
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            for size, command in commands(quick, Path(scratch), scale):
                seconds, peak = cost(["-m", "lstmbench", *command.split()], Path(scratch))
                print(f"{command.split()[0]}, {size}: {seconds:.1f} s, {peak / 2**20:.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
