"""Interchangeable LSTM implementations, with and without LayerNorm, and a suite that compares them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lstmbench.model import LSTM, LSTMCell, swap_lstms

__all__ = ["LSTM", "LSTMCell", "swap_lstms"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line and the report never load torch.
    if name in __all__:
        return getattr(import_module("lstmbench.model"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
