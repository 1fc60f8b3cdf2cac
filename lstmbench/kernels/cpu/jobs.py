"""The kernels' arguments. `launch` passes these fields in order, as integers; kernels read C structs.

A token is one row of one step. Tokens are numbered step by step, as in a `PackedSequence`.
"""

from functools import cache
from typing import Annotated, Any, NamedTuple

Floats = Annotated[Any, "the address of float32 values, or 0"]
Words = Annotated[Any, "the address of int64 values, or 0"]

# When a weight is packed: never, a panel at a time just before its only use, or all at the start.
UNPACKED, PACKED_LATE, PACKED = range(3)
COUNTER_WORDS = 16  # counters lie far enough apart to share no cache line
# The LayerNorm parameters, or their gradients, then the bias: where each starts, in units of `padded`.
GATE_GAIN, GATE_SHIFT, CELL_GAIN, CELL_SHIFT, BIAS, VECTORS_END = 0, 4, 8, 9, 10, 14


class Launch(NamedTuple):
    """What every thread is given. The job follows it in memory."""

    thread_number: int  # C functions of no arguments; 0 when the caller is the only thread
    thread_count: int
    yield_core: int
    counters: Words  # zeroed: the barrier of all threads, the next task, then a barrier for each team


class Steps(NamedTuple):
    length: int
    batch: int
    tokens: int
    starts: Words  # packed: each step's first token, and then `tokens`


class View(NamedTuple):
    """A sequence as it lies in a tensor. Strides are in bytes."""

    address: int
    step_stride: int
    row_stride: int
    column_stride: int
    bfloat16: int


class Sizes(NamedTuple):
    inputs: int
    hidden: int
    padded: int  # `hidden` in whole vectors: the distance between gates. Padding may hold anything.
    gate_stride: int  # a row of gates: 4 * padded, then, as a rule, a cache line for their inverse deviations
    layer_norm: int
    outputs: int  # the width of h: less than `hidden` if there is a projection


class Vectors(NamedTuple):
    """The one-dimensional parameters, or their gradients."""

    bias_ih: Floats
    bias_hh: Floats
    weight_hr: Floats  # not one of them, but this is its place in `Weights`
    gate_gain: Floats
    gate_shift: Floats
    cell_gain: Floats
    cell_shift: Floats


class Recurrence(NamedTuple):
    """How a pass over time is shared out, and where its buffers start in the workspace, in floats."""

    teams: int  # each takes some batch rows through all steps
    members: int  # threads in a team; they split each product by columns
    paired: int  # the matrices come in bfloat16, their rows padded to an even length
    ih_packing: int
    hh_packing: int  # for the projection too
    chunk: int  # tokens that a team projects at once
    input_stride: int
    state_stride: int
    ih_panel: int  # the distance between panels
    hh_panel: int
    hr_panel: int
    packed_ih: int
    packed_hh: int
    packed_hr: int
    team_start: int  # a team's own part holds h, then the five buffers at the offsets below
    team_size: int
    paired_h: int
    m: int  # sigmoid(o) * tanh(LN_c(c')), or its gradient; without a projection that is h
    c: int
    x: int
    z: int
    thread_start: int
    thread_size: int
    size: int


class Products(NamedTuple):
    """The same for the products that follow the backward pass over time."""

    threads: int
    gate_parts: int  # a task sums over all tokens for one part of the gates and one block of columns
    column_block: int
    token_block: int
    input_block: int  # tokens in a task for d x
    ih_panel: int
    token_panel: int
    thread_start: int
    thread_size: int
    size: int


class Forward(NamedTuple):
    steps: Steps
    sizes: Sizes
    plan: Recurrence
    x: View
    y: View
    weight_ih: Floats
    weight_hh: Floats
    vectors: Vectors
    first_h: Floats
    first_c: Floats
    workspace: Floats
    last_h: Floats
    last_c: Floats
    gates: Floats  # for training: [tokens, gate_stride], as `cell.step` keeps them
    cells: Floats  # for training: [batch + tokens, padded], the first c and then each token's
    unprojected: Floats  # for training with a projection: [tokens, hidden]


class Backward(NamedTuple):
    steps: Steps
    sizes: Sizes
    plan: Recurrence
    d_y: View
    weight_hh: Floats
    vectors: Vectors
    d_last_h: Floats  # 0 stands for zeros
    d_last_c: Floats
    gates: Floats
    cells: Floats
    workspace: Floats
    d_z: Floats  # laid out like `gates`, and may be the same memory
    d_projected: Floats  # with a projection: [tokens, outputs], the whole gradient of each h
    d_first_h: Floats
    d_first_c: Floats
    d_vectors: Vectors


class Gradients(NamedTuple):
    """The rows of each result are padded to whole vectors. A result at address 0 is not wanted."""

    steps: Steps
    sizes: Sizes
    plan: Products
    x: View
    y: View
    weight_ih: Floats
    first_h: Floats
    workspace: Floats
    d_z: Floats
    d_x: Floats
    d_weight_ih: Floats
    d_weight_hh: Floats


class Ceiling(NamedTuple):
    threads: int
    tasks: int  # threads take them as they come free
    tiles: int  # in a task
    depth: int
    result_stride: int
    operands: Floats  # [depth, panel], which serves as both sides
    results: Floats  # a tile for each thread


KERNELS = {"forward": Forward, "backward": Backward, "gradients": Gradients, "ceiling": Ceiling}


@cache
def words_in(struct: Any) -> int:
    return sum(map(words_in, struct.__annotations__.values())) if hasattr(struct, "_fields") else 1


@cache
def place_of(struct: Any, field: str) -> int:
    return sum(
        words_in(struct.__annotations__[name]) for name in struct._fields[: struct._fields.index(field)]
    )
