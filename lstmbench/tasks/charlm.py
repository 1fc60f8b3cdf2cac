"""A character language model, trained by truncated backpropagation with carried state."""

from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.nn import functional

from lstmbench.model import LSTM
from lstmbench.model.lstm import State
from lstmbench.tasks.settings import Training
from lstmbench.tasks.stopwatch import Stopwatch
from lstmbench.tasks.streams import Batch


class CharModel(LightningModule):
    """LayerNorm draws no random numbers, so one seed gives both kinds the same initial weights."""

    def __init__(self, symbols: int, settings: Training, layer_norm: bool, backend: str = "auto") -> None:
        super().__init__()
        self.settings = settings
        hidden = settings.hidden_size
        self.embedding = nn.Embedding(symbols, settings.embedding)
        self.lstm = LSTM(settings.embedding, hidden, settings.layers, layer_norm=layer_norm, backend=backend)
        self.head = nn.Linear(hidden, symbols)
        self.train_state: State | None = None
        self.validation_state: State | None = None

    def forward(self, inputs: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        outputs, (h, c) = self.lstm(self.embedding(inputs), state)
        return self.head(outputs), (h, c)

    def loss(self, batch: Batch, state: State | None) -> tuple[Tensor, State]:
        """Nats a character, and the state for the next window, cut off from this one's graph."""
        inputs, targets = batch
        logits, (h, c) = self(inputs, state)
        return functional.cross_entropy(logits.flatten(0, 1), targets.flatten()), (h.detach(), c.detach())

    def clip(self) -> Tensor:
        """Limits the gradient's norm, and returns what it was."""
        return nn.utils.clip_grad_norm_(self.parameters(), self.settings.clip)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.settings.learning_rate, fused=True)

    def on_fit_start(self) -> None:
        # Runs during the forward pass, the backward pass and the update. The rest is the Trainer's time.
        self.stopwatch = Stopwatch(self.device)

    def on_train_epoch_start(self) -> None:
        self.train_state = None  # the streams start again

    def training_step(self, batch: Batch) -> Tensor:
        self.stopwatch.mark()
        loss, self.train_state = self.loss(batch, self.train_state)
        self.stopwatch.mark()
        return loss

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        self.stopwatch.mark()
        super().backward(loss, *args, **kwargs)
        self.stopwatch.mark()

    def configure_gradient_clipping(self, *args: Any, **kwargs: Any) -> None:
        self.stopwatch.mark()  # Lightning clips just before the update, so `optimizer_step` ends this stretch
        self.gradient_norm = self.clip()

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        super().optimizer_step(*args, **kwargs)
        self.stopwatch.mark()

    def on_validation_epoch_start(self) -> None:
        self.validation_state = None

    def validation_step(self, batch: Batch) -> None:
        loss, self.validation_state = self.loss(batch, self.validation_state)
        self.log("val_loss", loss, batch_size=batch[1].numel(), sync_dist=True)
