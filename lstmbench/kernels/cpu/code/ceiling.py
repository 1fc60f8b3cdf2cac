"""Multiply-adds and nothing else: the register tile, again and again, on operands that stay in L1."""

from lstmbench.kernels.cpu.code.products import Matrix, Strides
from lstmbench.kernels.cpu.code.settings import PANEL, TILE_ROWS, function
from lstmbench.kernels.cpu.code.team import everyone, next_task
from lstmbench.kernels.cpu.code.tile import tile
from lstmbench.kernels.cpu.jobs import Ceiling, Launch


@function
def ceiling(launch: Launch, job: Ceiling) -> None:
    threads = everyone(launch, job.threads)
    if threads.rank >= threads.size:
        return
    a, b = Matrix(job.operands, job.depth), Matrix(job.operands, 0)
    out = Matrix(job.results + threads.rank * job.result_stride, PANEL)
    while next_task(launch) < job.tasks:
        for _ in range(job.tiles):
            tile(TILE_ROWS, False, job.depth, out, out, False, a, b, Strides(1, PANEL), b)
