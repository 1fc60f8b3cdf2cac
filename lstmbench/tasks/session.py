"""Inside a worker: runs a trial a turn at a time, as the parent asks.

`Trainer.fit` returns only at the end, so it runs on a thread of its own, which sleeps between turns.
"""

from collections.abc import Generator
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Semaphore, Thread

from lstmbench.data.interface import Data
from lstmbench.results.training import TrainingRecord
from lstmbench.runtime.device import check_devices, configure, gpu_uuid
from lstmbench.tasks.arm import Arm
from lstmbench.tasks.trial import Trial

HEARTBEAT_S = 0.5

# Yields the steps done so far, whenever they have grown. Returns the record, or None if turns remain.
Progress = Generator[int, None, TrainingRecord | None]

_go = Semaphore(0)
_outcomes: SimpleQueue[TrainingRecord | Exception | None] = SimpleQueue()
_trial: Trial


def prepare(device: str, devices: int) -> str:
    """Called on all workers at once, so that they import torch side by side. Gives the GPU's UUID."""
    configure(device)
    check_devices(device, devices)
    return gpu_uuid(device)


def start(data: Data, arm: Arm, device: str, folder: Path | None) -> Progress:
    """Builds the model and warms it up."""
    global _trial
    _trial = Trial(data, arm, device, folder, _pause)
    Thread(target=_fit, daemon=True).start()
    return _wait()


def take_turn() -> Progress:
    _go.release()
    return _wait()


def _fit() -> None:
    try:
        _outcomes.put(_trial.run())
    except Exception as error:
        _outcomes.put(error)


def _pause() -> None:
    _outcomes.put(None)
    _go.acquire()


def _wait() -> Progress:
    reported = _trial.recorder.steps_done
    while True:
        try:
            outcome = _outcomes.get(timeout=HEARTBEAT_S)
        except Empty:
            # Silence is how the parent knows a hang.
            if _trial.recorder.steps_done > reported:
                yield (reported := _trial.recorder.steps_done)
            continue
        if isinstance(outcome, Exception):
            raise outcome
        yield _trial.recorder.steps_done
        return outcome
