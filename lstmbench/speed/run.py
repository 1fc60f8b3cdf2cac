"""Runs an experiment's speed cases into a run's folder."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing

from lstmbench.experiments.settings import Experiment
from lstmbench.results.benchmark_json import benchmark_json
from lstmbench.results.folder import RunFolder
from lstmbench.results.records import Case, SpeedRecord
from lstmbench.runtime import OnProgress
from lstmbench.speed.bench import Bench
from lstmbench.speed.precompile import jobs_for, precompile

Groups = Sequence[Sequence[Case]]
Finished = Generator[list[SpeedRecord], None, None]


def run_speed(
    experiment: Experiment,
    folder: RunFolder,
    progress: OnProgress = lambda *_: None,
    plugins: Sequence[str] = (),
    elsewhere: Callable[[Experiment, Groups], Finished] | None = None,
) -> None:
    """Measures what the folder lacks of a resolved experiment, and saves each group as it ends."""
    done = {record.case for record in folder.speed()}
    # A group with a case missing runs again as a whole, or its cases would not have taken turns.
    groups = [cases for cases in experiment.groups().values() if not done.issuperset(cases)]
    finished = (
        elsewhere(experiment, groups) if elsewhere else _here(experiment, groups, folder, progress, plugins)
    )
    with closing(finished):
        for count, records in enumerate(finished, 1):
            folder.add_speed(records)
            if elsewhere:
                progress(f"finished {records[0].case.group}", count, len(groups))
    saved = folder.speed()
    # Afresh, since a kill may have left the table behind the records, or a group in it twice.
    folder.write_table("speed", [record.row() for record in saved])
    calls = {str(r.case): [s for turn in r.turns for s in turn] for r in saved if not r.machine}
    folder.write("benchmark.json", benchmark_json(calls, folder.info["machine"], folder.info.get("commit")))


def _here(
    experiment: Experiment, groups: Groups, folder: RunFolder, progress: OnProgress, plugins: Sequence[str]
) -> Finished:
    device, threads = (folder.info["machine"][key] for key in ("device", "threads"))
    jobs = jobs_for(case for cases in groups for case in cases) if experiment.precompile else []
    steps = len(groups) + bool(jobs)
    if jobs:
        progress("compiling", 0, steps)
        with closing(precompile(jobs, experiment, device, threads)) as finished:
            for count, _ in enumerate(finished, 1):
                progress(f"compiled {count} of {len(jobs)}", 0, steps)
    with closing(Bench(experiment, device, threads, plugins)) as bench:
        for step, cases in enumerate(groups, bool(jobs)):
            progress(str(cases[0].group), step, steps)
            yield bench.measure(cases)
    progress("done", steps, steps)
