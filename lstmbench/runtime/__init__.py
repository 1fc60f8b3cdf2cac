"""What speed cases and training tasks both stand on.

The parent uses `machine`, `worker` and `caches`, which import no torch, so it holds no CUDA context.
Workers use `device` and `memory`.
"""
