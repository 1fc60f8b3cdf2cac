"""Functions for jobs to call."""

import os
import signal


def die_at_first(counter, deaths):
    with counter.open("a") as file:
        file.write("x")
    if len(counter.read_text()) <= deaths:
        os.kill(os.getpid(), signal.SIGKILL)
    return counter.name
