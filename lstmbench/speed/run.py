"""Runs an experiment's speed cases into a run's folder."""

from collections.abc import Sequence
from contextlib import closing

from lstmbench.experiments.settings import Experiment
from lstmbench.results.benchmark_json import benchmark_json
from lstmbench.results.folder import RunFolder
from lstmbench.runtime import OnProgress
from lstmbench.speed.bench import Bench
from lstmbench.speed.precompile import jobs_for, precompile


def run_speed(
    experiment: Experiment,
    folder: RunFolder,
    progress: OnProgress = lambda *_: None,
    plugins: Sequence[str] = (),
) -> None:
    """Measures what the folder lacks of a resolved experiment, and saves each group as it ends."""
    device, threads = (folder.info["machine"][key] for key in ("device", "threads"))
    done = {record.case for record in folder.speed()}
    # A group with a case missing runs again as a whole, or its cases would not have taken turns.
    groups = {group: cases for group, cases in experiment.groups().items() if not done.issuperset(cases)}
    jobs = jobs_for(case for cases in groups.values() for case in cases) if experiment.precompile else []
    steps = len(groups) + bool(jobs)
    if jobs:
        progress("compiling", 0, steps)
        with closing(precompile(jobs, experiment, device, threads)) as finished:
            for count, _ in enumerate(finished, 1):
                progress(f"compiled {count} of {len(jobs)}", 0, steps)
    with closing(Bench(experiment, device, threads, plugins)) as bench:
        for step, (group, cases) in enumerate(groups.items(), bool(jobs)):
            progress(str(group), step, steps)
            folder.add_speed(bench.measure(cases))
    calls = {str(record.case): [s for turn in record.turns for s in turn] for record in folder.speed()}
    folder.write("benchmark.json", benchmark_json(calls, folder.info["machine"], folder.info.get("commit")))
    progress("done", steps, steps)
