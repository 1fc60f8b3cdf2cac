"""Fused CPU kernels. `code/` is what Numba compiles; the modules here build, load and launch it."""
