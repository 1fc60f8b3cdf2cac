"""The table of backends. Importing it loads neither torch nor any backend."""

import sys
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from lstmbench.errors import unknown

if TYPE_CHECKING:
    from lstmbench.backends.interface import Backend, Call

# name: (module, attribute)
BACKENDS = {
    "eager": ("eager", "BACKEND"),
    "script": ("script", "BACKEND"),
    "script-graph": ("script", "GRAPHED"),
    "compile": ("compile", "BACKEND"),
    "compile-graph": ("compile", "GRAPHED"),
    "native": ("native", "BACKEND"),
    "cudnn": ("native", "CUDNN"),
    "numba": ("numba", "BACKEND"),
    "triton": ("triton", "BACKEND"),
}

# `auto` takes the first of these that accepts the call; `eager` accepts every call.
PREFERENCE = {
    "cpu": ("numba", "native", "eager"),
    "cuda": ("native", "eager"),
    "other": ("native", "eager"),
}


class UnsupportedError(RuntimeError):
    """A backend that was asked for by name cannot run this call."""


def check_name(name: str) -> None:
    names = ["auto", *BACKENDS]
    if name not in names:
        raise unknown("backend", name, names)


@cache
def _module_of(name: str) -> str:
    return import_module(f"{__name__}.{BACKENDS[name][0]}").__name__


def _imported(name: str) -> str:
    return _module_of(name)


# What `torch.compiler.assume_constant_result` does: Dynamo then runs the function, which it cannot trace.
_imported._dynamo_marked_constant = True  # type: ignore[attr-defined]


def load(name: str) -> "Backend":
    return getattr(sys.modules[_imported(name)], BACKENDS[name][1])


def resolve(name: str, call: "Call") -> tuple[str, "Backend"]:
    """The backend that runs `call`, and its name. Only `auto` ever resolves to another name."""
    for each in (name,) if name != "auto" else PREFERENCE.get(call.device, PREFERENCE["other"]):
        backend = load(each)
        if (reason := backend.refusal(call)) is None:
            return each, backend
    raise UnsupportedError(f"backend {name!r} {reason}")
