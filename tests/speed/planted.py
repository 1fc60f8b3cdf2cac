"""Backends with known faults and known costs. Workers import this as a plugin; tests never do."""

import os
import signal
import sys
import time
from itertools import count

import psutil
import torch

from lstmbench import backends
from lstmbench.backends import cuda_graph, reference
from lstmbench.backends.eager import BACKEND as EAGER
from lstmbench.backends.interface import Backend

calls = count(1)


def slow_start(call):
    if next(calls) <= 3:
        time.sleep(0.5)
    return EAGER.run(call)


def drifts(call):
    y, h, c = EAGER.run(call)
    return y * (1.01 if next(calls) > 6 else 1), h, c


def crashes(call):
    if next(calls) > 6:
        os.kill(os.getpid(), signal.SIGSEGV)
    return EAGER.run(call)


def hangs(call):
    time.sleep(3600)


def too_large(call):
    torch.empty(2**50, device=call.x.device)


def crowded(call):
    """Fits only beside the worker that computes the reference."""
    siblings = [
        each for each in psutil.Process().parent().children() if "lstmbench.runtime.serve" in each.cmdline()
    ]
    return too_large(call) if len(siblings) > 2 else EAGER.run(call)


def large_once(call):
    """Runs out of memory on one shape and not on the next."""
    return too_large(call) if len(call.x) == 3 else EAGER.run(call)


def _layer(x, *rest):
    return reference.layer(reference.unroll, x, *rest)


def _hungry_layer(x, *rest):
    scratch = torch.zeros(64 * 2**20, dtype=torch.uint8, device=x.device)
    y, h, c = _layer(x, *rest)
    return y + scratch[0], h, c


PLANTED = {
    run.__name__: Backend(run) for run in (slow_start, drifts, crashes, hangs, too_large, crowded, large_once)
}
PLANTED |= {"lean_graph": cuda_graph.graphed(_layer), "hungry_graph": cuda_graph.graphed(_hungry_layer)}
sys.modules["lstmbench.backends.planted"] = type("lstmbench.backends.planted", (), PLANTED)
backends.BACKENDS.update({name: ("planted", name) for name in PLANTED})
