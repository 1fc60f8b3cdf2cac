"""`lstmbench profile`."""

from pathlib import Path
from typing import Annotated

import typer

from lstmbench.cli import options
from lstmbench.errors import UsageError

# The profiler keeps every event, and a loop makes over a hundred for each step.
MAX_STEPS = 2048
TIMEOUT_S = 900


def profile(
    shape: options.ShapeText,
    backend: Annotated[str, typer.Option(help="A backend, or FILE.py:Class.")],
    mode: options.ModeText = "train",
    layer_norm: options.LayerNorm = False,
    dtype: options.DtypeText = "float32",
    trace: Annotated[
        Path | None, typer.Option(help="A new file for the trace. Default: under runs/.")
    ] = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Show where a backend spends its time, and write a trace for Perfetto."""
    from itertools import count

    from lstmbench.cli.terminal import say, show_table
    from lstmbench.experiments import custom
    from lstmbench.experiments.load import parse_narrowing
    from lstmbench.peers import PEERS
    from lstmbench.report import operators
    from lstmbench.results.records import Case, Group
    from lstmbench.runtime.machine import describe, summary
    from lstmbench.runtime.worker import Worker, WorkerError
    from lstmbench.speed.bench import STEPS

    only = parse_narrowing([backend], [shape], [mode], [dtype])
    case = Case.of(
        custom.label(backend), layer_norm, Group(only["shapes"][0], only["modes"][0], only["dtypes"][0])
    )
    if backend in PEERS:
        raise UsageError(f"torch.profiler cannot see inside {backend}")
    if case.steps_a_call > MAX_STEPS:
        raise UsageError(
            f"profile takes at most {MAX_STEPS} steps, over all layers and directions; use a smaller T"
        )
    trace = trace or next(path for n in count(1) if not (path := Path("runs", f"trace-{n}.json")).exists())
    if trace.exists():
        raise UsageError(f"{trace} exists; choose another --trace")
    trace.parent.mkdir(parents=True, exist_ok=True)
    machine = describe(device, threads)["machine"]
    say(f"{summary(machine)}. Profiling {case}")
    try:
        with Worker(case.threads or machine["threads"]) as worker:
            worker.call(STEPS + "prepare", machine["device"], (), custom.files([backend]), timeout=TIMEOUT_S)
            found = worker.call(
                "lstmbench.speed.profile:profile", case, machine["device"], trace, timeout=TIMEOUT_S
            )
    except WorkerError as error:
        if error.status == "unsupported":
            raise UsageError(error.reason) from None
        say(str(error))
        raise typer.Exit(1) from None
    for table in operators.tables(case, found):
        show_table(table)
    print(operators.summary(case, found), f"Trace: {trace}. Open it at https://ui.perfetto.dev", sep="\n")
