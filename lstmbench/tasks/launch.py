"""One fit in this very process, which may be one rank of many."""

import logging
import os
import warnings
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.utilities import rank_zero_only

from lstmbench.backends import UnsupportedError
from lstmbench.data.interface import Data
from lstmbench.errors import UsageError, unknown
from lstmbench.runtime.device import check_devices, configure, select
from lstmbench.runtime.machine import DEVICES
from lstmbench.tasks.arm import Arm
from lstmbench.tasks.trial import Trial

say = rank_zero_only(print)


class _Progress(Callback):
    def __init__(self, trial: Trial) -> None:
        self.turns = trial.record.turns

    def on_validation_end(self, trainer: Trainer, *_: Any) -> None:
        turn = self.turns[-1]
        say(
            f"step {turn.step}: training loss {turn.train_loss:.4g}, validation {turn.val_loss:.4g}",
            flush=True,
        )


@rank_zero_only  # the others may already find its files
def _check_empty(out: Path) -> None:
    if out.exists() and any(out.iterdir()):
        raise UsageError(f"{out} is not empty; choose another --out")


def fit_here(data: Data, arm: Arm, out: Path, device: str, devices: int | None, nodes: int | None) -> None:
    if device not in DEVICES:
        raise unknown("device", device, DEVICES)
    launched = int(os.environ.get("LOCAL_WORLD_SIZE", 0))  # by torchrun
    devices = devices or launched or 1
    nodes = nodes or (int(os.environ["WORLD_SIZE"]) // launched if launched else 1)
    if arm.settings.batch % (devices * nodes):
        raise UsageError(
            f"a batch of {arm.settings.batch} cannot be shared evenly by {devices * nodes} ranks"
        )
    _check_empty(out)
    configure(device := select(device))
    check_devices(device, devices)
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # the profiler that measures memory announces itself
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module="lightning")
    # Without plugins, Lightning finds out for itself who started the ranks.
    spread: dict[str, Any] = {"plugins": None, "strategy": "ddp"} if devices * nodes > 1 else {}
    trial = Trial(data, arm, device, out, devices=devices, num_nodes=nodes, **spread)
    trial.trainer.callbacks.append(_Progress(trial))  # type: ignore[attr-defined]
    try:
        record = trial.run()
    except UnsupportedError as error:
        raise UsageError(str(error)) from None
    if record.status == "diverged":
        say(f"Diverged: {record.reason}.")
    if best := record.best:
        loss = f"{best.test_loss:.4g} ({record.data['unit']})"
        baseline = f"{record.data['baseline']['test_loss']:.4g} by {record.data['guess']}"
        say(f"Held-out loss at step {best.step}: {loss}, against {baseline}")
        say(f"Checkpoint: {out / 'best.ckpt'}")
