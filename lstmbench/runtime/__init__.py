"""What speed cases and training tasks both stand on.

The parent uses `machine`, `worker` and `caches`, which import no torch, so it holds no CUDA context.
Workers use `device` and `memory`.
"""

from collections.abc import Callable

# Told what is under way, how many of this stage's steps are done, and how many it has.
OnProgress = Callable[[str, int, int], None]
