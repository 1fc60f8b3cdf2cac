"""Fused LSTM layers over plain tensors."""
