"""Lays out the base and the head, each with its own code and its own compile caches."""

import os
import sys
from pathlib import Path

from lstmbench.errors import NotComparableError, UsageError
from lstmbench.experiments import custom
from lstmbench.experiments.load import SHIPPED
from lstmbench.gate.duel import Side
from lstmbench.gate.trees import Checkout
from lstmbench.runtime import caches

SUITE = Path("lstmbench", "gate", "side.py")
Narrowing = tuple[list[str], list[str], list[str], list[str]]  # --backend, --shape, --mode and --dtype


def check_trees(base: Path, head: Path, checkout: Checkout, backends: list[str], revision: str) -> None:
    """Refuses, before anything is timed, where there is nothing to compare."""
    users, is_suite = [name for name in backends if custom.is_users(name)], (head / SUITE).exists()
    if is_suite and not (base / SUITE).exists():
        raise NotComparableError(f"{revision} does not have the gate; choose a later commit as --base")
    if not (is_suite or users):
        raise UsageError("this repository is not lstmbench's, so name your own code: --backend FILE.py:Class")
    if (needed := backends if is_suite else users) and all(_lacks(base, checkout, name) for name in needed):
        raise NotComparableError(f"{revision} does not have {needed[0]}; commit it, and use that as --base")
    if ignored := [name for name in users if _lacks(head, checkout, name)]:
        raise UsageError(f"git ignores {ignored[0]}, or it is in a submodule, so the gate cannot copy it")


def make_side(
    name: str, tree: Path, checkout: Checkout, experiment: str, narrowing: Narrowing, device: str
) -> Side:
    folder = checkout.within(tree, Path.cwd())
    folder.mkdir(parents=True, exist_ok=True)
    if experiment not in SHIPPED:  # the base's own, so that a case which was taken out is missed
        own = checkout.within(tree, Path(experiment))
        experiment = str(own if own.exists() else Path(experiment).resolve())
    backends = [_moved(each, tree, checkout) for each in narrowing[0] if not _lacks(tree, checkout, each)]
    paths = [tree, tree / "src", *(checkout.within(tree, Path(entry)) for entry in sys.path)]
    cache_root = caches.root() / "gate" / name
    environment = caches.environment(cache_root) | {
        # An entry that a copy lacks, such as an environment inside the checkout, stays where it is.
        "PYTHONPATH": os.pathsep.join(
            map(os.path.abspath, [*(str(p) for p in paths if p.exists()), *sys.path])
        ),
        "PYTHONDONTWRITEBYTECODE": "1",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",  # its pool of processes would start during the timing
    }
    request = {"tree": str(tree), "folder": str(folder), "caches": str(cache_root)}
    request |= {"experiment": experiment, "device": device}
    files = {str(file) for file in checkout.files if file.suffix == ".py"}
    return Side(environment, request | {"narrowing": (backends, *narrowing[1:]), "checkout_files": files})


def _lacks(tree: Path, checkout: Checkout, backend: str) -> bool:
    file = custom.file_of(backend)
    return file is not None and not checkout.within(tree, file).exists()


def _moved(backend: str, tree: Path, checkout: Checkout) -> str:
    file = custom.file_of(backend)
    return f"{checkout.within(tree, file)}:{backend.rpartition(':')[2]}" if file else backend
