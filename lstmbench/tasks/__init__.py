"""Training under Lightning. `settings`, `text` and `study` load no torch: fits run in child processes."""
