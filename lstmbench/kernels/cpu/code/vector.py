"""Vector registers and pointers as Numba types.

`p[j]` is the vector of LANES floats that starts j floats after the pointer `p`. Pointers and vectors
also come in bundles, with a part for each gate, and an operation on a bundle acts on every part. So one
function serves both the gates and the cell, and the gates' long chains of operations run side by side.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from lstmbench.kernels.cpu.code.settings import LANES

Vector = Any
FLOAT, INT32, INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
REGISTER, BITS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT32, LANES)


class _Bundle(types.Type):
    part: ir.Type

    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"{type(self).__name__}{count}")


class VectorType(_Bundle):
    part = REGISTER


class FloatsType(_Bundle):
    part = FLOAT.as_pointer()


@register_model(VectorType)
@register_model(FloatsType)
class _BundleModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Bundle) -> None:
        super().__init__(manager, kind, ir.ArrayType(kind.part, kind.count))


VECTOR, FLOATS = VectorType(1), FloatsType(1)


def call(builder: Any, name: str, result: ir.Type, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def shuffle(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, BITS(lanes))


def splat(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, LANES)(ir.Undefined), scalar, INT32(0))
    return shuffle(builder, first, first, [0] * LANES)


def lanes_below(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", BITS(list(range(LANES))), splat(builder, builder.trunc(count, INT32)))


def load(builder: Any, pointer: Any, offset: Any, kind: ir.Type = REGISTER) -> Any:
    return builder.load(builder.bitcast(builder.gep(pointer, [offset]), kind.as_pointer()), align=1)


def store(builder: Any, pointer: Any, offset: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(builder.gep(pointer, [offset]), value.type.as_pointer()), align=1)


def load_head(builder: Any, pointer: Any, count: Any) -> Any:
    """Reads only the first `count` lanes, and gives zeros for the rest."""
    place, masked = (
        builder.bitcast(pointer, REGISTER.as_pointer()),
        (INT32(4), lanes_below(builder, count), REGISTER(None)),
    )
    return call(builder, f"llvm.masked.load.v{LANES}f32.p0", REGISTER, place, *masked)


def emit_prefetch(builder: Any, pointer: Any) -> None:
    """Asks for a line to be brought to L2. The address need not be valid."""
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, INT32(0), INT32(2), INT32(1))


def _lower(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Calls `emit(builder, *arguments)` for each part of the bundles among the arguments."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def part(kind: Any, value: Any, index: int) -> Any:
            if isinstance(kind, _Bundle):
                return builder.extract_value(value, index % kind.count)
            if isinstance(kind, types.NamedTuple | types.NamedUniTuple):
                items = cgutils.unpack_tuple(builder, value)
                return [part(each, item, index) for each, item in zip(kind.types, items, strict=True)]
            if isinstance(kind, types.Float):
                return splat(builder, context.cast(builder, value, kind, types.float32))
            return context.cast(builder, value, kind, types.int64) if kind in types.integer_domain else value

        count = max((kind.count for kind in signature.args if isinstance(kind, _Bundle)), default=1)
        arguments = list(zip(map(types.unliteral, signature.args), values, strict=True))
        parts = [emit(builder, *(part(*each, index) for each in arguments)) for index in range(count)]
        if isinstance(signature.return_type, _Bundle):
            return cgutils.pack_array(builder, parts)
        return context.get_dummy_value() if signature.return_type == types.none else parts[0]

    return generate


def primitive(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `emit(builder, *arguments)` a function for kernels. A Python float arrives as a vector.

    `result` is a Numba type, or a class of bundle, which is then as wide as the widest argument.
    """

    def decorate(emit: Callable[..., Any]) -> Any:
        def typer(context: Any, *kinds: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                arguments = cgutils.unpack_tuple(builder, values[0])
                return _lower(emit)(context, builder, returned(*kinds), arguments)

            returned = _result(result, kinds)
            return returned(types.StarArgTuple.from_types(kinds)), generate

        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return decorate


def _result(result: Any, kinds: Any) -> Any:
    if not isinstance(result, type):
        return result
    return result(max((kind.count for kind in kinds if isinstance(kind, _Bundle)), default=1))


def _operator(operation: Any, result: Any, emit: Callable[..., Any], *classes: Any) -> None:
    def typed(*kinds: Any) -> Any:
        return _result(result, kinds) if all(map(isinstance, kinds, classes)) else None

    typers: Any = {2: lambda a, b: typed(a, b), 3: lambda a, b, c: typed(a, b, c)}
    type_callable(operation)(lambda context: typers[len(classes)])
    lower_builtin(operation, *classes)(_lower(emit))


def _arithmetic(instruction: str, *operations: Any) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        # Fusing a multiply with an add is the only liberty: NaN and infinity keep their meaning.
        return getattr(builder, instruction)(a, b, flags=["contract"])

    for operation in operations:
        for classes in ((VectorType, VectorType), (VectorType, types.Float), (types.Float, VectorType)):
            _operator(operation, VectorType, emit, *classes)


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub)
_arithmetic("fmul", operator.mul)
_arithmetic("fdiv", operator.truediv)
_operator(operator.add, FloatsType, lambda builder, p, n: builder.gep(p, [n]), FloatsType, types.Integer)
_operator(operator.getitem, VectorType, load, FloatsType, types.Integer)
_operator(operator.setitem, types.none, store, FloatsType, types.Integer, VectorType)


