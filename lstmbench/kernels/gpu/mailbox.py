"""Passes float32 tiles between programs of one launch, with no grid barrier, fence or atomic.

The lowest bit of each word carries the step's parity, so every word is its own ready flag and a
message costs one trip through L2. One slot is enough as long as a sender's next message depends on the
reply to this one, and a program replies only when all its warps have read. Mailboxes start as zeros,
and the first parity is 1.
"""

import triton
import triton.language as tl

# Seconds of polling, where a message takes a microsecond. Past it the kernel aborts rather than hangs.
MAX_POLLS = tl.constexpr(1 << 25)
INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)


@triton.jit
def send(pointers: tl.tensor, values: tl.tensor, mask: tl.tensor, parity: tl.tensor) -> None:
    tl.store(pointers, values.to(tl.int32, bitcast=True) & -2 | parity, mask, cache_modifier=".cg")


@triton.jit
def _ptx(text: tl.constexpr) -> tl.tensor:
    return tl.inline_asm_elementwise(text, "=r", [], tl.int32, is_pure=False, pack=1)


@triton.jit
def _any_in_warp(bits: tl.tensor) -> tl.tensor:
    """Whether this warp holds a set bit. `tl.max` would ask the whole program, through three barriers."""
    if INTERPRETED:
        return tl.max(bits)
    else:
        # One PTX block in three statements: the middle one runs for each element that a thread holds.
        _ptx("{ .reg .b32 seen; .reg .pred any; mov.b32 seen, 0; // $0")
        tl.inline_asm_elementwise("or.b32 seen, seen, $1; // $0", "=r,r", [bits], tl.int32, False, 1)
        return _ptx("setp.ne.b32 any, seen, 0; vote.sync.any.pred any, any, -1; selp.b32 $0, 1, 0, any; }")


@triton.jit
def receive(
    pointers: tl.tensor, mask: tl.tensor, parity: tl.tensor, count: tl.constexpr, stride: tl.constexpr
) -> tl.tuple:
    """`count` tiles that lie `stride` words apart, zero where masked. Each warp waits for its own words."""
    words: tl.tuple = ()
    for _ in tl.static_range(count):
        words += (tl.zeros(pointers.shape, tl.int32),)
    waiting, polls = 1, 0
    while waiting != 0:
        words = ()
        late = tl.zeros(pointers.shape, tl.int32)
        for n in tl.static_range(count):
            words += (tl.load(pointers + n * stride, mask, other=parity, volatile=True),)
            late |= words[n] ^ parity
        waiting = _any_in_warp(late & 1)
        polls += 1
        if polls == MAX_POLLS:
            _ptx("trap; // $0")
    values: tl.tuple = ()
    for n in tl.static_range(count):
        values += ((words[n] & -2).to(tl.float32, bitcast=True),)
    return values
