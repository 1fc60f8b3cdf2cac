"""What `lstmbench profile` finds. Every figure is for one call."""

from typing import NamedTuple


class Operator(NamedTuple):
    name: str
    calls: float
    seconds: float  # in itself, without the operators that it calls


class Profile(NamedTuple):
    kernel: str
    unprofiled_s: float
    profiled_s: float
    host: list[Operator]
    gpu: list[Operator]
