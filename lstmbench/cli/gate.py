"""`lstmbench gate`."""

from pathlib import Path
from typing import Annotated

import typer

from lstmbench.cli import options
from lstmbench.errors import UsageError


def gate(
    base: Annotated[str, typer.Option(metavar="REF", help="The git revision to compare against.")],
    experiment: Annotated[str, typer.Option(help="The cases: a shipped name, or a TOML file.")] = "gate",
    backend: options.Backends = None,
    shape: options.Shapes = None,
    mode: options.Modes = None,
    dtype: options.Dtypes = None,
    threshold: options.Threshold = 10,
    out: Annotated[
        Path | None, typer.Option(help="A new folder for the table, JUnit XML and the raw times.")
    ] = None,
    device: options.Device = "auto",
    threads: Annotated[int | None, typer.Option(min=1, max=1024, help="Default: half of the cores.")] = None,
) -> None:
    """Time the working tree against a git revision, and fail if it has become worse."""
    import json
    from dataclasses import asdict

    from lstmbench.cli.terminal import progress, say, show_table
    from lstmbench.gate.run import run_gate
    from lstmbench.report import comparison
    from lstmbench.results.benchmark_json import benchmark_json
    from lstmbench.results.comparison import exit_code
    from lstmbench.runtime.machine import summary

    if out:
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()):
            raise UsageError(f"{out} is not empty; choose another --out")
    narrowing = (backend or [], shape or [], mode or [], dtype or [])
    try:
        with progress("gate") as on_progress:
            found = run_gate(base, experiment, narrowing, threshold / 100, device, threads, on_progress)
    except KeyboardInterrupt:
        say("Interrupted. The checkout is as it was.")
        raise typer.Exit(130) from None
    title = f"The working tree against {found.commit[:10]}"
    show_table(comparison.table(found.rows))
    print(f"{title}. {summary(found.machine)}", *comparison.sentences(found.rows), sep="\n")
    if out:
        about = {"base": found.commit, "machine": found.machine, "exit_code": exit_code(found.rows)}
        (out / "gate.json").write_text(json.dumps(about | {"cases": list(map(asdict, found.rows))}, indent=1))
        (out / "gate.md").write_text(comparison.markdown(title, found.rows), encoding="utf-8")
        (out / "junit.xml").write_bytes(comparison.junit(found.rows))
        for side, (name, commit) in enumerate([("base", found.commit), ("head", None)]):
            calls = {
                case: [s for p in pairs for s in p[side].calls] for case, pairs in found.evidence.items()
            }
            (out / f"{name}.json").write_text(benchmark_json(calls, found.machine, commit))
    raise typer.Exit(exit_code(found.rows))
