import os
import subprocess
import sys
import time

import psutil
import pytest

from lstmbench.errors import UsageError
from lstmbench.runtime.worker import Worker, WorkerError


def test_a_worker_keeps_its_process_and_reports_progress():
    with Worker(1) as worker:
        assert worker.call("os:getpid", timeout=60) == worker.process.pid != os.getpid()
        seen = []
        worker.call("difflib:ndiff", ["a"], ["b"], timeout=60, on_message=seen.append)
        assert seen == ["- a", "+ b"]
        with pytest.raises(UsageError, match="unknown experiment"):
            worker.call("lstmbench.experiments.load:load_experiment", "nothing", timeout=60)
        assert not worker.closed
    assert not psutil.pid_exists(worker.process.pid)


@pytest.mark.parametrize(
    ("call", "timeout", "status", "reason"),
    [
        (("time:sleep", 60), 0.2, "timeout", "no answer within 0.2 s"),
        (("os:_exit", 7), 60, "error", "the worker died (exit code 7)"),
        (("builtins:bytearray", 2**60), 60, "oom", "MemoryError:"),
        (
            ("os:stat", "/home/ada/x.py"),
            60,
            "error",
            "FileNotFoundError: [Errno 2] No such file or directory: 'x.py'",
        ),
    ],
)
def test_a_failure_gets_a_status_and_ends_the_process(call, timeout, status, reason):
    with Worker(1) as worker:
        with pytest.raises(WorkerError) as caught:
            worker.call(*call, timeout=timeout)
        assert (caught.value.status, caught.value.reason) == (status, reason)
        assert not psutil.pid_exists(worker.process.pid)


def test_a_worker_gets_its_threads_and_no_interpreter(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setenv("OMP_NUM_THREADS", "64")
    with Worker(1) as worker:
        assert worker.call("os:getenv", "TRITON_INTERPRET", timeout=60) is None
        assert worker.call("torch:get_num_threads", timeout=60) == 1


def test_a_busy_worker_does_not_outlive_a_killed_parent():
    script = (
        "import os; from lstmbench.runtime.worker import Worker; worker = Worker(1);"
        "print(worker.call('os:getpid', timeout=60), flush=True); worker.send('time:sleep', 600);"
        "os.kill(os.getpid(), 9)"
    )
    pid = int(subprocess.run([sys.executable, "-c", script], capture_output=True).stdout)

    def alive():
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while alive() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not alive()


def test_a_full_disk_stops_the_run_and_is_not_blamed_on_the_backend():
    fill = "import torch\nwith open('/dev/full', 'wb') as file: torch.save(torch.ones(10**5), file)"
    with Worker(1) as worker, pytest.raises(UsageError, match="No space left"):
        worker.call("builtins:exec", fill, timeout=60)
