"""A character language model, trained by truncated backpropagation with carried state."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lstmbench.data.interface import Part
from lstmbench.model.lstm import State
from lstmbench.tasks.base import Task
from lstmbench.tasks.datamodule import Batch


class CharModel(Task):
    def __init__(self, symbols: str, embedding: int, **common: Any) -> None:
        table = nn.Embedding(len(symbols), embedding)
        super().__init__(embedding, len(symbols), **common)
        self.save_hyperparameters({"symbols": symbols, "embedding": embedding, **common})
        self.symbols, self.embedding, self.hopeless = symbols, table, 10 * math.log(len(symbols))
        self.states: dict[Part | None, State] = {}

    def forward(self, inputs: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        outputs, (h, c) = self.lstm(self.embedding(inputs), state)
        return self.head(outputs), (h, c)

    def loss(self, batch: Batch, part: Part | None = None) -> Tensor:
        inputs, targets = batch
        logits, (h, c) = self(inputs, self.states.get(part))
        if part:
            self.states[part] = h.detach(), c.detach()
        return functional.cross_entropy(logits.flatten(0, 1), targets.flatten())

    def on_train_epoch_start(self) -> None:
        self.states.pop("train", None)  # the streams start again

    def on_validation_epoch_start(self) -> None:
        self.states = {part: state for part, state in self.states.items() if part == "train"}

    @torch.no_grad()
    def write(self, prompt: str, length: int, temperature: float = 0.8, seed: int = 0) -> str:
        """The text that the model draws after `prompt`."""
        random, state, text = torch.Generator().manual_seed(seed), None, ""
        if unseen := set(prompt) - set(self.symbols):
            raise ValueError(f"the prompt has {min(unseen)!r}, which the model's text did not")
        tokens = torch.tensor([[self.symbols.index(symbol)] for symbol in prompt])
        for _ in range(length):
            logits, state = self(tokens.to(self.device), state)
            tokens = (logits[-1].float().cpu() / temperature).softmax(1).multinomial(1, generator=random)
            text += self.symbols[int(tokens)]
        return text

    def sample(self, data: Any) -> dict[str, Any]:
        return {"text": self.write(self.symbols[0], 300)}
