"""The modules that own parameters."""

from lstmbench.model.cell import LSTMCell
from lstmbench.model.lstm import LSTM

__all__ = ["LSTM", "LSTMCell"]
