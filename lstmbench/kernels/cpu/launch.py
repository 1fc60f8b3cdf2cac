"""The kernels as functions of tensors. They know nothing of autograd.

A kernel gets bare addresses, so every tensor is held in a local variable until the kernel returns.
"""

import ctypes
import math
import mmap
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from lstmbench.kernels.cpu import jobs, plan, threads
from lstmbench.kernels.cpu.library import host_library
from lstmbench.kernels.weights import Weights

_HUGE_PAGE = 2 << 20
_CPU, _FLOAT32 = torch.device("cpu"), torch.float32
_madvise = ctypes.CDLL(None).madvise if hasattr(mmap, "MADV_HUGEPAGE") else None

# The gates, the cells and, with a projection, what went into it, laid out as `jobs.Forward` says.
Saved = Sequence[Any]


def allocate_saved(x: Tensor, h: Tensor, weights: Weights) -> Saved:
    """Any size but H may be symbolic."""
    outputs, hidden = int(h.shape[2]), int(weights.weight_hh.shape[0]) // 4
    sizes = plan.sizes_of(host_library().geometry, 0, hidden, weights.layer_norm, outputs)
    return _saved(math.prod(x.shape[:-1]), h.shape[1], sizes, partial(x.new_empty, dtype=_FLOAT32))


def _saved(tokens: int, batch: int, sizes: jobs.Sizes, empty: Callable[..., Tensor]) -> Saved:
    saved = empty(tokens, sizes.gate_stride), empty(batch + tokens, sizes.padded)
    return saved if sizes.outputs == sizes.hidden else (*saved, empty(tokens, sizes.hidden))


def forward(
    x: Tensor, starts: Tensor | None, h: Tensor, c: Tensor, weights: Weights, save: bool
) -> tuple[Tensor, Tensor, Tensor, Saved]:
    library, (steps, sizes) = host_library(), describe(x, starts, h, weights)
    (length, batch, tokens, _), x = steps, x.resolve_neg()
    # Without the instruction, pairs still spare a short call the widening of its weights.
    paired = (
        weights.weight_ih.dtype is weights.weight_hh.dtype is torch.bfloat16 and weights.weight_hr is None
    )
    paired = paired and (library.multiplies_pairs or tokens <= plan.FEW_TOKENS)
    split = plan.recurrence(library.geometry, sizes, length, batch, threads.available(), True, paired)
    given = (*map(_in_pairs, weights[:2]), *_dense(*weights[2:], h, c)) if paired else _dense(*weights, h, c)
    y = _empty(*((length, batch) if starts is None else (tokens,)), sizes.outputs, dtype=x.dtype)
    last_h, last_c = _empty(1, batch, sizes.outputs), _empty(1, batch, sizes.hidden)
    saved = _saved(tokens, batch, sizes, _empty) if save else ()
    arrays = (*given, _empty(split.size), last_h, last_c, *(*saved, None, None, None)[:3])
    job = (*steps, *sizes, *split, *view(x), *view(y), *_addresses(arrays))
    threads.run(library.kernels["forward"], split.teams * split.members, split.teams, *job)
    if x.dtype is not _FLOAT32:
        last_h, last_c = last_h.to(x.dtype), last_c.to(x.dtype)
    return y, last_h, last_c, saved


def backward(
    x: Tensor,
    starts: Tensor | None,
    h: Tensor,
    weights: Weights,
    saved: Saved,
    d_outputs: Sequence[Tensor | None],
    overwrite: bool,
) -> tuple[Tensor, Tensor, Tensor, Sequence[Tensor | None]]:
    """Goes back through time, in float32. With `overwrite`, d z replaces the saved gates."""
    library, (steps, sizes) = host_library(), describe(x, starts, h, weights)
    (length, batch, tokens, _), outputs, d_y = steps, sizes.outputs, d_outputs[0]
    split = plan.recurrence(library.geometry, sizes, length, batch, threads.available(), False)
    d_y = x.new_zeros(()).expand(*x.shape[:-1], outputs) if d_y is None else d_y.resolve_neg()
    given = _dense(*weights[1:], *d_outputs[1:], *saved[:2])  # a saved-tensor hook may have changed a layout
    d_z = given[-2] if overwrite else _empty(*saved[0].shape)
    d_projected = None if weights.weight_hr is None else _empty(tokens, outputs)
    d_h, d_c = _empty(1, batch, outputs), _empty(1, batch, sizes.hidden)
    d_rest = [each if each is None else torch.empty_like(each) for each in given[1:-4]]
    arrays = (*given, _empty(split.size), d_z, d_projected, d_h, d_c, *d_rest)
    job = (*steps, *sizes, *split, *view(d_y), *_addresses(arrays))
    threads.run(library.kernels["backward"], split.teams * split.members, split.teams, *job)
    if d_projected is not None:
        torch.mm(d_projected.t(), saved[2], out=d_rest[2])
    return d_z, d_h, d_c, d_rest


