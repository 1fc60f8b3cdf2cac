"""Forecasts the next value of a series from the ones before it."""

import math
from typing import Any

import torch
from torch import Tensor

from lstmbench.data.interface import Part
from lstmbench.tasks.base import Task
from lstmbench.tasks.datamodule import Batch

SHOWN = 100  # forecasts in the report


class ForecastModel(Task):
    """It reads each value and its change, and predicts the next change, so it can follow a trend."""

    def __init__(self, mean: float, spread: float, change: float, **common: Any) -> None:
        super().__init__(2, 1, **common)
        self.save_hyperparameters({"mean": mean, "spread": spread, "change": change, **common})
        self.mean, self.spread, self.change = mean, spread, change

    def forward(self, values: Tensor) -> Tensor:
        """[T, B] to [B], both in the column's own units. Give it float64 if they lie far from zero."""
        changes = values.diff(dim=0, prepend=values[:1])
        inputs = torch.stack([(values - self.mean) / self.spread, changes / self.change], 2)
        _, (h, _) = self.lstm(inputs.to(self.head.weight.dtype))
        return values[-1] + self.change * self.head(h[-1]).squeeze(1).to(values.dtype)

    def loss(self, batch: Batch, part: Part | None = None) -> Tensor:
        return ((self(batch[0]) - batch[1][0]) / self.change).square().mean().float()

    def in_units(self, loss: float) -> float:
        return self.change * math.sqrt(loss)

    @torch.no_grad()
    def sample(self, data: Any) -> dict[str, Any]:
        inputs, targets = data.windows(data.targets["test"][-SHOWN:])
        forecast = self(torch.from_numpy(inputs).to(self.device))
        return {"actual": targets[0].tolist(), "forecast": forecast.tolist()}
