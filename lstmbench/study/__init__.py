"""Plans the fits of a study, and runs them in worker processes. It imports no torch."""