def gradients(
    x: Tensor,
    starts: Tensor | None,
    h: Tensor,
    weights: Weights,
    y: Tensor,
    d_z: Tensor,
    wanted: Sequence[bool],
) -> list[Tensor | None]:
    """Those that are `wanted` of d x, d weight_ih and d weight_hh, in float32."""
    if not any(wanted):
        return [None, None, None]
    library, (steps, sizes) = host_library(), describe(x, starts, h, weights)
    split = plan.products(library.geometry, sizes, steps[2], threads.available(), *wanted)
    x, lanes, (inputs, hidden) = x.resolve_neg(), library.geometry.lanes, sizes[:2]
    shapes = (x.shape, (4 * hidden, inputs), (4 * hidden, sizes.outputs))
    results = [
        _empty(*shape[:-1], plan.round_up(shape[-1], lanes)) if want else None
        for shape, want in zip(shapes, wanted, strict=True)
    ]
    arrays = (*_dense(weights.weight_ih, h), _empty(split.size), d_z, *results)
    job = (*steps, *sizes, *split, *view(x), *view(y), *_addresses(arrays))
    threads.run(library.kernels["gradients"], split.threads, 0, *job)
    return [
        d if d is None or shape[-1] % lanes == 0 else d[..., : shape[-1]].contiguous()
        for d, shape in zip(results, shapes, strict=True)
    ]


def multiply_adds(operations_a_thread: float) -> tuple[Callable[[], None], int]:
    """A burst of the register tile on every thread, and the operations that it does."""
    library, count = host_library(), threads.available()
    _, rows, _, _ = geometry = library.geometry
    depth, tasks = 4096 // geometry.panel, 64 * count  # 16 KiB of operands
    per_tile = 2 * rows * geometry.panel * depth
    tiles = max(1, round(operations_a_thread / 64 / per_tile))
    arrays = [_empty(depth, geometry.panel).normal_(), _empty(count, 1024)]

    def burst() -> None:
        job = jobs.Ceiling(count, tasks, tiles, depth, 1024, *_addresses(arrays))
        threads.run(library.kernels["ceiling"], count, 0, *job)

    return burst, tasks * tiles * per_tile


def describe(
    x: Tensor, starts: Tensor | None, h: Tensor, weights: Weights
) -> tuple[tuple[int, ...], jobs.Sizes]:
    """The fields of `jobs.Steps`, and the sizes."""
    shape, (_, batch, outputs) = x.shape, h.shape
    hidden = outputs if weights.weight_hr is None else weights.weight_hr.shape[1]
    sizes = plan.sizes_of(host_library().geometry, shape[-1], hidden, weights.layer_norm, outputs)
    if starts is None:
        return (shape[0], batch, shape[0] * batch, 0), sizes
    return (starts.shape[0] - 1, batch, shape[0], starts.data_ptr()), sizes


def _dense(*tensors: Tensor | None) -> list[Any]:
    return [
        t if t is None or (t.dtype is _FLOAT32 and t.is_contiguous()) else t.float().contiguous()
        for t in tensors
    ]


def _in_pairs(matrix: Any) -> Tensor:
    return (functional.pad(matrix, (0, 1)) if matrix.shape[1] % 2 else matrix).contiguous()


def _addresses(tensors: Sequence[Tensor | None]) -> list[int]:
    return [0 if tensor is None else tensor.data_ptr() for tensor in tensors]


def view(sequence: Tensor) -> tuple[int, ...]:
    """The fields of `jobs.View`. Packed, a step is found by its first token, so its stride is a row's."""
    strides, size = sequence.stride(), sequence.element_size()
    return sequence.data_ptr(), strides[0] * size, strides[-2] * size, strides[-1] * size, size == 2


def _empty(*shape: int, dtype: torch.dtype = _FLOAT32) -> Tensor:
    tensor = torch.empty(*shape, dtype=dtype, device=_CPU)
    if tensor.nbytes >= 2 * _HUGE_PAGE and _madvise:
        # A large buffer is fresh from the system on every call, and would fault once for each small page.
        start = plan.round_up(tensor.data_ptr(), _HUGE_PAGE)
        length = (tensor.data_ptr() + tensor.nbytes - start) // _HUGE_PAGE * _HUGE_PAGE
        _madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_HUGEPAGE)
    return tensor
