"""What the tasks' Lightning modules share: the LSTM, the optimiser, and a clock on the model's own time."""

import math
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn

from lstmbench.data.interface import Part
from lstmbench.model import LSTM
from lstmbench.tasks.datamodule import Batch
from lstmbench.tasks.stopwatch import Stopwatch


class Task(LightningModule):
    """LayerNorm draws no random numbers, so one seed gives both kinds the same initial weights."""

    # Weights can blow up without overflowing. A loss above this is past saving.
    hopeless = math.inf

    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        hidden_size: int,
        layers: int,
        layer_norm: bool,
        backend: str = "auto",
        learning_rate: float = 0.006,
        clip: float = 1.0,
    ) -> None:
        super().__init__()
        self.learning_rate, self.max_norm = learning_rate, clip
        self.lstm = LSTM(inputs, hidden_size, layers, layer_norm=layer_norm, backend=backend)
        self.head = nn.Linear(hidden_size, outputs)

    def loss(self, batch: Batch, part: Part | None = None) -> Tensor:
        """Without a part, it leaves no state behind."""
        raise NotImplementedError

    def in_units(self, loss: float) -> float:
        """A mean loss, as it is reported."""
        return loss

    def sample(self, data: Any) -> dict[str, Any]:
        """What the model has learned, for the report to show."""
        return {}

    @torch.no_grad()
    def open_forget_gates(self) -> None:
        """A bias of 1, as is usual for long memory. LayerNorm would take it out of the linear bias."""
        for weights in self.lstm.layer_weights():
            bias = weights.gate_shift if weights.layer_norm else weights.bias_ih
            assert bias is not None
            bias.chunk(4)[1].add_(1)

    def clip(self) -> Tensor:
        """Limits the gradient's norm, and returns what it was."""
        return nn.utils.clip_grad_norm_(self.parameters(), self.max_norm)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.learning_rate, fused=True)

    def on_fit_start(self) -> None:
        # Runs during the forward pass, the backward pass and the update. The rest is the Trainer's time.
        self.stopwatch = Stopwatch(self.device)

    def training_step(self, batch: Batch) -> Tensor:
        self.stopwatch.mark()
        loss = self.loss(batch, "train")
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

    def validation_step(self, batch: Batch, index: int, dataloader_idx: int = 0) -> None:
        part: Part = "test" if dataloader_idx else "val"
        self.log(
            f"{part}_loss",
            self.loss(batch, part),
            batch_size=batch[1].numel(),
            add_dataloader_idx=False,
            sync_dist=True,
            logger=False,  # the recorder logs it, in its units
        )
