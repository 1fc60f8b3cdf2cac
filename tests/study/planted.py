"""The worker's side of a study, with the faulty backends added. Workers import this; tests never do."""

import tests.speed.planted  # noqa: F401
from lstmbench.tasks.session import prepare, start, take_turn

__all__ = ["prepare", "start", "take_turn"]
