"""Which thread does what, and how threads wait for each other."""

from typing import NamedTuple

from lstmbench.kernels.cpu.code.machine import call_address, increment, pause, read_counter
from lstmbench.kernels.cpu.code.products import Matrix, parts
from lstmbench.kernels.cpu.code.rows import fill_with_zeros, read_floats, rows_in, write_floats
from lstmbench.kernels.cpu.code.settings import PANEL, function
from lstmbench.kernels.cpu.code.vector import address_of
from lstmbench.kernels.cpu.jobs import COUNTER_WORDS, Floats, Launch, Recurrence, Steps

_SPINS = 200  # after these, the thread we wait for probably needs our core
_COUNTER_BYTES = 8 * COUNTER_WORDS


class Group(NamedTuple):
    """Threads that share some work, as one of them sees it."""

    rank: int
    size: int
    counter: int
    yield_core: int


class Rows(NamedTuple):
    """A team's batch rows: first, first + every, and so on."""

    first: int
    every: int
    held: int


@function
def everyone(launch: Launch, wanted: int) -> Group:
    """A thread whose rank is not below the size has no work. OpenMP may grant fewer than were asked for."""
    rank, granted = 0, 1
    if launch.thread_number:
        rank, granted = call_address(launch.thread_number), call_address(launch.thread_count)
    return Group(rank, min(wanted, granted), launch.counters, launch.yield_core)


@function
def next_task(launch: Launch) -> int:
    return increment(launch.counters + _COUNTER_BYTES)


@function
def my_teams(threads: Group, plan: Recurrence) -> tuple[Group, int, int]:
    """This thread's team, and the range of the plan's teams that it stands for.

    That is one, unless threads are lacking: each then works alone, for several.
    """
    members = plan.members if threads.size == plan.teams * plan.members else 1
    number = threads.rank // members
    first, last = share(Group(number, threads.size // members, 0, 0), plan.teams)
    counter = threads.counter + (2 + first) * _COUNTER_BYTES
    return Group(threads.rank % members, members, counter, threads.yield_core), first, last


@function
def share(group: Group, count: int) -> tuple[int, int]:
    if group.size == 1:
        return 0, count
    return parts(count * group.rank, group.size), parts(count * (group.rank + 1), group.size)


@function
def wait(group: Group) -> None:
    """A barrier."""
    if group.size > 1:
        goal = (increment(group.counter) // group.size + 1) * group.size
        spins = 0
        while read_counter(group.counter) < goal:
            spins += 1
            if spins < _SPINS:
                pause(spins)
            else:
                call_address(group.yield_core)


@function
def rows_of(steps: Steps, team: int, teams: int) -> Rows:
    if steps.starts:  # sorted by length, so they are dealt out in turn
        return Rows(team, teams, parts(steps.batch - team, teams))
    first, last = share(Group(team, teams, 0, 0), steps.batch)
    return Rows(first, 1, last - first)


@function
def live_rows(steps: Steps, rows: Rows, t: int) -> int:
    """How many of a team's sequences reach step t."""
    return parts(rows_in(steps, t) - rows.first, rows.every) if steps.starts else rows.held


@function
def load_state(team: Group, rows: Rows, hidden: int, state: Matrix, tensor: Floats) -> None:
    first, last = share(team, rows.held)
    for r in range(first, last):
        place = state.data + r * state.stride
        if address_of(tensor):
            read_floats(tensor + (rows.first + r * rows.every) * hidden, hidden, place, PANEL)
        else:
            fill_with_zeros(place, hidden)


@function
def store_state(team: Group, rows: Rows, hidden: int, state: Matrix, tensor: Floats) -> None:
    first, last = share(team, rows.held)
    for r in range(first, last):
        write_floats(tensor + (rows.first + r * rows.every) * hidden, hidden, state.data + r * state.stride)
