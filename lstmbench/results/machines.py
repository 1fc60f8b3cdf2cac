"""Which machines are alike enough for their times to be compared."""

import re
from collections.abc import Mapping
from typing import Any

_FIELDS = ("device", "gpu", "cpu", "cpu_capability", "threads", "system", "flush_denormal")


def hardware(machine: Mapping[str, Any]) -> dict[str, Any]:
    """What they must share. A clock rate in the CPU's name is not part of it."""
    shared = {key: machine.get(key) for key in _FIELDS}
    return shared | {"cpu": re.sub(r"\s*@.*Hz", "", str(shared["cpu"]))}


def stranger(machine: Mapping[str, Any], usual: Mapping[str, Any]) -> str:
    """A record's `machine`: empty if it is like the run's own, and otherwise its description."""
    found = hardware(machine)
    if found == hardware(usual):
        return ""
    parts = [
        found["gpu"],
        found["cpu"],
        found["cpu_capability"],
        found["system"],
        f"threads: {found['threads']}",
    ]
    return ", ".join(filter(None, parts))
