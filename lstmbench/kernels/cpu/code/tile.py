"""The innermost loops of the matrix products, unrolled so that their sums stay in registers."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from lstmbench.kernels.cpu.code.settings import LANES, PANEL, TILE_ROWS, TILE_VECTORS
from lstmbench.kernels.cpu.code.vector import (
    INT32,
    INT64,
    REGISTER,
    VECTOR,
    call,
    lanes_below,
    load,
    primitive,
    shuffle,
    splat,
    store,
)

# Two multiply-add units with a latency of four need eight independent sums, so a short tile spans
# several panels: as many as WIDTHS[rows].
WIDTHS = (0, *(-(-8 // (rows * TILE_VECTORS)) for rows in range(1, TILE_ROWS + 1)))


def _add_product(builder: Any, slot: Any, a: Any, b: Any) -> None:
    builder.store(call(builder, f"llvm.fmuladd.v{LANES}f32", REGISTER, a, b, builder.load(slot)), slot)


def _prefetch(builder: Any, pointer: Any) -> None:
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, INT32(0), INT32(2), INT32(1))


def _row(builder: Any, pointer: Any, stride: Any, index: Any) -> Any:
    return builder.gep(pointer, [builder.mul(stride, INT64(index) if isinstance(index, int) else index)])


def _emit_tile(builder: Any, rows: int, panels: int, *operands: Any) -> None:
    depth, (out, out_stride), (start, start_stride), add, (a, a_stride), a_step, *rest = operands
    (b, b_stride), (ahead, pace) = rest
    columns = range(panels * TILE_VECTORS)
    sums = {(m, n): cgutils.alloca_once_value(builder, REGISTER(None)) for m in range(rows) for n in columns}
    for m in range(rows):
        for column in range(0, panels * PANEL, 16):
            _prefetch(builder, builder.gep(_row(builder, out, out_stride, m), [INT64(column)]))

    with cgutils.for_range(builder, depth) as loop:
        _prefetch(builder, _row(builder, ahead, pace, loop.index))
        a_now, b_now = _row(builder, a, a_step, loop.index), _row(builder, b, INT64(PANEL), loop.index)
        lefts: dict[int, Any] = {}
        rights: dict[int, Any] = {}
        # The shorter side stays in registers while the longer passes through one.
        for m, n in sorted(sums, key=lambda place: place if rows >= len(columns) else place[::-1]):
            if m not in lefts:
                lefts[m] = splat(builder, builder.load(_row(builder, a_now, a_stride, m)))
            if n not in rights:
                panel = _row(builder, b_now, b_stride, n // TILE_VECTORS)
                rights[n] = load(builder, panel, INT64(n % TILE_VECTORS * LANES))
            _add_product(builder, sums[m, n], lefts[m], rights[n])

    with builder.if_then(add):
        for (m, n), slot in sums.items():
            first = load(builder, _row(builder, start, start_stride, m), INT64(n * LANES))
            builder.store(builder.fadd(builder.load(slot), first), slot)
    for (m, n), slot in sums.items():
        store(builder, _row(builder, out, out_stride, m), INT64(n * LANES), builder.load(slot))


def _emit_tiles(builder: Any, rows: Any, widths: dict[int, int], operands: Any) -> None:
    done = builder.append_basic_block()
    switch = builder.switch(rows, done)
    for height, panels in widths.items():
        block = builder.append_basic_block()
        switch.add_case(INT64(height), block)
        builder.position_at_end(block)
        _emit_tile(builder, height, panels, *operands)
        builder.branch(done)
    builder.position_at_end(done)


@primitive(types.none)
def tile(builder: Any, rows: Any, *operands: Any) -> None:
    """out = a @ b, plus `start` if `add`, for up to TILE_ROWS rows and one panel.

    The operands are `depth, out, start, add, a, a_step, b, ahead`, each matrix as a pointer and a stride.
    `a_step` is the stride of a along the depth. One line of `ahead` is prefetched at each step of the depth.
    """
    _emit_tiles(builder, rows, dict.fromkeys(range(1, TILE_ROWS + 1), 1), operands)


@primitive(types.none)
def wide_tile(builder: Any, rows: Any, *operands: Any) -> None:
    """As `tile`, for WIDTHS[rows] panels, where that is more than one."""
    _emit_tiles(builder, rows, {height: width for height, width in enumerate(WIDTHS) if width > 1}, operands)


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
        masked = (INT32(4), lanes_below(builder, builder.sub(depth, whole)), REGISTER(None))
        name = f"llvm.masked.load.v{LANES}f32.p0"
        ends = [builder.bitcast(builder.gep(row, [whole]), REGISTER.as_pointer()) for row in rows]
        use(whole, [call(builder, name, REGISTER, end, *masked) for end in ends])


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
def dots(builder: Any, a: Any, matrix: Any, count: Any, depth: Any) -> Any:
    """The products of the row `a` with up to LANES rows of a dense matrix, one in each lane."""
    slots = [cgutils.alloca_once_value(builder, REGISTER(None)) for _ in range(LANES)]

    def use(k: Any, vectors: list[Any]) -> None:
        for slot, vector in zip(slots, vectors[1:], strict=True):
            _add_product(builder, slot, vectors[0], vector)

    _over_depth(builder, depth, [a, *_rows_of(builder, matrix, depth, count)], use)
    sums = [builder.load(slot) for slot in slots]
    while len(sums) > 1:
        pairs = zip(sums[::2], sums[1::2], strict=True)
        sums = [builder.fadd(*_exchange(builder, *pair, LANES // len(sums))) for pair in pairs]
    return sums[0]
