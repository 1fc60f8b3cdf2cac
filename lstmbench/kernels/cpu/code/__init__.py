"""The kernels, in Numba. Only the process that `library` starts to compile them imports this package."""
