"""Spreads a run over a Slurm cluster. Each job does on its node what a run does on one machine."""
