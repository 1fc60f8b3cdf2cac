"""Shares a call's work among threads and lays out its workspace. Only shapes and threads decide this."""

from functools import lru_cache
from itertools import accumulate

from lstmbench.kernels.cpu.jobs import PACKED, PACKED_LATE, UNPACKED, VECTORS_END, Products, Recurrence, Sizes
from lstmbench.kernels.cpu.target import Geometry

_LINE = 16  # floats in a cache line
FEW_TOKENS = 16  # up to here, packing the weights costs more than it saves
_CHUNK = 48  # tokens projected at once: enough to repay reading W_x, and few enough to stay in cache
_TOKEN_BLOCK, _COLUMN_BLOCK = 128, 512  # the piece of x or h that a weight's gradient keeps in L2

# A rough model of a core, in cycles. It only has to rank the ways to split a step.
_WAKE_THREADS = 20_000
_BARRIERS = 2_000
_CELL_PER_VECTOR = 70
_BYTES_PER_CYCLE_NEAR, _BYTES_PER_CYCLE_FAR = 28, 10  # from a core's own cache, and from beyond it
_BYTES_PER_CYCLE_BETWEEN_CORES = 4


def round_up(count: int, unit: int) -> int:
    return _parts(count, unit) * unit


def _parts(count: int, unit: int) -> int:
    return -(-count // unit)


def _stride(count: int) -> int:
    """An odd number of cache lines, so that successive rows do not compete for the same cache sets."""
    return (_parts(count, _LINE) | 1) * _LINE


def _offsets(*sizes: int) -> list[int]:
    return list(accumulate((round_up(size, 2 * _LINE) for size in sizes), initial=0))


@lru_cache(maxsize=256)
def sizes_of(geometry: Geometry, inputs: int, hidden: int, layer_norm: bool, outputs: int) -> Sizes:
    padded = round_up(hidden, geometry.lanes)
    # The extra line also keeps long rows from competing for the same cache sets.
    extra = _LINE if layer_norm or padded > _LINE else 0
    return Sizes(inputs, hidden, padded, 4 * padded + extra, layer_norm, outputs)


def _split(
    geometry: Geometry,
    sizes: Sizes,
    steps: int,
    batch: int,
    threads: int,
    panels: int,
    depth: int,
    ahead: int,
) -> tuple[int, int]:
    """Teams, and members in each. A step multiplies `depth` rows of `panels`; `ahead` more are hoisted.

    Teams never wait for each other, but each reads all the weights. Members read only their own share,
    but meet twice a step.
    """

    def cycles(split: tuple[int, int]) -> float:
        teams, members = split
        rows, columns = _parts(batch, teams), _parts(panels, members) * geometry.panel
        per_row_of_weights = rows * columns / (2 * geometry.lanes)
        weight_bytes = 4 * columns * depth
        near = weight_bytes <= geometry.cache_bytes
        reading = weight_bytes / (_BYTES_PER_CYCLE_NEAR if near else _BYTES_PER_CYCLE_FAR)
        products = per_row_of_weights * depth
        step = max(products, reading) + min(products, reading) / 8 + per_row_of_weights * ahead
        step += _parts(rows, members) * sizes.padded / geometry.lanes * _CELL_PER_VECTOR
        if members > 1:
            exchanged = 4 * (rows * depth + _parts(rows, members) * panels * geometry.panel)
            step += _BARRIERS + exchanged / _BYTES_PER_CYCLE_BETWEEN_CORES
        first_read = 4 * columns * ahead / _BYTES_PER_CYCLE_NEAR
        return steps * step + first_read + (_WAKE_THREADS if teams * members > 1 else 0)

    splits = [(min(batch, threads // members), members) for members in range(1, min(threads, panels) + 1)]
    return min([(1, 1), *splits], key=cycles)


def _packing(tokens: int, used_once: bool) -> int:
    if tokens <= FEW_TOKENS:
        return UNPACKED
    return PACKED_LATE if used_once else PACKED


@lru_cache(maxsize=1024)
def recurrence(
    geometry: Geometry,
    sizes: Sizes,
    steps: int,
    batch: int,
    threads: int,
    forward: bool,
    paired: bool = False,
) -> Recurrence:
    (inputs, hidden, padded), outputs = sizes[:3], sizes.outputs
    if forward:
        panels, depth, ahead = (
            4 * padded // geometry.panel,
            _parts(outputs, 1 + paired),
            _parts(inputs, 1 + paired),
        )
    else:
        panels, depth, ahead = _parts(outputs, geometry.panel), 4 * padded, 0
    hr_columns, hr_depth = (
        (0, 0) if outputs == hidden else (outputs, hidden) if forward else (hidden, outputs)
    )
    teams, members = _split(geometry, sizes, steps, batch, threads, panels, depth, ahead)
    rows = _parts(batch, teams)
    chunk, ih_packing, hh_packing = 0, UNPACKED, PACKED
    if forward:
        # Each chunk reads all of W_x, which must not push a large W_h out of the cache too often.
        chunk = rows * min(steps, _parts(max(_CHUNK, min(inputs, hidden) // 4), rows))
        ih_packing = _packing(steps * batch, used_once=teams == 1 and chunk == steps * batch)
        hh_packing = _packing(steps * batch, used_once=teams == 1 and steps == 1)
    input_stride, state_stride = _stride(inputs), _stride(round_up(hidden, geometry.panel))
    ih_panel, hh_panel, hr_panel = (
        _stride(round_up(each, geometry.lanes) * geometry.panel) for each in (ahead, depth, hr_depth)
    )
    state = rows * state_stride
    _, paired_h, m, c, x, z, team_size = _offsets(
        state, paired * state, bool(hr_depth) * state, state, chunk * input_stride, chunk * sizes.gate_stride
    )
    # A thread has its own one-dimensional parameters, scratch and, in backward, gradients of the former.
    thread_size = _offsets(VECTORS_END * padded * (2 if forward else 3))[-1]

    def held(packing: int, panels: int) -> int:
        return {UNPACKED: 0, PACKED_LATE: members, PACKED: panels}[packing]

    *packed, team_start, thread_start, size = _offsets(
        held(ih_packing, panels) * ih_panel,
        held(hh_packing, panels) * hh_panel,
        held(hh_packing, _parts(hr_columns, geometry.panel)) * hr_panel,
        teams * team_size,
        teams * members * thread_size,
    )
    return Recurrence._make(
        (
            *(teams, members, paired, ih_packing, hh_packing, chunk, input_stride, state_stride),
            *(ih_panel, hh_panel, hr_panel, *packed, team_start, team_size),
            *(paired_h, m if hr_depth else 0, c, x, z, thread_start, thread_size, size),
        )
    )


@lru_cache(maxsize=1024)
def products(
    geometry: Geometry, sizes: Sizes, tokens: int, threads: int, d_x: bool, d_ih: bool, d_hh: bool
) -> Products:
    inputs, hidden, padded = sizes[:3]
    columns = (d_x + d_ih) * inputs + d_hh * sizes.outputs
    if (tokens + FEW_TOKENS) * columns * 4 * hidden / (2 * geometry.lanes) < 2 * _WAKE_THREADS:
        threads = 1
    column_block = min(_COLUMN_BLOCK, round_up(max(inputs, sizes.outputs), geometry.panel))
    token_block = _parts(tokens, _parts(tokens, _TOKEN_BLOCK))
    input_block = _parts(tokens, round_up(_parts(tokens, 16 * geometry.rows), threads))
    input_block = round_up(max(input_block, FEW_TOKENS), geometry.rows)
    # Tasks must be small enough to even out, but every part packs the same tokens again.
    widest = min(column_block, max(d_ih * inputs, d_hh * sizes.outputs))
    gate_parts = max(1, min(_parts(3 * threads * widest, 2 * columns), hidden // geometry.rows))
    ih_panel, token_panel = _stride(4 * padded * geometry.panel), _stride(token_block * geometry.panel)
    thread_size = _offsets(column_block // geometry.panel * token_panel)[-1]
    _, thread_start, size = _offsets(d_x * _parts(inputs, geometry.panel) * ih_panel, threads * thread_size)
    return Products(
        *(threads, gate_parts, column_block, token_block, input_block),
        *(ih_panel, token_panel, thread_start, thread_size, size),
    )
