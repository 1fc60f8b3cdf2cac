"""The call that a case times: the same weights and inputs for every backend, from a seed."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, cycle
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence

from lstmbench import peers
from lstmbench.backends import BACKENDS, UnsupportedError
from lstmbench.model import LSTM
from lstmbench.results.records import Case
from lstmbench.runtime.device import configure, synchronize
from lstmbench.speed import modules


class Workload:
    """`exact` widens the case's rounded weights and inputs to float64, for the reference."""

    def __init__(self, case: Case, device: str, seed: int, *, exact: bool = False) -> None:
        if case.backend == "triton" and os.environ.get("TRITON_INTERPRET") == "1":
            raise UnsupportedError("backend 'triton' is never timed in Triton's interpreter")
        rounded = configure(device, case.dtype)
        dtype = torch.float64 if exact else rounded
        self.device, self.training, self._drops = device, case.mode == "train", case.dropout > 0

        def draw(*shape: int) -> Tensor:
            return torch.randn(shape, device=device).to(rounded).to(dtype)

        torch.manual_seed(seed)
        source = _well_conditioned_model(case, device).to(rounded).to(dtype).train(self.training)
        directions, outputs = 1 + case.bidirectional, case.proj_size or case.hidden_size
        self.x, leading = _input(case, draw)
        h, c = (0.5 * draw(case.layers * directions, case.batch, n) for n in (outputs, case.hidden_size))
        self.state = (h, c)
        self.pushed = draw(*leading, directions * outputs) if self.training else None
        # Last, since a module draws random numbers of its own.
        self.model: Any = source if case.backend in BACKENDS else self._module(case.backend, source)
        own = dict(self.model.named_parameters())
        self.leaves = {"input": _values(self.x).requires_grad_(self.training)}
        self.leaves |= {name: own[name] for name, _ in source.named_parameters() if self.training}
        synchronize(device)

    def _module(self, name: str, source: LSTM) -> nn.Module:
        if name == "nn.LSTMCell":
            raise UnsupportedError("nn.LSTMCell is timed in the stream mode only")
        return modules.build(name, source)

    def __call__(self) -> Sequence[Any]:
        """Returns only when the device has finished, so that a timer sees work and not its launch."""
        with torch.set_grad_enabled(self.training):
            y, state = self.model(self.x, self.state)
        y, leaves = _values(y), list(self.leaves.values())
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
        dropout = getattr(self.model, "dropout", 0) if self._drops else 0
        if dropout:  # no two backends draw the same masks
            self.model.dropout = 0.0
        tensors = self._tensors()
        if dropout:
            self.model.dropout = dropout
        return {name: tensor.detach() for name, tensor in zip(names, tensors, strict=False)}

    def _tensors(self) -> Sequence[Tensor]:
        return self()

    def kernel(self) -> str:
        with torch.set_grad_enabled(self.training):
            return self.model.explain(self.x, self.state)[1] if isinstance(self.model, LSTM) else ""


class StreamWorkload(Workload):
    """A timed call is one step, with the state of the one before. Parity is judged on all T of them."""

    def __init__(self, case: Case, device: str, seed: int, *, exact: bool = False) -> None:
        if case.packed or case.bidirectional:
            raise UnsupportedError("a stream is neither packed nor bidirectional")
        super().__init__(case, device, seed, exact=exact)
        self._time = int(case.batch_first)
        self._inputs = [step.contiguous() for step in self.x.split(1, self._time)]
        self._upcoming, self._carried = cycle(self._inputs), self.state

    def __call__(self) -> Sequence[Any]:
        state, outputs = self.state, []
        with torch.no_grad():
            for x in self._inputs:
                y, state = self.model(x, state)
                outputs.append(y)
        return torch.cat(outputs, self._time), *state

    def run(self) -> None:
        torch._C._set_grad_enabled(False)  # `no_grad` would add a tenth to the quickest step
        try:
            self._step()
        finally:
            torch._C._set_grad_enabled(True)
        synchronize(self.device)

    def _step(self) -> None:
        _, self._carried = self.model(next(self._upcoming), self._carried)

    def kernel(self) -> str:
        with torch.no_grad():
            return self.model.explain(self._inputs[0], self.state)[1] if isinstance(self.model, LSTM) else ""


class CellWorkload(StreamWorkload):
    """`nn.LSTMCell`, called in its own way, with nothing in between."""

    def __init__(self, case: Case, device: str, seed: int) -> None:
        super().__init__(case, device, seed)
        self._upcoming, self._carried = cycle(self.x), (self.state[0][0], self.state[1][0])

    def _module(self, name: str, source: LSTM) -> nn.Module:
        return modules.build_cell(source)

    def __call__(self) -> Sequence[Any]:
        (h,), (c,) = self.state
        with torch.no_grad():
            states = list(accumulate(self.x, lambda state, x: self.model(x, state), initial=(h, c)))
        return torch.stack([h for h, _ in states[1:]]), *(last[None] for last in states[-1])

    def _step(self) -> None:
        self._carried = self.model(next(self._upcoming), self._carried)


class PeerWorkload(Workload):
    """The same weights and inputs, handed to a rival outside PyTorch."""

    def __init__(self, case: Case, device: str, seed: int) -> None:
        if case.mode == "stream" or case.packed or case.shape.arguments().keys() - {"num_layers"}:
            raise UnsupportedError(
                f"{case.backend} is timed on whole padded sequences, with no option but layers"
            )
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


def workload_for(case: Case, device: str, seed: int, *, exact: bool = False) -> Workload:
    if case.backend in peers.PEERS:
        return PeerWorkload(case, device, seed)
    if case.mode == "stream" and case.backend == "nn.LSTMCell":
        return CellWorkload(case, device, seed)
    return (StreamWorkload if case.mode == "stream" else Workload)(case, device, seed, exact=exact)


def _values(sequence: Any) -> Tensor:
    return sequence.data if type(sequence) is PackedSequence else sequence


def _input(case: Case, draw: Callable[..., Tensor]) -> tuple[Any, Sequence[int]]:
    """The input, and the sizes that the output shares with it."""
    leading = (case.batch, case.seq_len) if case.batch_first else (case.seq_len, case.batch)
    x = draw(*leading, case.input_size)
    if not case.packed:
        return x, leading
    lengths = torch.tensor(case.shape.lengths())[torch.randperm(case.batch)]
    return pack_padded_sequence(x, lengths, case.batch_first, enforce_sorted=False), (case.tokens,)


@torch.no_grad()
def _well_conditioned_model(case: Case, device: str) -> LSTM:
    """The LayerNorm cell is chaotic unless its input outweighs its recurrence; time ignores the values."""
    options: Any = {
        "layer_norm": case.layer_norm,
        "backend": case.backend if case.backend in BACKENDS else "eager",
    }
    model = LSTM(case.input_size, case.hidden_size, device=device, **case.shape.arguments() | options)
    for name, parameter in model.named_parameters():
        if name.startswith("weight_ih_l0"):
            parameter.mul_(math.sqrt(case.hidden_size / case.input_size))
        elif name.startswith("weight_ih"):
            parameter.mul_(3)  # the h of the layer below is about a third as large as the input
        elif name.startswith("weight_hh"):
            parameter.mul_(0.5)
        elif name.startswith(("gate_", "cell_")):
            parameter.add_(0.2 * torch.randn_like(parameter))  # or a mix-up of gains would not show
    return model
