"""The models for the adding problem and the copy task."""

import math
from typing import Any

from torch import Tensor, nn
from torch.nn import functional

from lstmbench.data.interface import Part
from lstmbench.data.synthetic import BLANK, SIGNAL
from lstmbench.tasks.base import Task
from lstmbench.tasks.datamodule import Batch


class AddingModel(Task):
    hopeless = 100.0

    def __init__(self, **common: Any) -> None:
        super().__init__(2, 1, **common)
        self.save_hyperparameters(common)
        self.open_forget_gates()

    def forward(self, inputs: Tensor) -> Tensor:
        _, (h, _) = self.lstm(inputs)
        return self.head(h[-1]).squeeze(1)

    def loss(self, batch: Batch, part: Part | None = None) -> Tensor:
        return functional.mse_loss(self(batch[0]), batch[1][0])


class CopyModel(Task):
    hopeless = 10 * math.log(BLANK + 1)

    def __init__(self, embedding: int, **common: Any) -> None:
        super().__init__(embedding, BLANK + 1, **common)
        self.save_hyperparameters({"embedding": embedding, **common})
        self.embedding = nn.Embedding(SIGNAL + 1, embedding)
        self.open_forget_gates()

    def forward(self, inputs: Tensor) -> Tensor:
        return self.head(self.lstm(self.embedding(inputs))[0])

    def loss(self, batch: Batch, part: Part | None = None) -> Tensor:
        return functional.cross_entropy(self(batch[0]).flatten(0, 1), batch[1].flatten())
