"""Finds rows in the caller's tensors, and copies them to and from padded float32 buffers."""

from typing import Any

from llvmlite import ir
from numba.core import types

from lstmbench.kernels.cpu.code.machine import word_at
from lstmbench.kernels.cpu.code.settings import LANES, PANEL, function
from lstmbench.kernels.cpu.code.vector import (
    BITS,
    INT32,
    INT64,
    REGISTER,
    VECTOR,
    address_of,
    broadcast,
    floats_at,
    head,
    load,
    primitive,
    read_head,
    splat,
    store,
    store_first,
    write_head,
    zeros,
)
from lstmbench.kernels.cpu.jobs import Floats, Steps, View

_INT16 = ir.IntType(16)
_HALVES = ir.VectorType(_INT16, LANES)


def _widen(builder: Any, halves: Any) -> Any:
    return builder.bitcast(builder.shl(builder.zext(halves, BITS), BITS(16)), REGISTER)


def _narrow(builder: Any, vector: Any) -> Any:
    """Rounds to the nearest bfloat16, ties to even."""
    bits = builder.bitcast(vector, BITS)
    odd = builder.and_(builder.lshr(bits, BITS(16)), BITS(1))
    rounded = builder.lshr(builder.add(builder.add(bits, BITS(0x7FFF)), odd), BITS(16))
    is_nan = builder.fcmp_unordered("uno", vector, vector)
    return builder.trunc(builder.select(is_nan, BITS(0x7FC0), rounded), _HALVES)


@primitive(VECTOR)
def _load_bfloat16(builder: Any, pointer: Any) -> Any:
    return _widen(builder, load(builder, pointer, INT64(0), _HALVES))


@primitive(VECTOR)
def _broadcast_bfloat16(builder: Any, pointer: Any) -> Any:
    return _widen(builder, splat(builder, load(builder, pointer, INT64(0), _INT16)))


@primitive(types.none)
def _store_bfloat16(builder: Any, pointer: Any, vector: Any) -> None:
    store(builder, pointer, INT64(0), _narrow(builder, vector))


@primitive(types.none)
def _store_first_bfloat16(builder: Any, pointer: Any, vector: Any) -> None:
    store(builder, pointer, INT64(0), builder.extract_element(_narrow(builder, vector), INT32(0)))


@function
def first_token(steps: Steps, t: int) -> int:
    return word_at(steps.starts + 8 * t) if steps.starts else t * steps.batch


@function
def rows_in(steps: Steps, t: int) -> int:
    return first_token(steps, t + 1) - first_token(steps, t)


@function
def token_address(view: View, steps: Steps, t: int, row: int) -> int:
    return (
        view.address
        + (first_token(steps, t) if steps.starts else t) * view.step_stride
        + row * view.row_stride
    )


@function
def _read(address: int, stride: int, bfloat16: bool, count: int, out: Floats, panel_stride: int) -> None:
    """Fills whole vectors of a packed matrix's row; of a plain row if `panel_stride` is PANEL."""
    adjacent = stride == (2 if bfloat16 else 4)
    for j in range(0, count, LANES):
        source, place = floats_at(address + j * stride), out + (j // PANEL * panel_stride + j % PANEL)
        if adjacent and j + LANES <= count:
            place[0] = _load_bfloat16(source) if bfloat16 else source[0]
        elif adjacent and not bfloat16:
            place[0] = read_head(source, count - j)
        elif stride == 0:  # the gradient of a sum is one value, expanded
            place[0] = _broadcast_bfloat16(source) if bfloat16 else broadcast(source)
        else:
            place[0] = zeros(place)
            for lane in range(min(LANES, count - j)):
                source = floats_at(address + (j + lane) * stride)
                store_first(place + lane, _broadcast_bfloat16(source) if bfloat16 else broadcast(source))


@function
def _write(address: int, bfloat16: bool, count: int, row: Floats) -> None:
    whole, out = count - count % LANES, floats_at(address)
    for j in range(0, whole, LANES):
        if bfloat16:
            _store_bfloat16(floats_at(address + 2 * j), row[j])
        else:
            out[j] = row[j]
    if bfloat16:
        for j in range(whole, count):
            _store_first_bfloat16(floats_at(address + 2 * j), broadcast(row + j))
    elif whole < count:
        write_head(out + whole, row[whole], count - whole)


@function
def read_token(
    view: View, steps: Steps, t: int, row: int, column: int, count: int, out: Floats, panel_stride: int
) -> None:
    address = token_address(view, steps, t, row) + column * view.column_stride
    _read(address, view.column_stride, view.bfloat16 != 0, count, out, panel_stride)


@function
def write_token(view: View, steps: Steps, t: int, row: int, count: int, values: Floats) -> None:
    _write(token_address(view, steps, t, row), view.bfloat16 != 0, count, values)


@function
def read_floats(source: Floats, count: int, out: Floats, panel_stride: int) -> None:
    _read(address_of(source), 4, False, count, out, panel_stride)


@function
def write_floats(out: Floats, count: int, values: Floats) -> None:
    _write(address_of(out), False, count, values)


@function
def fill_with_zeros(out: Floats, count: int) -> None:
    """In whole vectors."""
    for j in range(0, count, LANES):
        out[j] = zeros(out)


@function
def pair_up(out: Floats, count: int, values: Floats) -> None:
    """Rounds to bfloat16, two values to a float, for a paired product. `out` may be `values`."""
    for j in range(0, count, LANES):
        _store_bfloat16(out + j // 2, head(values[j], count - j))
