"""Chooses how a layer's work is spread over the GPU: solo, in teams, or step by step."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from triton import cdiv, next_power_of_2

_BLOCK = 128  # eight warps, each with one tensor-core tile of 16 outputs
_MAX_SPLITS = 4
_MAX_WAVES = 4  # more launches than this, one after the other, are slower than going step by step


class Gpu(NamedTuple):
    multiprocessors: int
    shared_bytes: int  # the most that one program may ask for


class Layer(NamedTuple):
    hidden: int
    layer_norm: bool
    exact: bool  # float32 without TF32


@dataclass(frozen=True)
class Plan:
    """The kernels' compile-time constants. All are fields, since Triton's cache knows a plan by its repr."""

    hidden: int
    layer_norm: bool
    exact: bool
    warps: int
    rows: int  # batch rows whose cell one program computes
    units: int  # `hidden`, padded
    sum_words: int  # the gradients of one-dimensional weights that each tile of rows adds up
    team_rows: int  # batch rows that one team serves
    resident: bool  # W_h stays on the chip, and one launch runs every step
    team: int = 1  # programs that hold W_h between them
    # Each member holds `block_outputs` by `chunks * chunk` of one gate, whose inputs `splits` members share.
    block_outputs: int = 0
    chunk: int = 0
    chunks: int = 0
    splits: int = 0
    mail_words: int = 0  # for each batch row
    wave: int = field(default=0, repr=False)  # the most teams that one launch may have, if there is a limit


def _units(hidden: int) -> int:
    return max(32, next_power_of_2(hidden))


def _plan(layer: Layer, warps: int, rows: int, team_rows: int, resident: bool, **team: Any) -> Plan:
    units = _units(layer.hidden)
    # The kernels overwrite what they read, so no two threads may hold the same element.
    assert rows * units >= 32 * warps
    assert rows <= team_rows
    sum_words = (14 if layer.layer_norm else 4) * layer.hidden
    return Plan(*layer, warps, rows, units, sum_words, team_rows, resident, **team)


def stepwise(layer: Layer) -> Plan:
    return _plan(layer, min(16, max(1, _units(layer.hidden) // 128)), 1, 1, resident=False)


def solo(layer: Layer, warps: int, rows: int) -> Plan:
    return _plan(layer, warps, rows, rows, resident=True)


def teams(layer: Layer, gpu: Gpu, warps: int, team_rows: int, outputs: int, chunk: int, chunks: int) -> Plan:
    units, splits = _units(layer.hidden), cdiv(layer.hidden, chunk * chunks)
    team = 4 * cdiv(layer.hidden, outputs) * splits
    rows = max(next_power_of_2(cdiv(team_rows, team)), 32 * warps // units)
    assert splits * chunks * chunk <= units  # members wait for every word of their inputs
    blocks = {"block_outputs": outputs, "chunk": chunk, "chunks": chunks, "splits": splits}
    mail_words, wave = 4 * (1 + splits) * units, gpu.multiprocessors // team
    return _plan(layer, warps, rows, team_rows, True, team=team, mail_words=mail_words, wave=wave, **blocks)


@lru_cache(maxsize=1024)
def choose(layer: Layer, batch: int, gpu: Gpu) -> Plan:
    """The batch only picks among a few powers of two, so a changing batch compiles little."""
    units = _units(layer.hidden)
    # Half of the registers hold weights, which reach them through shared memory.
    room = (2**17 if gpu.shared_bytes > 2**17 else 2**16) // (4 if layer.exact else 2)
    if 4 * units * units <= room:
        return solo(layer, units // 16, 2 if batch <= 2 * gpu.multiprocessors else 4)
    return _choose_teams(layer, batch, gpu, room) or stepwise(layer)


def _choose_teams(layer: Layer, batch: int, gpu: Gpu, room: int) -> Plan | None:
    blocks = cdiv(layer.hidden, _BLOCK)
    splits = cdiv(blocks * _BLOCK * _BLOCK, room)
    at_once = gpu.multiprocessors // (4 * blocks * splits)
    if splits > _MAX_SPLITS or not at_once or layer.hidden > 1024:
        return None
    chunks = cdiv(blocks, splits)
    # The operand's rows compete with the weights for registers.
    team_rows = min(8 if chunks > 2 else 16, max(4, next_power_of_2(cdiv(batch, at_once))))
    if batch > _MAX_WAVES * at_once * team_rows:
        return None
    return teams(layer, gpu, 8, team_rows, _BLOCK, _BLOCK, chunks)
