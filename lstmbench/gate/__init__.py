"""The speed gate: a git revision against the working tree. Only `side`, which workers run, imports torch."""
