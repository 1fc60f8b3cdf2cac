import psutil
import pytest

from lstmbench.runtime import worker as workers
from lstmbench.runtime.headroom import Headroom, headroom
from lstmbench.runtime.worker import Worker, WorkerError

MIB = 2**20


@pytest.mark.parametrize(
    "files",
    [
        {"memory.max": "5000\n", "memory.stat": "anon 1000\nfile 3000\n"},
        {"memory/memory.limit_in_bytes": "5000\n", "memory/memory.stat": "cache 3000\ntotal_rss 1000\n"},
    ],
)
def test_a_containers_limit_counts_and_its_file_cache_does_not(tmp_path, files):
    (tmp_path / "memory").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert headroom(tmp_path) == (5000, 4000)


def test_without_a_limit_the_host_counts(tmp_path):
    (tmp_path / "memory.max").write_text("max\n")
    assert headroom(tmp_path).total == psutil.virtual_memory().total


def test_the_largest_worker_is_stopped_before_memory_runs_out(monkeypatch):
    with Worker(1) as small, Worker(1) as large:
        small.call("os:getpid", timeout=60)
        large.call("builtins:exec", f"import os; os.held = b'x' * {200 * MIB}", timeout=60)
        monkeypatch.setattr(workers, "headroom", lambda: Headroom(2**30, 150 * MIB))
        small.call("time:sleep", 0.5, timeout=60)
        assert not psutil.pid_exists(large.process.pid)
        with pytest.raises(WorkerError, match="oom: stopped"):
            large.call("os:getpid", timeout=60)
