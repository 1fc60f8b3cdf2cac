"""The call that a case times: the same weights and inputs for every backend, from a seed."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from lstmbench import peers
from lstmbench.backends import UnsupportedError
from lstmbench.model import LSTM
from lstmbench.results.records import Case
from lstmbench.runtime.device import configure, synchronize

# TorchScript profiles, then optimises, and does both again for the backward graph.
WARM_UP_CALLS = 4


class Workload:
    """`exact` widens the case's rounded weights and inputs to float64, for the reference."""

    def __init__(self, case: Case, device: str, seed: int, *, exact: bool = False) -> None:
        if case.backend == "triton" and os.environ.get("TRITON_INTERPRET") == "1":
            raise UnsupportedError("backend 'triton' is never timed in Triton's interpreter")
        rounded = configure(device, case.dtype)
        dtype = torch.float64 if exact else rounded
        self.device, self.training = device, case.mode == "train"

        def draw(*shape: int) -> Tensor:
            return torch.randn(shape, device=device).to(rounded).to(dtype)

        torch.manual_seed(seed)
        self.model = _well_conditioned_model(case, device).to(rounded).to(dtype).train(self.training)
        self.x = draw(case.seq_len, case.batch, case.input_size).requires_grad_(self.training)
        h, c = (0.5 * draw(case.layers, case.batch, case.hidden_size) for _ in "hc")
        self.state = (h, c)
        self.pushed = draw(case.seq_len, case.batch, case.hidden_size) if self.training else None
        self.leaves = {"input": self.x, **dict(self.model.named_parameters())}
        synchronize(device)

    def __call__(self) -> Sequence[Any]:
        """Returns only when the device has finished, so that a timer sees work and not its launch."""
        with torch.set_grad_enabled(self.training):
            y, state = self.model(self.x, self.state)
        leaves = list(self.leaves.values())
        # A gradient that a backend forgets becomes zeros, and so a mismatch.
        gradients = (
            torch.autograd.grad(y, leaves, self.pushed, materialize_grads=True) if self.training else ()
        )
        synchronize(self.device)
        return y, *state, *gradients

    def run(self) -> None:
        """Frees the results within the call, as a timer that kept them would not."""
        self()

    def results(self) -> dict[str, Tensor]:
        names = ["output", "final h", "final c", *(f"gradient of {name}" for name in self.leaves)]
        return {name: tensor.detach() for name, tensor in zip(names, self._tensors(), strict=False)}

    def _tensors(self) -> Sequence[Tensor]:
        return self()

    def kernel(self) -> str:
        with torch.set_grad_enabled(self.training):
            return self.model.explain(self.x, self.state)[1]


class PeerWorkload(Workload):
    """The same weights and inputs, handed to a rival outside PyTorch."""

    def __init__(self, case: Case, device: str, seed: int) -> None:
        super().__init__(replace(case, backend="eager"), device, seed)
        self.peer = case.backend

    @cached_property
    def _call(self) -> Callable[[], Sequence[Any]]:
        """Made by the first call, so that it counts as start-up."""
        return peers.load(self.peer).prepare(self.model.layer_weights(), self.x, self.state, self.pushed)

    def __call__(self) -> Sequence[Any]:
        return self._call()

    def _tensors(self) -> Sequence[Tensor]:
        return peers.load(self.peer).to_torch(self())


def workload_for(case: Case, device: str, seed: int) -> Workload:
    return (PeerWorkload if case.backend in peers.PEERS else Workload)(case, device, seed)


@torch.no_grad()
def _well_conditioned_model(case: Case, device: str) -> LSTM:
    """The LayerNorm cell is chaotic unless its input outweighs its recurrence; time ignores the values."""
    sizes = (case.input_size, case.hidden_size, case.layers)
    model = LSTM(*sizes, device=device, layer_norm=case.layer_norm, backend=case.backend)
    for name, parameter in model.named_parameters():
        if name == "weight_ih_l0":
            parameter.mul_(math.sqrt(case.hidden_size / case.input_size))
        elif name.startswith("weight_ih"):
            parameter.mul_(3)  # the h of the layer below is about a third as large as the input
        elif name.startswith("weight_hh"):
            parameter.mul_(0.5)
        elif name.startswith(("gate_", "cell_")):
            parameter.add_(0.2 * torch.randn_like(parameter))  # or a mix-up of gains would not show
    return model