def _join(context: Any, *parts: Any) -> Any:
    """Vectors, or pointers, as one bundle."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        singles = cgutils.unpack_tuple(builder, values[0])
        return cgutils.pack_array(builder, [builder.extract_value(single, 0) for single in singles])

    return type(parts[0])(len(parts))(types.StarArgTuple.from_types(parts)), generate


def _split(context: Any, bundle: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = cgutils.unpack_tuple(builder, values[0])
        return cgutils.pack_array(builder, [cgutils.pack_array(builder, [part]) for part in parts])

    return types.UniTuple(type(bundle)(1), bundle.count)(bundle), generate


join: Any = intrinsic(_join)
split: Any = intrinsic(_split)


read_head = primitive(VECTOR)(load_head)
prefetch = primitive(types.none)(emit_prefetch)


@primitive(types.none)
def prefetch_to_write(builder: Any, pointer: Any) -> None:
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, INT32(1), INT32(3), INT32(1))


@primitive(types.int64)
def address_of(builder: Any, pointer: Any) -> Any:
    return builder.ptrtoint(pointer, INT64)


@primitive(FLOATS)
def floats_at(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, FloatsType.part)


@primitive(VectorType)
def zeros(builder: Any, like: Any) -> Any:
    return REGISTER(None)


@primitive(VectorType)
def broadcast(builder: Any, pointer: Any) -> Any:
    """The one float at `pointer`, in every lane."""
    return splat(builder, builder.load(pointer))


@primitive(types.none)
def store_first(builder: Any, pointer: Any, vector: Any) -> None:
    builder.store(builder.extract_element(vector, INT32(0)), pointer)


@primitive(types.none)
def write_head(builder: Any, pointer: Any, vector: Any, count: Any) -> None:
    place, mask = builder.bitcast(pointer, REGISTER.as_pointer()), lanes_below(builder, count)
    call(builder, f"llvm.masked.store.v{LANES}f32.p0", ir.VoidType(), vector, place, INT32(4), mask)


@primitive(VectorType)
def head(builder: Any, vector: Any, count: Any) -> Any:
    """The first `count` lanes, and zeros in place of the rest, even of a NaN."""
    return builder.select(lanes_below(builder, count), vector, REGISTER(None))


@primitive(VectorType)
def total(builder: Any, vector: Any) -> Any:
    """The sum of the lanes, in every lane."""
    for bit in reversed(range(LANES.bit_length() - 1)):
        partners = [lane ^ (1 << bit) for lane in range(LANES)]
        vector = builder.fadd(vector, shuffle(builder, vector, vector, partners))
    return vector


@primitive(VectorType)
def at_most(builder: Any, vector: Any, bound: Any) -> Any:
    """Keeps a NaN, as `at_least` does."""
    return builder.select(builder.fcmp_ordered("<", bound, vector), bound, vector)


@primitive(VectorType)
def at_least(builder: Any, vector: Any, bound: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", bound, vector), bound, vector)


@primitive(VectorType)
def sqrt(builder: Any, vector: Any) -> Any:
    return call(builder, f"llvm.sqrt.v{LANES}f32", REGISTER, vector)


@primitive(VectorType)
def copysign(builder: Any, magnitude: Any, sign: Any) -> Any:
    return call(builder, f"llvm.copysign.v{LANES}f32", REGISTER, magnitude, sign)


@primitive(VectorType)
def shift_bits(builder: Any, vector: Any, count: Any) -> Any:
    shifted = builder.shl(builder.bitcast(vector, BITS), splat(builder, builder.trunc(count, INT32)))
    return builder.bitcast(shifted, REGISTER)
