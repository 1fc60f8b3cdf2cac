"""Lets a kernel read the tuples of `jobs` by field name, through a pointer to their flattened words."""

from typing import Any

from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_getattr_generic, models, register_model

from lstmbench.kernels.cpu.code.vector import FLOATS, INT64
from lstmbench.kernels.cpu.jobs import Floats, Words, place_of


class StructType(types.Type):
    def __init__(self, layout: type) -> None:
        super().__init__(layout.__name__)
        scalars = {int: types.int64, Words: types.int64, Floats: FLOATS}
        self.fields: dict[str, tuple[int, Any]] = {
            name: (place_of(layout, name), scalars[kind] if kind in scalars else StructType(kind))
            for name, kind in layout.__annotations__.items()
        }


@register_model(StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StructType) -> None:
        super().__init__(manager, kind, INT64.as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:  # type: ignore[override]
        return struct.fields[name][1]


@lower_getattr_generic(StructType)
def _read_field(context: Any, builder: Any, struct: StructType, pointer: Any, name: str) -> Any:
    offset, kind = struct.fields[name]
    field = builder.gep(pointer, [INT64(offset)])
    if isinstance(kind, StructType):
        return field
    word = builder.load(field)
    word.set_metadata("invariant.load", builder.module.add_metadata([]))  # no store makes it stale
    return cgutils.pack_array(builder, [builder.inttoptr(word, FLOATS.part)]) if kind == FLOATS else word
