"""Gets the kernels' machine code, from the cache or from the compiler, and loads it.

Numba runs in a process of its own and returns one object file. So a warm start never imports Numba,
and the user's Numba settings and ours cannot disturb each other.
"""

import ctypes
import hashlib
import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite
from llvmlite import binding

from lstmbench.kernels.cpu.jobs import KERNELS
from lstmbench.kernels.cpu.target import Target
from lstmbench.kernels.weights import EPSILON

_SOURCES = Path(__file__).parent
_DIGEST_BYTES = hashlib.sha256().digest_size


class Library:
    """The kernels as C functions of one pointer. They live as long as this object does."""

    def __init__(self, target: Target) -> None:
        self.geometry, self.multiplies_pairs = target.geometry, target.multiplies_pairs
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target.machine())
        self._engine.add_object_file(binding.ObjectFileRef.from_data(object_code(target)))
        self._engine.finalize_object()
        prototype = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
        self.kernels = {
            name: prototype(self._engine.get_function_address(f"lstm_{name}")) for name in KERNELS
        }


@cache
def host_library() -> Library:
    return Library(Target.host())


def object_code(target: Target) -> bytes:
    path = cache_path(target)
    with suppress(OSError):
        stored = path.read_bytes()
        digest, code = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        if digest == hashlib.sha256(code).digest():  # LLVM would crash on a damaged file
            return code
    code = _compile(target)
    with suppress(OSError):  # with nowhere to write, each process compiles for itself
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(hashlib.sha256(code).digest() + code)
            draft.replace(path)  # atomic, for the sake of other processes that compile or read it now
    return code


def cache_path(target: Target) -> Path:
    key = hashlib.sha256(repr((target, EPSILON, llvmlite.__version__)).encode())
    for source in sorted(_SOURCES.rglob("*.py")):
        key.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(root), "lstmbench", f"cpu-{key.hexdigest()[:32]}.bin")


def _compile(target: Target) -> bytes:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {
        "LSTMBENCH_CPU_BUILD": json.dumps({"target": target, "epsilon": EPSILON}),
        "NUMBA_OPT": "0",  # `build` optimises once, at the end; Numba would at each level of calls
        "PYTHONPATH": os.pathsep.join([str(_SOURCES.parents[2]), *map(str, sys.path)]),
    }
    if target.triple == binding.get_process_triple():
        # Numba makes machine code of its own on the way, which never runs but must allow our instructions.
        environment |= {"NUMBA_CPU_NAME": target.cpu, "NUMBA_CPU_FEATURES": target.features}
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "kernels.o")
        command = [sys.executable, "-P", "-m", "lstmbench.kernels.cpu.code.build", str(output)]
        done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            details = done.stderr.decode(errors="replace")
            raise RuntimeError(f"backend 'numba' could not compile its kernels; choose another\n{details}")
        return output.read_bytes()
