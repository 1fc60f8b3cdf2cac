"""What a run stores, and the statistics over it. Nothing here imports torch or pandas."""
