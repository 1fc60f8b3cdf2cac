"""Instructions that Numba does not offer: atomics, calls by address, and the floating-point mode."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import types

from lstmbench.kernels.cpu.code.settings import TARGET
from lstmbench.kernels.cpu.code.vector import INT32, INT64, call, primitive

_X86, _ARM = TARGET.triple.startswith("x86_64"), TARGET.triple.startswith(("aarch64", "arm64"))
_VOID = ir.VoidType()


@primitive(types.int64)
def word_at(builder: Any, address: Any) -> Any:
    return builder.load(builder.inttoptr(address, INT64.as_pointer()))


@primitive(types.int64)
def read_counter(builder: Any, address: Any) -> Any:
    return builder.load_atomic(builder.inttoptr(address, INT64.as_pointer()), "acquire", 8)


@primitive(types.int64)
def increment(builder: Any, address: Any) -> Any:
    """Adds one to a counter, and returns what it held before."""
    return builder.atomic_rmw("add", builder.inttoptr(address, INT64.as_pointer()), INT64(1), "acq_rel")


@primitive(types.int64)
def call_address(builder: Any, address: Any) -> Any:
    """Calls `int f(void)`."""
    function = builder.inttoptr(address, ir.FunctionType(INT32, []).as_pointer())
    return builder.sext(builder.call(function, []), INT64)


@primitive(types.none)
def pause(builder: Any, spins: Any) -> None:
    """Tells an x86 core that this is a waiting loop, so that it favours its other hardware thread."""
    if _X86:
        call(builder, "llvm.x86.sse2.pause", _VOID)


@contextmanager
def denormals_flushed(builder: Any) -> Iterator[None]:
    """The code emitted inside treats denormals, which can be a hundred times slower, as zero."""
    if _X86:
        before, during = builder.alloca(INT32), builder.alloca(INT32)
        call(builder, "llvm.x86.sse.stmxcsr", _VOID, before)
        builder.store(INT32(0x9FC0), during)  # the default mode, with flush-to-zero and denormals-are-zero
        call(builder, "llvm.x86.sse.ldmxcsr", _VOID, during)
        yield
        call(builder, "llvm.x86.sse.ldmxcsr", _VOID, before)
    elif _ARM:
        before = call(builder, "llvm.aarch64.get.fpcr", INT64)
        call(builder, "llvm.aarch64.set.fpcr", _VOID, INT64(1 << 24))
        yield
        call(builder, "llvm.aarch64.set.fpcr", _VOID, before)
    else:
        yield
