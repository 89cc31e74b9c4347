"""How compiled code holds our NamedTuples: as a pointer to their fields.

Numba would pass a tuple as its items, and an agent has several hundred, counting each array's
pointers and sizes. Most of the compiler's time would go into copying them from method to method.
"""

import functools
import itertools
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, registry

WORD = ir.IntType(64)


class ByReference(types.NamedTuple):  # type: ignore[misc]
    """The Numba type of such a NamedTuple, which offers only its fields and its methods."""

    @functools.cached_property
    def offsets(self) -> list[int]:
        """The word at which each field begins, and then the length of all."""
        return list(itertools.accumulate(map(_words, self.types), initial=0))

    def __hash__(self) -> int:
        # Numba's own goes through the types of all the fields, and it is asked for very often.
        return hash(self.name)


def _words(kind: Any) -> int:
    if isinstance(kind, ByReference):  # it lies within its owner
        return kind.offsets[-1]
    context = registry.cpu_target.target_context
    return -(-int(context.get_abi_sizeof(context.get_value_type(kind))) // 8)


class ReferenceModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    """Tells Numba that a `ByReference` is a pointer in machine code."""

    def __init__(self, manager: Any, kind: ByReference) -> None:
        super().__init__(manager, kind, WORD.as_pointer())

    def from_argument(self, builder: Any, value: Any) -> Any:
        # No field ever changes. Told so, LLVM reads each once, and not again after every store.
        if isinstance(value, ir.Argument):
            value.add_attribute("noalias")
            value.attributes.dereferenceable = 8 * _words(self.fe_type)
            value.attributes.align = 8
        return value


@extending.unbox(ByReference)  # type: ignore[untyped-decorator]
def _unbox(kind: ByReference, value: Any, c: Any) -> Any:
    items = c.unbox(types.Tuple(kind.types), value)
    *offsets, length = kind.offsets
    fields = cgutils.alloca_once(c.builder, WORD, size=length)
    for n, (member, offset) in enumerate(zip(kind.types, offsets, strict=True)):
        item = c.builder.extract_value(items.value, n)
        place = c.builder.gep(fields, [WORD(offset)], inbounds=True)
        if isinstance(member, ByReference):
            cgutils.raw_memcpy(c.builder, place, item, WORD(_words(member)), 8)
        else:
            c.builder.store(item, c.builder.bitcast(place, item.type.as_pointer()), align=8)
    return extending.NativeValue(fields, items.is_error, items.cleanup)


@extending.lower_getattr_generic(ByReference)  # type: ignore[untyped-decorator]
def _field(context: Any, builder: Any, kind: ByReference, fields: Any, name: str) -> Any:
    n = kind.fields.index(name)
    place = builder.gep(fields, [WORD(kind.offsets[n])], inbounds=True)
    if isinstance(kind[n], ByReference):
        return place
    pointer = builder.bitcast(place, context.get_value_type(kind[n]).as_pointer())
    return builder.load(pointer, align=8)


@extending.intrinsic  # type: ignore[untyped-decorator]
def as_tuple(_: Any, kind: ByReference) -> Any:
    """In compiled code: the fields as a plain tuple, which can be indexed."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        items = [_field(context, builder, kind, args[0], name) for name in kind.fields]
        return context.make_tuple(builder, signature.return_type, items)

    return types.Tuple(kind.types)(kind), emit
