"""Eight floats at a time, in one vector register.

The hot loops here are short (a row of a table, some dozens of neurons), and LLVM's own
vectoriser leaves most of a short loop to its scalar remainder. Masked loads and stores have no
remainder. Uncompiled, lanes are NumPy arrays, and give the same results bit for bit.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from adaptrl.core.arrays import Array
from adaptrl.core.jit import native

LANES = 8
Lanes: TypeAlias = Any


def ramp(start: float, step: float) -> Lanes:
    """start, start + step, start + 2·step, ..."""
    return start + step * np.arange(LANES, dtype=float)


def load(array: Array, start: int, count: int) -> Lanes:
    """Up to `count` items of a flat array from `start` on; the other lanes are zero."""
    lanes = np.zeros(LANES)
    lanes[:count] = array[start : start + min(count, LANES)]
    return lanes


def store(array: Array, start: int, count: int, lanes: Lanes) -> None:
    """Write up to `count` lanes into a flat array from `start` on."""
    array[start : start + min(count, LANES)] = lanes[:count]


def where_less(a: Lanes, b: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """`then` in the lanes where a < b, else `otherwise`. Any of them may be one number."""
    return np.where(a < b, then, otherwise)


def total(lanes: Lanes) -> float:
    """The sum, taken by halves."""
    while len(lanes) > 1:
        lanes = lanes[: len(lanes) // 2] + lanes[len(lanes) // 2 :]
    return float(lanes[0])


def least(lanes: Lanes) -> float:
    """The smallest lane."""
    return float(lanes.min())


# The rest is the same again, as LLVM instructions.

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INT = ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
extending.register_model(_LanesType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _DOUBLES)
)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(order))(order))


def _repeat(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT(0))
    return _shuffle(builder, vector, [0] * LANES)


def _vectors(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    return [
        arg if kind == _LANES else _repeat(builder, context.cast(builder, arg, kind, types.float64))
        for arg, kind in zip(args, signature.args, strict=True)
    ]


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _access(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any, Any]:
    """Address, alignment and mask of a load or a store."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    start, count = (context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2))
    if context.enable_boundscheck:
        full = count.type(LANES)
        used = builder.select(builder.icmp_signed("<", count, full), count, full)
        for index in (start, builder.add(start, builder.sub(used, count.type(1)))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    positions = ir.VectorType(count.type, LANES)([*range(LANES)])
    mask = builder.icmp_signed("<", positions, _repeat(builder, count))
    return builder.bitcast(builder.gep(array.data, [start]), _DOUBLES.as_pointer()), _INT(8), mask


def _is_flat(array: Any) -> bool:
    return (array.dtype, array.ndim, array.layout) == (types.float64, 1, "C")


@native(ramp, lambda start, step: _LANES)
def _ramp(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    start, step = _vectors(context, builder, signature, args)
    return builder.fadd(start, builder.fmul(step, _DOUBLES([*map(float, range(LANES))])))


@native(load, lambda array, start, count: _LANES if _is_flat(array) else None)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    access = _access(context, builder, signature, args)
    return _call(builder, f"llvm.masked.load.v{LANES}f64.p0", _DOUBLES, *access, _DOUBLES(None))


@native(store, lambda array, start, count, lanes: types.none if _is_flat(array) else None)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    access = _access(context, builder, signature, args)
    _call(builder, f"llvm.masked.store.v{LANES}f64.p0", ir.VoidType(), args[3], *access)
    return context.get_dummy_value()


@native(where_less, lambda a, b, then, otherwise: _LANES)
def _where_less(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    a, b, then, otherwise = _vectors(context, builder, signature, args)
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _define_reduction(python: Callable[..., Any], combine: Callable[[Any, Any, Any], Any]) -> None:
    @native(python, lambda lanes: types.float64)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        while (half := vector.type.count // 2) > 0:
            low, high = (_shuffle(builder, vector, [*range(at, at + half)]) for at in (0, half))
            vector = combine(builder, low, high)
        return builder.extract_element(vector, _INT(0))


def _define_arithmetic(python: Callable[..., Any], instruction: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*_vectors(context, builder, signature, args))

    extending.type_callable(python)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    for pair in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        extending.lower_builtin(python, *pair)(emit)


_define_reduction(total, lambda builder, a, b: builder.fadd(a, b))
_define_reduction(
    least, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
)
_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
