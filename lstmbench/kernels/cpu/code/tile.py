"""The innermost loops of the matrix products, unrolled so that their sums stay in registers."""

from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from lstmbench.kernels.cpu.code.settings import LANES, PANEL, TARGET, TILE_ROWS, TILE_VECTORS
from lstmbench.kernels.cpu.code.vector import (
    BITS,
    INT64,
    REGISTER,
    VECTOR,
    call,
    emit_prefetch,
    load,
    load_head,
    primitive,
    shuffle,
    splat,
    store,
)

_HEIGHTS = range(1, TILE_ROWS + 1)
# Two multiply-add units with a latency of four need eight independent sums, so a short tile spans
# several panels: as many as WIDTHS[rows].
WIDTHS = (0, *(-(-8 // (rows * TILE_VECTORS)) for rows in _HEIGHTS))


class _BFloat16(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _BFloat16)

    def __hash__(self) -> int:
        return hash(_BFloat16)


def _add_product(builder: Any, slot: Any, a: Any, b: Any, paired: bool) -> None:
    """Where `paired`, each lane of a and b holds two bfloat16 values, and both products are added."""
    total = builder.load(slot)
    if paired and TARGET.multiplies_pairs:
        halves = [builder.bitcast(each, ir.VectorType(_BFloat16(), 2 * LANES)) for each in (a, b)]
        total = call(builder, f"llvm.x86.avx512bf16.dpbf16ps.{32 * LANES}", REGISTER, total, *halves)
    else:
        for left, right in zip(_unpair(builder, a), _unpair(builder, b), strict=True) if paired else [(a, b)]:
            total = call(builder, f"llvm.fmuladd.v{LANES}f32", REGISTER, left, right, total)
    builder.store(total, slot)


def _unpair(builder: Any, vector: Any) -> list[Any]:
    bits = builder.bitcast(vector, BITS)
    return [
        builder.bitcast(each, REGISTER)
        for each in (builder.shl(bits, BITS(16)), builder.and_(bits, BITS(-1 << 16)))
    ]


def _row(builder: Any, pointer: Any, stride: Any, index: Any) -> Any:
    return builder.gep(pointer, [builder.mul(stride, INT64(index) if isinstance(index, int) else index)])


def _emit_tile(builder: Any, rows: int, vectors: int, paired: bool, *operands: Any) -> None:
    depth, (out, out_stride), (start, start_stride), add, (a, a_stride), *rest = operands
    (b, b_stride), (a_step, b_step), (ahead, pace) = rest
    columns = range(vectors)
    sums = {(m, n): cgutils.alloca_once_value(builder, REGISTER(None)) for m in range(rows) for n in columns}
    for m in range(rows):
        for column in range(0, vectors * LANES, 16):
            emit_prefetch(builder, builder.gep(_row(builder, out, out_stride, m), [INT64(column)]))

    with cgutils.for_range(builder, depth) as loop:
        emit_prefetch(builder, _row(builder, ahead, pace, loop.index))
        a_now, b_now = _row(builder, a, a_step, loop.index), _row(builder, b, b_step, loop.index)
        lefts: dict[int, Any] = {}
        rights: dict[int, Any] = {}
        # The shorter side stays in registers while the longer passes through one.
        for m, n in sorted(sums, key=lambda place: place if rows >= len(columns) else place[::-1]):
            if m not in lefts:
                lefts[m] = splat(builder, builder.load(_row(builder, a_now, a_stride, m)))
            if n not in rights:
                panel = _row(builder, b_now, b_stride, n // TILE_VECTORS)
                rights[n] = load(builder, panel, INT64(n % TILE_VECTORS * LANES))
            _add_product(builder, sums[m, n], lefts[m], rights[n], paired)

    with builder.if_then(add):
        for (m, n), slot in sums.items():
            first = load(builder, _row(builder, start, start_stride, m), INT64(n * LANES))
            builder.store(builder.fadd(builder.load(slot), first), slot)
    for (m, n), slot in sums.items():
        store(builder, _row(builder, out, out_stride, m), INT64(n * LANES), builder.load(slot))


def _emit_choice(builder: Any, key: Any, shapes: dict[int, tuple[int, int, bool]], operands: Any) -> None:
    done = builder.append_basic_block()
    switch = builder.switch(key, done)
    for case, shape in shapes.items():
        block = builder.append_basic_block()
        switch.add_case(INT64(case), block)
        builder.position_at_end(block)
        _emit_tile(builder, *shape, *operands)
        builder.branch(done)
    builder.position_at_end(done)


def _emit_heights(builder: Any, rows: Any, paired: Any, widths: dict[int, int], operands: Any) -> None:
    shapes = {
        -m if pairs else m: (m, n * TILE_VECTORS, pairs) for m, n in widths.items() for pairs in (False, True)
    }
    _emit_choice(builder, builder.select(paired, builder.neg(rows), rows), shapes, operands)


@primitive(types.none)
def tile(builder: Any, rows: Any, paired: Any, *operands: Any) -> None:
    """out = a @ b, plus `start` if `add`, for up to TILE_ROWS rows and one panel.

    The operands are `depth, out, start, add, a, b, steps, ahead`, each matrix as a pointer and a stride.
    `steps` are the strides of a and b along the depth. Each step prefetches one line of `ahead`.
    """
    _emit_heights(builder, rows, paired, dict.fromkeys(_HEIGHTS, 1), operands)


@primitive(types.none)
def wide_tile(builder: Any, rows: Any, paired: Any, *operands: Any) -> None:
    """As `tile`, for WIDTHS[rows] panels, where that is more than one."""
    _emit_heights(builder, rows, paired, {m: WIDTHS[m] for m in _HEIGHTS if WIDTHS[m] > 1}, operands)


@primitive(types.none)
def narrow_tile(builder: Any, rows: Any, vectors: Any, *operands: Any) -> None:
    """As `tile`, for the first few vectors of a panel, and never paired."""
    shapes = {m * TILE_VECTORS + n: (m, n, False) for m in _HEIGHTS for n in range(1, TILE_VECTORS)}
    _emit_choice(builder, builder.add(builder.mul(rows, INT64(TILE_VECTORS)), vectors), shapes, operands)


def _rows_of(builder: Any, matrix: Any, stride: Any, count: Any) -> list[Any]:
    """LANES rows, of which those past `count` repeat the first, since they may not exist."""
    return [
        builder.select(builder.icmp_signed("<", INT64(n), count), _row(builder, matrix, stride, n), matrix)
        for n in range(LANES)
    ]


def _over_depth(builder: Any, depth: Any, rows: list[Any], use: Any) -> None:
    """Calls `use(k, vectors)` along the rows. Past `depth` nothing is read, and lanes hold zeros."""
    whole = builder.and_(depth, INT64(-LANES))
    with cgutils.for_range_slice(builder, INT64(0), whole, INT64(LANES)) as (k, _):
        use(k, [load(builder, row, k) for row in rows])
    with builder.if_then(builder.icmp_signed("<", whole, depth)):
        use(whole, [load_head(builder, builder.gep(row, [whole]), builder.sub(depth, whole)) for row in rows])


def _exchange(builder: Any, a: Any, b: Any, bit: int) -> tuple[Any, Any]:
    """Swaps the lanes of `a` whose number has `bit` with those of `b` whose number lacks it."""
    low = [LANES + lane - bit if lane & bit else lane for lane in range(LANES)]
    return shuffle(builder, a, b, low), shuffle(builder, a, b, [lane + bit for lane in low])


@primitive(types.none)
def transpose(builder: Any, out: Any, matrix: Any, count: Any, depth: Any) -> None:
    """Writes up to LANES rows of a dense matrix as that many columns of a panel."""

    def use(k: Any, vectors: list[Any]) -> None:
        for bit in (1 << n for n in range(LANES.bit_length() - 1)):
            for n in (n for n in range(LANES) if not n & bit):
                vectors[n], vectors[n + bit] = _exchange(builder, vectors[n], vectors[n + bit], bit)
        for n, vector in enumerate(vectors):
            store(builder, _row(builder, out, INT64(PANEL), k), INT64(n * PANEL), vector)

    _over_depth(builder, depth, _rows_of(builder, matrix, depth, count), use)


@primitive(VECTOR)
def dots(builder: Any, a: Any, matrix: Any, count: Any, depth: Any, paired: Any) -> Any:
    """The products of the row `a` with up to LANES rows of a dense matrix, one in each lane."""
    slots = [cgutils.alloca_once_value(builder, REGISTER(None)) for _ in range(LANES)]

    def use(pairs: bool, k: Any, vectors: list[Any]) -> None:
        for slot, vector in zip(slots, vectors[1:], strict=True):
            _add_product(builder, slot, vectors[0], vector, pairs)

    rows = [a, *_rows_of(builder, matrix, depth, count)]
    with builder.if_else(paired) as branches:
        for taken, branch in zip((True, False), branches, strict=True):
            with branch:
                _over_depth(builder, depth, rows, partial(use, taken))
    sums = [builder.load(slot) for slot in slots]
    while len(sums) > 1:
        pairs = zip(sums[::2], sums[1::2], strict=True)
        sums = [builder.fadd(*_exchange(builder, *pair, LANES // len(sums))) for pair in pairs]
    return sums[0]
