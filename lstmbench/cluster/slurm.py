"""Calls functions as Slurm jobs, and notices a lost one even where the cluster keeps no accounts."""

import logging
import re
import shutil
import subprocess
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lstmbench.errors import LostJobsError, UsageError
from lstmbench.results.text import redact

ATTEMPTS = 2
MAX_QUEUED = 64
POLL_S, SQUEUE_S = 0.5, 15.0
# A node to itself, or the job's seconds would be those of shared cores.
DEFAULTS = {"exclusive": True, "time": "120"}


@dataclass
class _Attempt:
    index: int
    number: int
    job: Any
    # Looks at the queue that did not find it. A result can take a while to cross a shared file system.
    absences: int = 0


class Slurm:
    """`sbatch` holds its options as KEY=VALUE or KEY. The nodes must see `scratch`."""

    def __init__(self, sbatch: Sequence[str], scratch: Path) -> None:
        try:
            import submitit
        except ImportError:
            raise UsageError('--slurm needs submitit; pip install ".[cluster]"') from None
        if not shutil.which("sbatch"):
            raise UsageError("--slurm needs Slurm, and sbatch is not on the path")
        logging.getLogger("submitit").setLevel(logging.ERROR)  # it warns whenever sacct fails
        options = DEFAULTS | dict(map(_option, sbatch))
        if "oversubscribe" in options:
            del options["exclusive"]
        self._executor = submitit.SlurmExecutor(scratch / "jobs")
        self._executor.update_parameters(job_name="lstmbench", additional_parameters=options)

    def map(
        self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]
    ) -> Generator[tuple[int, Any], None, None]:
        """Each call's index and result as it comes. Jobs that are lost twice raise once the rest are done."""
        waiting, lost = deque((index, 1) for index in range(len(calls))), []
        queued: list[_Attempt] = []
        looked = time.monotonic()
        try:
            while waiting or queued:
                while waiting and len(queued) < MAX_QUEUED:
                    index, number = waiting.popleft()
                    queued.append(_Attempt(index, number, self._submit(function, calls[index])))
                time.sleep(POLL_S)
                if time.monotonic() - looked > SQUEUE_S:
                    _count_absences(queued)
                    looked = time.monotonic()
                for attempt in [a for a in queued if a.job.paths.result_pickle.exists() or a.absences > 2]:
                    result, failure = _outcome(attempt.job)
                    queued.remove(attempt)
                    if not failure:
                        yield attempt.index, result
                    elif attempt.number < ATTEMPTS:
                        waiting.append((attempt.index, attempt.number + 1))
                    else:
                        lost.append(f"job {attempt.job.job_id} {failure}")
        finally:
            if queued:
                subprocess.run(["scancel", *(each.job.job_id for each in queued)], capture_output=True)
        if lost:
            raise LostJobsError(
                f"{len(lost)} of {len(calls)} jobs were lost {ATTEMPTS} times ({redact(lost[0])}). "
                "The others' results are saved, and the same command runs these again."
            )

    def _submit(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        from submitit.core.utils import FailedJobError

        try:
            return self._executor.submit(_guarded, function, arguments)
        except FailedJobError as error:
            raise UsageError(f"sbatch refused the job: {error}") from None


def _option(text: str) -> tuple[str, str | bool]:
    if not (found := re.fullmatch(r"-*([a-z][a-z_-]*)(?:=(.+))?", text)):
        raise UsageError(f"--sbatch takes an option of sbatch, such as partition=gpu, got {text!r}")
    return found[1].replace("-", "_"), found[2] or True


def _guarded(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Bad usage is an answer: a second attempt would only repeat it."""
    try:
        return function(*arguments)
    except UsageError as error:
        return error


def _outcome(job: Any) -> tuple[Any, str]:
    if not job.paths.result_pickle.exists():
        last_words = (job.stderr() or "").strip().rpartition("\n")[2]
        return None, f"left the queue without a result{last_words and ': '}{last_words}"
    try:
        result = job.result()
    except RuntimeError as error:
        return None, f"failed: {str(error).partition('-' * 22 + chr(10) + 'You can check')[0].strip()[-200:]}"
    if isinstance(result, UsageError):
        raise result
    return result, ""


def _count_absences(attempts: Sequence[_Attempt]) -> None:
    """A controller that does not answer has lost no job."""
    listing = subprocess.run(["squeue", "--me", "--all", "-h", "-o", "%i"], capture_output=True, text=True)
    if listing.returncode == 0:
        for attempt in attempts:
            attempt.absences = 0 if attempt.job.job_id in listing.stdout.split() else attempt.absences + 1
