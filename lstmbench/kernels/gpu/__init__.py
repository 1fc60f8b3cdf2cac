"""The fused LSTM layer for NVIDIA GPUs, in Triton."""
