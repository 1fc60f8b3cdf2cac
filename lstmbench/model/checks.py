"""Refuses bad arguments before any kernel sees them."""

from torch import Tensor

from lstmbench.backends.interface import autocast_dtype


def check_sizes(**sizes: int) -> None:
    for name, size in sizes.items():
        if not isinstance(size, int) or isinstance(size, bool):
            raise TypeError(f"{name} must be an int, got {type(size).__name__}")
        if size < 1:
            raise ValueError(f"{name} must be at least 1, got {size}")


def check_tensor(name: str, tensor: Tensor, shape: tuple[int, ...], weight: Tensor) -> None:
    if tensor.shape != shape:
        raise RuntimeError(f"expected {name} of shape {shape}, got {tuple(tensor.shape)}")
    if tensor.device != weight.device:
        raise RuntimeError(f"expected {name} on {weight.device}, as the weights are, got {tensor.device}")
    if tensor.dtype != weight.dtype and not (
        tensor.is_floating_point() and autocast_dtype(weight.device.type, weight.dtype)
    ):
        raise ValueError(f"expected {name} of dtype {weight.dtype}, as the weights are, got {tensor.dtype}")
