"""Records with invented figures, whose right verdict is known."""

import math
from dataclasses import asdict
from itertools import product
from pathlib import Path

from lstmbench.experiments.training import Convergence
from lstmbench.report.run import Run
from lstmbench.results.folder import RunFolder
from lstmbench.results.records import Case, Group, Shape, SpeedRecord
from lstmbench.results.training import TrainingRecord, Turn, add_training

SHAPES = [
    Shape(t, b, h, h)
    for t, b, h in [(100, 64, 512), (150, 32, 256), (256, 256, 128), (25, 64, 2048), (1024, 16, 768)]
]
TEXT = {"task": "text", "name": "play.txt", "sha256": "0" * 64, "summary": "a play", "notes": []}
TEXT |= {"unit": "nats a character", "guess": "guessing", "evaluated": 10**5}
TEXT |= {"baseline": {"val_loss": 3.3, "test_loss": 3.3}}
DESCRIPTION = {
    "machine": {"device": "cuda", "gpu": "Invented GPU", "gpu_memory_bytes": 2**36, "threads": 16},
    "versions": {"torch": "2.11"},
    "commit": None,
}
JITTER = (1.0, 1.01, 0.99, 1.02, 0.98, 1.0)


def timed(backend, seconds, layer_norm=True, shape=SHAPES[0], dtype="float32", jitter=JITTER, **rest):
    case = Case.of(backend, layer_norm, Group(shape, "train", dtype))
    facts = {"peak_bytes": int(seconds * 2e10), "error": 1e-6, "startup_s": 0.0}
    return SpeedRecord(case, turns=[[seconds * factor] for factor in jitter], **facts | rest)


def trained(backend, layer_norm, pace=100, step_s=0.01, floor=1.5, rate=0.006, seed=0, **rest):
    """The loss is floor + 2 exp(-step / pace)."""
    losses = [floor + 2 * math.exp(-step / pace) for step in range(1, 801)]
    turns = [
        Turn(s, 10**5, 40 * step_s, 36 * step_s, losses[s - 1], 1, 2, *[losses[s - 1]] * 2)
        for s in range(40, 801, 40)
    ]
    facts = {"data": TEXT, "ran": backend, "turns": turns, "losses": losses, "peak_bytes": 2**25}
    return TrainingRecord(
        backend, layer_norm, asdict(Convergence(learning_rate=rate, seed=seed)), **facts | rest
    )


def study(plain, normed):
    """From each seed's keywords for `trained`."""
    return [
        trained("numba", layer_norm, seed=seed, **keywords)
        for layer_norm, seeds in ((False, plain), (True, normed))
        for seed, keywords in enumerate(seeds)
    ]


def run_of(speed=(), fits=(), curves=(), **info):
    return Run(Path(), {"finished": "yes", "settings": {}} | info, list(speed), list(fits), list(curves))


def saved(path, speed=(), fits=(), curves=(), name="invented"):
    with RunFolder.start(path, {"name": name}, DESCRIPTION) as folder:
        folder.add_speed(speed)
        add_training(folder, "fit", *fits)
        add_training(folder, "convergence", *curves)
    return folder


SLOWNESS = {"eager": 40, "script": 20, "script-graph": 3, "compile": 15, "compile-graph": 2.5, "triton": 1}


def gpu_sweep(dtypes):
    """Seven backends on five shapes. With LayerNorm, triton leads on all but the widest."""
    records = []
    for dtype, shape in product(dtypes, SHAPES):
        for (backend, slowness), layer_norm in product(SLOWNESS.items(), (True, False)):
            slowness = 4 if backend == "triton" and shape.hidden_size == 2048 else slowness
            seconds = 2e-5 * shape.seq_len * slowness * (1.2 if layer_norm else 1)
            startup = {"startup_s": 40 / slowness, "startup_fresh": (dtype, shape) == (dtypes[0], SHAPES[0])}
            records.append(timed(backend, seconds, layer_norm, shape, dtype, **startup))
        records.append(timed("native", 2.04e-5 * shape.seq_len, False, shape, dtype, kernel="cuDNN"))
        records.append(
            timed("native", 1, True, shape, dtype, status="unsupported", reason="has no LayerNorm")
        )
    return records
