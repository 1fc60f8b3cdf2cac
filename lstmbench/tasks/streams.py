"""Cuts a text into parallel streams, and the streams into windows that follow one another."""

from collections.abc import Iterator

import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from lstmbench.tasks.corpus import Corpus

# The inputs and the characters that follow them, each [T, B].
Batch = tuple[Tensor, Tensor]


class Windows(IterableDataset[Batch]):
    """Column b of each window goes on where column b of the one before stopped. The last may be short.

    It is iterable so that Lightning cannot inject its DDP sampler, which would shuffle the windows.
    Instead each rank takes `batch` whole streams of its own.
    """

    def __init__(self, tokens: Tensor, batch: int, window: int, rank: int = 0, ranks: int = 1) -> None:
        # Streams overlap by one token, as each one's last target is the next one's first input.
        length = (len(tokens) - 1) // (batch * ranks)
        self.streams = tokens.unfold(0, length + 1, length)[rank * batch : (rank + 1) * batch].T
        self.starts = range(0, length, window)
        self.window = window

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> Batch:
        start = self.starts[index]
        piece = self.streams[start : start + self.window + 1]
        piece = piece.contiguous().long()
        return piece[:-1], piece[1:]

    def __iter__(self) -> Iterator[Batch]:
        return (self[index] for index in range(len(self)))


class Streams(LightningDataModule):
    def __init__(self, corpus: Corpus, batch: int, window: int) -> None:
        super().__init__()
        self.corpus, self.batch, self.window = corpus, batch, window

    def train_dataloader(self) -> DataLoader[Batch]:
        return self._loader(torch.from_numpy(self.corpus.train))

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._loader(torch.from_numpy(self.corpus.validation))

    def _loader(self, tokens: Tensor) -> DataLoader[Batch]:
        trainer = self.trainer
        assert trainer is not None
        windows = Windows(tokens, self.batch, self.window, trainer.global_rank, trainer.world_size)
        # From pinned memory, the copy to the GPU does not make the host wait.
        return DataLoader(windows, batch_size=None, pin_memory=trainer.strategy.root_device.type == "cuda")
