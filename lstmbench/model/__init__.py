"""The modules that own parameters."""

from lstmbench.model.cell import LSTMCell
from lstmbench.model.lstm import LSTM
from lstmbench.model.swap import swap_lstms

__all__ = ["LSTM", "LSTMCell", "swap_lstms"]
