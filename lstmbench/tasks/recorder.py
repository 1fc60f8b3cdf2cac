"""The callback that times a fit and keeps its losses, waiting for the device only between turns."""

import copy
import math
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, median
from typing import Any, cast

import torch
from lightning import Callback, Trainer
from torch import Tensor

from lstmbench.backends.cuda_graph import WARM_UP_CALLS, forget_recordings
from lstmbench.experiments.training import Training
from lstmbench.results.training import TrainingRecord, Turn
from lstmbench.runtime.device import synchronize
from lstmbench.runtime.memory import MemoryMeter
from lstmbench.tasks.base import Task
from lstmbench.tasks.datamodule import Batch

KEPT_LOSSES = 100  # of single steps


class DivergedError(Exception):
    """Ends the fit. It is a result, not a fault."""


class Recorder(Callback):
    """Fills in `record`. `pause` is called before each turn, with the clock stopped and the device idle.

    Logging and checkpoints also fall between turns, and so cost the fit no seconds.
    """

    def __init__(
        self,
        model: Task,
        settings: Training,
        record: TrainingRecord,
        pause: Callable[[], None],
        checkpoint: Path | None,
    ) -> None:
        self.model, self.settings, self.record = model, settings, record
        self.pause, self.checkpoint = pause, checkpoint
        self.steps_done = 0
        self._tokens = 0
        self._pending: list[Tensor] = []  # each step's loss and gradient norm, still on the device
        self._best: dict[str, Tensor] = {}

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        model, share = self.model, cast(Any, trainer.train_dataloader).dataset
        # Compilers specialise on the length, and an epoch's last window may be shorter than the rest.
        reached = sorted({0, min(len(share), self.settings.steps) - 1})
        batches = {len(x): (x.to(model.device), y.to(model.device)) for x, y in (share[i] for i in reached)}
        self._samples = list(batches.values())

        def explain(lstm: Any, inputs: tuple[Any, ...]) -> None:
            self.record.ran, self.record.kernel = lstm.explain(*inputs)

        forget_recordings()
        meter = MemoryMeter(model.device.type)
        started = time.perf_counter()
        with model.lstm.register_forward_pre_hook(explain):
            self._warm_up()
        self.record.startup_s = time.perf_counter() - started
        self.record.peak_bytes = meter.peak(lambda: self._rehearse(self._samples[0]))
        self._next_turn(trainer)

    def on_train_batch_end(self, trainer: Trainer, _: Any, outputs: Any, batch: Batch, index: int) -> None:
        self.steps_done += 1
        self._tokens += batch[0].shape[:2].numel() * trainer.world_size
        self._pending += [outputs["loss"], self.model.gradient_norm]
        if self.steps_done == self.settings.steps:
            trainer.should_stop = True  # Lightning then validates, even between two intervals
        elif self.steps_done % self.settings.turn_steps:
            return
        self._end_turn(trainer)
        if not trainer.enable_validation:
            self._next_turn(trainer)

    def on_validation_end(self, trainer: Trainer, *_: Any) -> None:
        turn = self.record.turns.pop()
        losses = {name: float(trainer.callback_metrics[name]) for name in ("val_loss", "test_loss")}
        self._check("validation loss", sum(losses.values()) / 2, turn.step)
        val_loss, test_loss = map(self.model.in_units, losses.values())
        turn = turn._replace(val_loss=val_loss, test_loss=test_loss)
        self.record.turns.append(turn)
        for logger in trainer.loggers:
            logger.log_metrics({name: getattr(turn, name) for name in Turn._fields[1:]}, turn.step)
        if self.record.best is turn:
            self._best = copy.deepcopy(self.model.state_dict())
            if self.checkpoint:
                trainer.save_checkpoint(self.checkpoint, weights_only=True)
        self._next_turn(trainer)

    def on_train_end(self, trainer: Any, *_: Any) -> None:
        if self._best and not self.record.tuning:
            self.model.load_state_dict(self._best)
            self.model.lstm.backend = "eager"  # it need not compile for another shape
            self.record.sample = self.model.sample(trainer.datamodule.data)

    def _warm_up(self) -> None:
        """Takes whole steps, so that all they need is compiled and loaded, and then undoes them."""
        model = self.model
        initial, optimizer = copy.deepcopy(model.state_dict()), model.configure_optimizers()
        for batch in self._samples:
            for _ in range(WARM_UP_CALLS):
                self._backward(batch)
                model.clip()
                optimizer.step()
                model.zero_grad()
        model.load_state_dict(initial)
        synchronize(model.device.type)

    @torch.enable_grad()
    def _backward(self, batch: Batch) -> None:
        with self.model.trainer.precision_plugin.forward_context():
            loss = self.model.loss(batch)
        loss.backward()

    def _rehearse(self, batch: Batch) -> None:
        self.model.zero_grad()
        self._backward(batch)
        self.model.zero_grad()

    def _next_turn(self, trainer: Trainer) -> None:
        if trainer.should_stop:
            return
        self.pause()
        for batch in self._samples:  # a step just after waking can take twice as long
            self._rehearse(batch)
        trainer.strategy.barrier()
        synchronize(self.model.device.type)
        self._started = time.perf_counter()

    def _end_turn(self, trainer: Trainer) -> None:
        synchronize(self.model.device.type)
        seconds = time.perf_counter() - self._started
        # The mean over the ranks, so that all of them stop together.
        values = trainer.strategy.reduce(torch.stack(self._pending).float()).tolist()
        losses, norms = values[::2], values[1::2]
        for step, (loss, norm) in enumerate(
            zip(losses, norms, strict=True), self.steps_done - len(norms) + 1
        ):
            self._check("training loss", loss, step)
            # Clipping turns an overflowed gradient into zeros, so the loss alone may not show it.
            if not math.isfinite(norm):
                raise DivergedError(f"the gradient's norm was {norm} at step {step}")
            if step <= KEPT_LOSSES:
                self.record.losses.append(float(f"{self.model.in_units(loss):.6g}"))
        times = (seconds, self.model.stopwatch.take())
        mean_loss = self.model.in_units(fmean(losses))
        self.record.turns.append(
            Turn(self.steps_done, self._tokens, *times, mean_loss, median(norms), max(norms))
        )
        self._tokens, self._pending = 0, []

    def _check(self, name: str, loss: float, step: int) -> None:
        if not loss < self.model.hopeless:
            raise DivergedError(f"the {name} was {loss:.3g} at step {step}")
