"""Throughput, memory and parity of the backends.

The parent's side imports no torch: `run`, `bench`, `schedule` and `precompile`.
The workers' side is `contestant`, `workload`, `parity` and `timer`.
"""
