"""Replays a layer, forward and backward, from CUDA graphs: one launch where the loop has thousands."""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from lstmbench.backends.interface import Backend, Call, Layer, Result
from lstmbench.backends.stack import stacked
from lstmbench.kernels.weights import Weights

# Each recording owns the memory of one call, so only the most recently used are kept.
MAX_RECORDINGS = 16
# TorchScript profiles, then optimises, and does both again for the backward graph.
WARM_UP_CALLS = 4

Inputs = Sequence[Any]  # x, h, c, then the fields of `Weights`, some of them None

_recordings: dict[tuple[Any, ...], "_Recording"] = {}


def graphed(layer: Layer) -> Backend:
    def replay(x: Tensor, batch_sizes: Tensor | None, h: Tensor, c: Tensor, weights: Weights) -> Result:
        inputs = (x, h, c, *weights)
        wanted = [t is not None and t.requires_grad and torch.is_grad_enabled() for t in inputs]
        return _Replay.apply(layer, wanted, *inputs)

    return Backend(stacked(replay), _refusal)


def forget_recordings() -> None:
    """Lets go of every cached graph and the memory that it owns."""
    _recordings.clear()


@cache
def _stream_and_pool(replayed_on: torch.cuda.Stream) -> tuple[torch.cuda.Stream, torch.cuda.MemPool]:
    return torch.cuda.Stream(priority=-1), torch.cuda.MemPool()


def capture_stream() -> torch.cuda.Stream:
    """A stream whose cuBLAS workspace, for this thread, lies in memory that nothing else will ever get.

    A graph keeps the workspace's address, yet Lightning, Inductor and a graph's destructor all free it.
    """
    stream, pool = _stream_and_pool(torch.cuda.current_stream())
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        square = torch.zeros(8, 8, device="cuda", dtype=torch.float32)
        with torch.cuda.use_mem_pool(pool):
            torch.addmm(square[0], square @ square, square)  # with a bias, cuBLASLt gets its workspace too
    return stream


def _refusal(call: Call) -> str | None:
    if not call.x.is_cuda:
        return f"needs CUDA tensors, and the input is on {call.device}"
    if call.batch_sizes is not None:
        return "does not take packed sequences: every batch would need a graph of its own"
    return None


def _read_in_place(tensor: Tensor) -> bool:
    """Parameters stay at one address, so a graph reads them there and sees every update."""
    return isinstance(tensor, torch.nn.Parameter)


def _recording_for(layer: Layer, inputs: Inputs, wanted: list[bool]) -> "_Recording":
    layouts = [
        t if t is None else (t.shape, t.dtype, t.device, _read_in_place(t) and (t.data_ptr(), t.stride()))
        for t in inputs
    ]
    precision, stream = torch.backends.cuda.matmul.fp32_precision, torch.cuda.current_stream()
    key = (layer, precision, stream, *wanted, *layouts)
    if key not in _recordings:
        if len(_recordings) == MAX_RECORDINGS:
            del _recordings[next(iter(_recordings))]
        side = capture_stream()
        with (
            torch.inference_mode(False),
            torch.set_grad_enabled(any(wanted)),
            torch.autograd.set_multithreading_enabled(False),  # so backward uses this thread's workspace
            torch.cuda.stream(side),
        ):
            _recordings[key] = _Recording(layer, inputs, wanted, side)
    _recordings[key] = recording = _recordings.pop(key)  # the most recently used comes last
    return recording


class _Recording:
    """The graphs of one layer at one shape, and the tensors that they read and write."""

    def __init__(self, layer: Layer, inputs: Inputs, wanted: list[bool], stream: torch.cuda.Stream) -> None:
        def placeholder(tensor: Tensor, wants_gradient: bool) -> Tensor:
            fixed = tensor.detach()
            if not _read_in_place(tensor):
                fixed = fixed.clone(memory_format=torch.contiguous_format)
            return fixed.requires_grad_(wants_gradient)

        self.inputs: Inputs = [
            t if t is None else placeholder(t, w) for t, w in zip(inputs, wanted, strict=True)
        ]
        self.wanted = wanted
        # The call whose activations the graphs' memory holds at present.
        self.holder: object = None
        self.lock = threading.Lock()
        x, h, c, *weights = self.inputs
        leaves = [t for t, w in zip(self.inputs, wanted, strict=True) if w]

        def forward() -> Result:
            return layer(x, None, h, c, Weights(*weights))

        def backward(outputs: Result, gradients: Sequence[Tensor]) -> Sequence[Tensor]:
            return torch.autograd.grad(outputs, leaves, gradients)

        def warm_up() -> None:
            outputs = forward()
            if leaves:
                backward(outputs, [torch.zeros_like(output) for output in outputs])

        for _ in range(WARM_UP_CALLS):
            warm_up()
        # Another thread, such as a DataLoader's that pins memory, may use CUDA during the capture.
        self.forward_graph, self.backward_graph = torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.forward_graph, None, stream, capture_error_mode="thread_local"):
            outputs = forward()
        self.outputs = [output.detach() for output in outputs]
        if leaves:
            self.output_gradients = [torch.empty_like(output) for output in outputs]
            pool = self.forward_graph.pool()
            with torch.cuda.graph(self.backward_graph, pool, stream, capture_error_mode="thread_local"):
                self.gradients = backward(outputs, self.output_gradients)

    @torch.no_grad()
    def run_forward(self, inputs: Inputs, caller: object) -> None:
        for fixed, given in zip(self.inputs, inputs, strict=True):
            if fixed is not None and fixed.data_ptr() != given.data_ptr():
                fixed.copy_(given)
        self.forward_graph.replay()
        self.holder = caller

    def run_backward(self, output_gradients: Sequence[Tensor]) -> list[Tensor | None]:
        torch._foreach_copy_(self.output_gradients, list(output_gradients))
        self.backward_graph.replay()
        self.holder = None  # backward reuses the activations' memory
        gradients = iter(self.gradients)
        return [next(gradients).clone() if wants else None for wants in self.wanted]


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layer: Layer, wanted: list[bool], *inputs: Any) -> tuple[Tensor, ...]:
        ctx.layer, ctx.wanted, ctx.token = layer, wanted, object()
        ctx.save_for_backward(*inputs)
        with torch.cuda.device_of(inputs[0]):
            recording = _recording_for(layer, inputs, wanted)
        with recording.lock:
            recording.run_forward(inputs, ctx.token)
            return tuple(output.clone() for output in recording.outputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        inputs = ctx.saved_tensors
        recording = _recording_for(ctx.layer, inputs, ctx.wanted)
        with recording.lock:
            if recording.holder is not ctx.token:  # another call came between
                recording.run_forward(inputs, ctx.token)
            return None, None, *recording.run_backward(output_gradients)
