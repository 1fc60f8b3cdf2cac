"""How much of the host's memory there is, within a container's limit."""

from pathlib import Path
from typing import NamedTuple

import psutil

# The limit, the statistics, and the one of them that cannot be reclaimed: cgroup v2, then v1.
_CGROUP_FILES = (
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
)


class Headroom(NamedTuple):
    total: int
    free: int

    @property
    def scarce(self) -> bool:
        return self.free < max(2**28, self.total // 20)


def headroom(cgroup: Path = Path("/sys/fs/cgroup")) -> Headroom:
    host = psutil.virtual_memory()
    total, free = host.total, host.available
    for limit_file, statistics_file, held in _CGROUP_FILES:
        if (cgroup / limit_file).exists() and (limit := (cgroup / limit_file).read_text().strip()).isdigit():
            statistics = dict(map(str.split, (cgroup / statistics_file).read_text().splitlines()))
            total, free = min(total, int(limit)), min(free, int(limit) - int(statistics.get(held, 0)))
    return Headroom(total, free)
