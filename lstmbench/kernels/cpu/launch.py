"""The three kernels as functions of tensors. They know nothing of autograd.

A kernel gets bare addresses, so every tensor is held in a local variable until the kernel returns.
"""

import ctypes
import mmap
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import torch
from torch import Tensor

from lstmbench.kernels.cpu import jobs, plan, threads
from lstmbench.kernels.cpu.library import Library, host_library
from lstmbench.kernels.weights import Weights

_HUGE_PAGE = 2 << 20
_CPU = torch.device("cpu")
_madvise = ctypes.CDLL(None).madvise if hasattr(mmap, "MADV_HUGEPAGE") else None
_vectors = attrgetter(*jobs.Vectors._fields)


class Saved(NamedTuple):
    """What `forward` keeps for `backward`, laid out as `jobs.Forward` says."""

    gates: Tensor
    cells: Tensor


def forward(
    x: Tensor, starts: Tensor | None, h: Tensor, c: Tensor, weights: Weights, save: bool
) -> tuple[Tensor, Tensor, Tensor, Saved | None]:
    """The output, the last h and c, and what was saved. `starts` is as in `jobs.Steps`."""
    library, steps, sizes = _describe(x, starts, h, weights)
    split = plan.recurrence(library.geometry, sizes, steps.length, steps.batch, threads.available(), True)
    x = x.resolve_neg()
    y = _empty(*x.shape[:-1], sizes.hidden, dtype=x.dtype)
    last_h, last_c = _empty(steps.batch, sizes.hidden), _empty(steps.batch, sizes.hidden)
    saved = None
    if save:
        saved = Saved(
            _empty(steps.tokens, sizes.gate_stride), _empty(steps.batch + steps.tokens, sizes.padded)
        )
    vectors, sequences = _dense(_vectors(weights)), (_view(x), _view(y))
    given = _dense((weights.weight_ih, weights.weight_hh, h, c))
    arrays = [_empty(split.size), *given, last_h, last_c, *(saved or (None, None))]
    job = jobs.Forward(steps, sizes, split, _struct(vectors), *sequences, *_addresses(arrays))
    threads.run(library, job, split.teams * split.members, split.teams)
    if x.dtype != torch.float32:
        last_h, last_c = last_h.to(x.dtype), last_c.to(x.dtype)
    return y, last_h, last_c, saved


def backward(
    x: Tensor,
    starts: Tensor | None,
    h: Tensor,
    weights: Weights,
    saved: Sequence[Tensor],
    d_outputs: Sequence[Tensor | None],
    overwrite: bool,
) -> tuple[Tensor, Tensor, Tensor, dict[str, Tensor]]:
    """Goes back through time. Gives d z, d h, d c and the one-dimensional parameters' gradients, in float32.

    `d_outputs` are for the output and the last h and c. With `overwrite`, d z replaces the saved gates.
    """
    library, steps, sizes = _describe(x, starts, h, weights)
    split = plan.recurrence(library.geometry, sizes, steps.length, steps.batch, threads.available(), False)
    d_y, *d_last = d_outputs
    d_y = x.new_zeros(()).expand(*x.shape[:-1], sizes.hidden) if d_y is None else d_y.resolve_neg()
    d_h, d_c = (_empty(*h.shape).zero_() if d is None else _empty(*h.shape).copy_(d) for d in d_last)
    vectors = _dense(_vectors(weights))
    d_vectors = [each if each is None else torch.empty_like(each) for each in vectors]
    weight_hh, gates, cells = _dense((weights.weight_hh, *saved))  # a saved-tensor hook may have changed them
    d_z = gates if overwrite and gates is not None else _empty(*saved[0].shape)
    arrays = [_empty(split.size), weight_hh, gates, cells, d_z, d_h, d_c]
    job = jobs.Backward(
        steps, sizes, split, _struct(vectors), _struct(d_vectors), _view(d_y), *_addresses(arrays)
    )
    threads.run(library, job, split.teams * split.members, split.teams)
    named = {name: d for name, d in zip(jobs.Vectors._fields, d_vectors, strict=True) if d is not None}
    return d_z, d_h, d_c, named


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
    library, steps, sizes = _describe(x, starts, h, weights)
    split = plan.products(library.geometry, sizes, steps.tokens, threads.available(), *wanted)
    x = x.resolve_neg()
    shapes = (x.shape, weights.weight_ih.shape, weights.weight_hh.shape)
    results = [
        _empty(*shape[:-1], plan.round_up(shape[-1], library.geometry.panel)) if want else None
        for shape, want in zip(shapes, wanted, strict=True)
    ]
    arrays = [_empty(split.size), *_dense((weights.weight_ih, h)), d_z, *results]
    job = jobs.Gradients(steps, sizes, split, _view(x), _view(y), *_addresses(arrays))
    threads.run(library, job, split.threads)
    return [
        d if d is None or d.shape == shape else d[..., : shape[-1]].contiguous()
        for d, shape in zip(results, shapes, strict=True)
    ]


def _describe(
    x: Tensor, starts: Tensor | None, h: Tensor, weights: Weights
) -> tuple[Library, jobs.Steps, jobs.Sizes]:
    library, shape, (batch, hidden) = host_library(), x.shape, h.shape
    if starts is None:
        steps = jobs.Steps(shape[0], batch, shape[0] * batch, 0)
    else:
        steps = jobs.Steps(starts.shape[0] - 1, batch, shape[0], starts.data_ptr())
    return library, steps, plan.sizes_of(library.geometry, shape[-1], hidden, weights.layer_norm)


def _dense(tensors: Sequence[Tensor | None]) -> list[Tensor | None]:
    return [
        t if t is None or (t.dtype is torch.float32 and t.is_contiguous()) else t.float().contiguous()
        for t in tensors
    ]


def _addresses(tensors: Sequence[Tensor | None]) -> list[int]:
    return [0 if tensor is None else tensor.data_ptr() for tensor in tensors]


def _struct(vectors: Sequence[Tensor | None]) -> jobs.Vectors:
    return jobs.Vectors._make(_addresses(vectors))


def _view(sequence: Tensor) -> jobs.View:
    # Packed, a step is found by its first token, so the stride of a step is that of a row.
    strides, size = sequence.stride(), sequence.element_size()
    return jobs.View(
        sequence.data_ptr(), strides[0] * size, strides[-2] * size, strides[-1] * size, size == 2
    )


def _empty(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    tensor = torch.empty(*shape, dtype=dtype, device=_CPU)
    if _madvise and tensor.nbytes >= 2 * _HUGE_PAGE:
        # A large buffer is fresh from the system on every call, and would fault once for each small page.
        start = plan.round_up(tensor.data_ptr(), _HUGE_PAGE)
        length = (tensor.data_ptr() + tensor.nbytes - start) // _HUGE_PAGE * _HUGE_PAGE
        _madvise(ctypes.c_void_p(start), ctypes.c_size_t(length), mmap.MADV_HUGEPAGE)
    return tensor
