"""Experiments: their settings, the loader, and the shipped TOML files. Nothing here imports torch."""
