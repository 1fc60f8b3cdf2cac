"""The callback that times a fit and keeps its losses, waiting for the device only between turns."""

import copy
import math
import time
from collections.abc import Callable
from typing import Any, cast

import torch
from lightning import Callback, Trainer
from torch import Tensor

from lstmbench.backends.cuda_graph import WARM_UP_CALLS, forget_recordings
from lstmbench.results.training import TrainingRecord, Turn
from lstmbench.runtime.device import synchronize
from lstmbench.runtime.memory import MemoryMeter
from lstmbench.tasks.charlm import CharModel
from lstmbench.tasks.streams import Batch

# Weights can blow up without overflowing. A loss of this many times that of blind guessing is past saving.
BLOWN_UP = 10


class DivergedError(Exception):
    """Ends the fit. It is a result, not a fault."""


class Recorder(Callback):
    """Fills in `record`. `pause` is called before each turn, with the clock stopped and the device idle."""

    def __init__(self, model: CharModel, record: TrainingRecord, pause: Callable[[], None]) -> None:
        self.model, self.record, self.pause = model, record, pause
        self.steps_done = 0
        self._tokens = 0
        self._pending: list[Tensor] = []  # each step's loss and gradient norm, still on the device

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        model, windows = self.model, cast(Any, trainer.train_dataloader).dataset
        # Compilers specialise on the length, and an epoch's last window may be shorter than the rest.
        reached = sorted({0, min(len(windows), model.settings.steps) - 1})
        batches = {len(x): (x.to(model.device), y.to(model.device)) for x, y in (windows[i] for i in reached)}
        self._samples = list(batches.values())

        forget_recordings()
        meter = MemoryMeter(model.device.type)
        started = time.perf_counter()
        self.record.ran, self.record.kernel = model.lstm.explain(model.embedding(self._samples[0][0]))
        self._warm_up()
        self.record.startup_s = time.perf_counter() - started
        self.record.peak_bytes = meter.peak(lambda: self._rehearse(self._samples[0]))
        self._next_turn(trainer)

    def on_train_batch_end(self, trainer: Trainer, _: Any, outputs: Any, batch: Batch, index: int) -> None:
        self.steps_done += 1
        self._tokens += batch[1].numel()
        self._pending += [outputs["loss"], self.model.gradient_norm]
        if self.steps_done == self.model.settings.steps:
            trainer.should_stop = True  # Lightning then validates, even between two intervals
        elif self.steps_done % self.model.settings.turn_steps:
            return
        self._end_turn()
        if not trainer.enable_validation:
            self._next_turn(trainer)

    def on_validation_end(self, trainer: Trainer, *_: Any) -> None:
        loss = float(trainer.callback_metrics["val_loss"])
        turn = self.record.turns.pop()
        self._check("validation loss", loss, turn.step)
        self.record.turns.append(turn._replace(val_loss=loss))
        self._next_turn(trainer)

    def _warm_up(self) -> None:
        """Takes whole steps, so that all they need is compiled and loaded, and then undoes them."""
        model = self.model
        initial, optimizer = copy.deepcopy(model.state_dict()), model.configure_optimizers()
        for batch in self._samples:
            for _ in range(WARM_UP_CALLS):
                model.loss(batch, None)[0].backward()
                model.clip()
                optimizer.step()
                model.zero_grad()
        model.load_state_dict(initial)
        synchronize(model.device.type)

    @torch.enable_grad()
    def _rehearse(self, batch: Batch) -> None:
        self.model.zero_grad()
        self.model.loss(batch, None)[0].backward()
        self.model.zero_grad()

    def _next_turn(self, trainer: Trainer) -> None:
        if trainer.should_stop:
            return
        self.pause()
        for batch in self._samples:  # a step just after waking can take twice as long
            self._rehearse(batch)
        synchronize(self.model.device.type)
        self._started = time.perf_counter()

    def _end_turn(self) -> None:
        synchronize(self.model.device.type)
        seconds = time.perf_counter() - self._started
        values = torch.stack(self._pending).tolist()
        losses, norms = values[::2], values[1::2]
        for loss, norm in zip(losses, norms, strict=True):
            step = len(self.record.losses) + 1
            self._check("training loss", loss, step)
            # Clipping turns an overflowed gradient into zeros, so the loss alone may not show it.
            if not math.isfinite(norm):
                raise DivergedError(f"the gradient's norm was {norm} at step {step}")
            self.record.losses.append(round(loss, 5))
        model_seconds, mean_loss = self.model.stopwatch.take(), sum(losses) / len(losses)
        self.record.turns.append(Turn(self.steps_done, self._tokens, seconds, model_seconds, mean_loss))
        self._tokens, self._pending = 0, []

    def _check(self, name: str, loss: float, step: int) -> None:
        if not loss < BLOWN_UP * math.log(self.model.head.out_features):
            raise DivergedError(f"the {name} was {loss:.3g} at step {step}")
