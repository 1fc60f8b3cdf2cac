"""One fit under Lightning's Trainer, from settings to a record."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.loggers import CSVLogger, Logger, TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment

from lstmbench.data.interface import Data
from lstmbench.experiments.training import Convergence
from lstmbench.results.training import TrainingRecord
from lstmbench.tasks.arm import Arm
from lstmbench.tasks.base import Task
from lstmbench.tasks.charlm import CharModel
from lstmbench.tasks.datamodule import TaskData
from lstmbench.tasks.forecast import ForecastModel
from lstmbench.tasks.long_memory import AddingModel, CopyModel
from lstmbench.tasks.recorder import DivergedError, Recorder


def make_trainer(device: str, **options: Any) -> Trainer:
    """A Trainer that prints nothing and writes no files."""
    defaults: dict[str, Any] = {
        "accelerator": device,
        "devices": 1,
        # Left to itself, Lightning takes SLURM_NTASKS for a number of ranks and refuses one device.
        "plugins": [LightningEnvironment()],
        "logger": False,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "enable_progress_bar": False,
        "num_sanity_val_steps": 0,
        "inference_mode": False,
    }
    return Trainer(**defaults | options)


def make_model(data: Any, arm: Arm) -> Task:
    settings = arm.settings
    common = {name: getattr(settings, name) for name in ("hidden_size", "layers", "learning_rate", "clip")}
    common |= {"layer_norm": arm.layer_norm, "backend": arm.backend}
    torch.manual_seed(settings.seed)
    if data.task == "text":
        return CharModel(data.symbols, settings.embedding, **common)
    if data.task == "forecast":
        return ForecastModel(**data.scaling(), **common)
    return AddingModel(**common) if data.task == "adding" else CopyModel(settings.embedding, **common)


class Trial:
    """Logs and the best checkpoint go into `folder`, if there is one. `options` are the Trainer's."""

    def __init__(
        self,
        data: Data,
        arm: Arm,
        device: str,
        folder: Path | None = None,
        pause: Callable[[], None] = lambda: None,
        **options: Any,
    ) -> None:
        settings = arm.settings
        self.model, self.data = make_model(data, arm), TaskData(data, settings)
        self.record = arm.record(data)
        checkpoint = folder / "best.ckpt" if folder and not arm.tuning else None
        self.recorder = Recorder(self.model, settings, self.record, pause, checkpoint)
        loggers: list[Logger] = [CSVLogger(folder, "", "", flush_logs_every_n_steps=1)] if folder else []
        if folder and isinstance(settings, Convergence) and settings.tensorboard:
            loggers.append(TensorBoardLogger(folder, "", "", default_hp_metric=False))
        self.trainer = make_trainer(
            device,
            callbacks=[self.recorder],
            logger=loggers or False,
            max_steps=settings.steps,
            precision=settings.precision,
            val_check_interval=settings.turn_steps,
            check_val_every_n_epoch=None,
            limit_val_batches=None if isinstance(settings, Convergence) else 0,
            **{"devices": settings.devices} | options,
        )

    def run(self) -> TrainingRecord:
        try:
            self.trainer.fit(self.model, self.data)
        except DivergedError as error:
            self.record.status, self.record.reason = "diverged", str(error)
        return self.record
