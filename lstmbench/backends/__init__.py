"""The table of backends. Importing it loads neither torch nor any backend."""

from difflib import get_close_matches
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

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
PREFERENCE = {"cpu": ("numba", "native"), "cuda": ("native",)}


class UnsupportedError(RuntimeError):
    """A backend that was asked for by name cannot run this call."""


def check_name(name: str) -> None:
    names = ["auto", *BACKENDS]
    if name not in names:
        nearest = get_close_matches(str(name).lower(), names, n=1)
        hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}"
        raise ValueError(f"unknown backend {name!r}; {hint}")


@cache
def load(name: str) -> "Backend":
    module, attribute = BACKENDS[name]
    return getattr(import_module(f"{__name__}.{module}"), attribute)


def resolve(name: str, call: "Call") -> str:
    """The name of the backend that runs `call`. Only `auto` ever resolves to another name."""
    if name == "auto":
        preferred = PREFERENCE.get(call.x.device.type, ("native",))
        return next((each for each in preferred if load(each).refusal(call) is None), "eager")
    if reason := load(name).refusal(call):
        raise UnsupportedError(f"backend {name!r} {reason}")
    return name
