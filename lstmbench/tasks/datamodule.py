"""Hands any task's batches to Lightning."""

from collections.abc import Iterator

import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from lstmbench.data.interface import Batches, Data, Part
from lstmbench.experiments.training import Training

# Inputs and targets, each with time first and the batch second.
Batch = tuple[Tensor, Tensor]


class Share(IterableDataset[Batch]):
    """One rank's columns of every batch, so that all ranks together take the step that one process would.

    It is iterable so that Lightning cannot inject its DDP sampler, which would shuffle a text's windows.
    """

    def __init__(self, batches: Batches, rank: int = 0, ranks: int = 1) -> None:
        self.batches, self.rank, self.ranks = batches, rank, ranks

    def __len__(self) -> int:
        return self.batches.length

    def __getitem__(self, index: int) -> Batch:
        inputs, targets = (torch.from_numpy(each) for each in self.batches.make(index))
        return inputs.chunk(self.ranks, 1)[self.rank], targets.chunk(self.ranks, 1)[self.rank]

    def __iter__(self) -> Iterator[Batch]:
        return (self[index] for index in range(len(self)))


class TaskData(LightningDataModule):
    def __init__(self, data: Data, settings: Training) -> None:
        super().__init__()
        self.data, self.settings = data, settings

    def train_dataloader(self) -> DataLoader[Batch]:
        assert self.trainer is not None
        return self._loader("train", self.trainer.global_rank, self.trainer.world_size)

    def val_dataloader(self) -> list[DataLoader[Batch]]:
        """The held-out part is scored too, for its curve. Every rank scores all of both."""
        return [self._loader("val"), self._loader("test")]

    def _loader(self, part: Part, *place: int) -> DataLoader[Batch]:
        assert self.trainer is not None
        # From pinned memory, the copy to the GPU does not make the host wait.
        pinned = self.trainer.strategy.root_device.type == "cuda"
        return DataLoader(Share(self.data.batches(part, self.settings), *place), None, pin_memory=pinned)
