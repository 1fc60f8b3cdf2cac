"""`lstmbench pick`."""

from typing import Annotated, Any

import typer

from lstmbench.cli import options


def pick(
    shape: options.ShapeText,
    mode: options.ModeText = "train",
    layer_norm: options.LayerNorm = False,
    dtype: options.DtypeText = "float32",
    memory: Annotated[str | None, typer.Option(help="The most that a call may need, such as 200MiB.")] = None,
    backend: options.Backends = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    device: options.Device = "auto",
    threads: options.Threads = None,
) -> None:
    """Rank the backends on one shape, and print the line of Python to paste."""
    import json
    from contextlib import closing

    from lstmbench.cli.terminal import say, show_table
    from lstmbench.experiments.load import parse_narrowing
    from lstmbench.experiments.settings import Experiment, Sweep, Timing
    from lstmbench.report.choice import Choice
    from lstmbench.results.records import FAILURES
    from lstmbench.runtime.machine import describe, summary
    from lstmbench.speed.bench import Bench

    budget = None if memory is None else options.parse_bytes(memory)
    only = parse_narrowing(backend or [], [shape], [mode], [dtype])
    lists: Any = {key: tuple(values) for key, values in only.items()}
    sweep = Sweep(layer_norm=(layer_norm,), **lists)
    machine = describe(device, threads)["machine"]
    experiment = Experiment(name="pick", sweep=(sweep,), timing=Timing(seconds=0.4, turns=12))
    experiment = experiment.resolve(machine["device"])
    ((group, cases),) = experiment.groups().items()
    say(f"{summary(machine)}. Measuring {group}")
    with closing(Bench(experiment, machine["device"], machine["threads"], compile_together=True)) as bench:
        choice = Choice(bench.measure(cases), budget, machine["device"])
    if as_json:
        print(json.dumps(choice.to_json() | {"machine": machine}, indent=2))
    else:
        show_table(choice.table())
        print(*choice.sentences(), sep="\n")
    raise typer.Exit(
        1 if any(record.status in FAILURES for record in choice.records) else 0 if choice.standing else 3
    )
