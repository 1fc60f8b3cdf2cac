"""What the tasks train on, as NumPy arrays. It loads no torch, so bad input is refused before any work."""
