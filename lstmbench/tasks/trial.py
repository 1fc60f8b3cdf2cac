"""One fit under Lightning's Trainer, from settings to a record."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment

from lstmbench.results.training import TrainingRecord
from lstmbench.tasks.charlm import CharModel
from lstmbench.tasks.corpus import Corpus
from lstmbench.tasks.recorder import DivergedError, Recorder
from lstmbench.tasks.settings import Convergence, Training
from lstmbench.tasks.streams import Streams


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


class Trial:
    def __init__(
        self,
        corpus: Corpus,
        settings: Training,
        backend: str,
        layer_norm: bool,
        device: str,
        pause: Callable[[], None] = lambda: None,
    ) -> None:
        torch.manual_seed(settings.seed)
        self.model = CharModel(len(corpus.symbols), settings, layer_norm, backend)
        self.data = Streams(corpus, settings.batch, settings.window)
        self.record = TrainingRecord(backend, layer_norm, asdict(settings), corpus.describe())
        self.recorder = Recorder(self.model, self.record, pause)
        self.trainer = make_trainer(
            device,
            callbacks=[self.recorder],
            max_steps=settings.steps,
            val_check_interval=settings.turn_steps,
            check_val_every_n_epoch=None,
            limit_val_batches=None if isinstance(settings, Convergence) else 0,
        )

    def run(self) -> TrainingRecord:
        try:
            self.trainer.fit(self.model, self.data)
        except DivergedError as error:
            self.record.status, self.record.reason = "diverged", str(error)
        return self.record
