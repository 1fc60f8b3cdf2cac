"""One side of the gate, inside a worker that runs that side's own code.

The gate of a later revision calls these functions in this one, so they take and give only plain values.
A change to them, or to `runtime.serve`, that an earlier revision would not understand needs a new PROTOCOL.
"""

import gc
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

from lstmbench.backends.cuda_graph import WARM_UP_CALLS
from lstmbench.errors import UsageError
from lstmbench.experiments import custom
from lstmbench.experiments.load import load_experiment, parse_narrowing
from lstmbench.results.records import Case
from lstmbench.runtime import caches
from lstmbench.speed import contestant, modules, parity
from lstmbench.speed.contestant import peak_bytes, turn

__all__ = ["check", "forget", "peak_bytes", "prepare", "protocol", "start", "turn"]

PROTOCOL = 1

_request: dict[str, Any] = {}
_cases: dict[str, Case] = {}


def protocol() -> int:
    return PROTOCOL


def prepare(request: dict[str, Any]) -> list[str]:
    """The names of this side's cases. `sides.make_side` makes the request."""
    os.chdir(request["folder"])
    only = parse_narrowing(*request["narrowing"])
    experiment = load_experiment(request["experiment"]).resolve(request["device"], **only)
    _request.update(request, seed=experiment.seed)
    contestant.prepare(request["device"], (), experiment.files())
    _cases.update({str(case): case for cases in experiment.groups().values() for case in cases})
    _check_isolation()
    forget()
    return list(_cases)


def start(name: str) -> None:
    workload = contestant.enter(_cases[name], _request["device"], _request["seed"])
    for _ in range(WARM_UP_CALLS):
        workload.run()
    _check_isolation()
    if custom.is_users(backend := _cases[name].backend):
        _check_origin(backend)


def check(name: str) -> str | None:
    """What is wrong with the results, if anything."""
    expected = _reference(Case.of("eager", _cases[name].layer_norm, _cases[name].group))
    return parity.judge(contestant.results(), expected).problem


def forget() -> None:
    contestant.forget()
    gc.freeze()  # what is left is modules, which would make each later collection take longer than a case


@cache
def _reference(case: Case) -> parity.Reference:
    return parity.reference(case, _request["device"], _request["seed"])


def _check_isolation() -> None:
    """An editable install, or a path added by hand, can lead a side to the checkout's code."""
    for name, module in list(sys.modules.items()):
        if getattr(module, "__dict__", {}).get("__file__") in _request["checkout_files"]:
            raise UsageError(
                f"{name} was imported from the checkout, and not from this side's copy; "
                "put the folder that holds the package on PYTHONPATH"
            )
    for variable in set(caches.VARIABLES.values()):
        if not Path(os.environ.get(variable, "")).is_relative_to(_request["caches"]):
            raise UsageError(f"the code changes {variable}, so the two sides would share a cache")


def _check_origin(backend: str) -> None:
    if not modules.origin(backend).is_relative_to(_request["tree"]):
        raise UsageError(
            f"{backend} lies outside what git sees of this repository, so both sides would run the same code"
        )
