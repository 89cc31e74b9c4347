"""SIMD for compiled code: vectors of eight float64, and scattered blocks of float32.

The hot loops here are short (a row of a table, some dozens of neurons), and LLVM's own vectoriser
leaves most of a short loop to its scalar remainder. Masked loads and stores have no remainder.
Uncompiled, a vector is a NumPy array, and gives the same results bit for bit.

Such code stays only where a whole step gains 10% over a plain loop, which `make bench` measures.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from adaptrl.core.arrays import Array
from adaptrl.core.jit import native

WIDTH = 8  # of a vector
Vector: TypeAlias = Any
Block: TypeAlias = tuple[int, ...]  # only its length counts, which is known when compiling


def ramp(start: float, step: float) -> Vector:
    """start, start + step, start + 2·step, ..."""
    return start + step * np.arange(WIDTH, dtype=float)


def load(array: Array, start: int, count: int) -> Vector:
    """Up to `count` items of a flat array from `start` on; the other items are zero."""
    vector = np.zeros(WIDTH)
    vector[:count] = array[start : start + min(count, WIDTH)]
    return vector


def store(array: Array, start: int, count: int, vector: Vector) -> None:
    """Write up to `count` items of a vector into a flat array from `start` on."""
    array[start : start + min(count, WIDTH)] = vector[:count]


def where_less(a: Vector, b: Vector, then: Vector, otherwise: Vector) -> Vector:
    """`then` wherever a < b, else `otherwise`. Any of them may be one number."""
    return np.where(a < b, then, otherwise)


def total(vector: Vector) -> float:
    """The sum, taken by halves."""
    while len(vector) > 1:
        vector = vector[: len(vector) // 2] + vector[len(vector) // 2 :]
    return float(vector[0])


def least(vector: Vector) -> float:
    """The smallest item."""
    return float(vector.min())


def sum_blocks(block: Block, weights: Array, starts: Array, sums: Array) -> None:
    """Write into `sums` the sum of the blocks that begin at `starts`, taken in that order."""
    sums[: len(block)] = weights[starts[:, None] + np.arange(len(block))].cumsum(axis=0)[-1]


def add_to_blocks(
    block: Block, weights: Array, starts: Array, changes: Array, factors: Array
) -> None:
    """Add the first block of `changes` to each of those blocks, times its factor. None overlap."""
    weights[starts[:, None] + np.arange(len(block))] += factors[:, None] * changes[: len(block)]


# The rest is the same again, as LLVM instructions.

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_INT = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _VectorType("Vector")
extending.register_model(_VectorType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _DOUBLES)
)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, len(order))(order))


def _repeat(builder: Any, value: Any, count: int = WIDTH) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INT(0))
    return _shuffle(builder, vector, [0] * count)


def _vectors(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    return [
        arg
        if kind == _VECTOR
        else _repeat(builder, context.cast(builder, arg, kind, types.float64))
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
        full = count.type(WIDTH)
        used = builder.select(builder.icmp_signed("<", count, full), count, full)
        for index in (start, builder.add(start, builder.sub(used, count.type(1)))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    positions = ir.VectorType(count.type, WIDTH)([*range(WIDTH)])
    mask = builder.icmp_signed("<", positions, _repeat(builder, count))
    return builder.bitcast(builder.gep(array.data, [start]), _DOUBLES.as_pointer()), _INT(8), mask


def _is_flat(array: Any) -> bool:
    return (array.dtype, array.ndim, array.layout) == (types.float64, 1, "C")


@native(ramp, lambda start, step: _VECTOR)
def _ramp(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    start, step = _vectors(context, builder, signature, args)
    return builder.fadd(start, builder.fmul(step, _DOUBLES([*map(float, range(WIDTH))])))


@native(load, lambda array, start, count: _VECTOR if _is_flat(array) else None)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    access = _access(context, builder, signature, args)
    return _call(builder, f"llvm.masked.load.v{WIDTH}f64.p0", _DOUBLES, *access, _DOUBLES(None))


@native(store, lambda array, start, count, vector: types.none if _is_flat(array) else None)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    access = _access(context, builder, signature, args)
    _call(builder, f"llvm.masked.store.v{WIDTH}f64.p0", ir.VoidType(), args[3], *access)
    return context.get_dummy_value()


@native(where_less, lambda a, b, then, otherwise: _VECTOR)
def _where_less(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    a, b, then, otherwise = _vectors(context, builder, signature, args)
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


def _by_halves(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    while (half := vector.type.count // 2) > 0:
        vector = combine(*(_shuffle(builder, vector, [*range(at, at + half)]) for at in (0, half)))
    return builder.extract_element(vector, _INT(0))


@native(total, lambda vector: types.float64)
def _total(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _by_halves(builder, args[0], builder.fadd)


@native(least, lambda vector: types.float64)
def _least(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _by_halves(
        builder, args[0], lambda a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
    )


def _arithmetic(instruction: str, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return getattr(builder, instruction)(*_vectors(context, builder, signature, args))


for _python, _name in (operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul"):
    extending.type_callable(_python)(lambda _: lambda a, b: _VECTOR if _VECTOR in (a, b) else None)
    for _other in _VectorType, types.Number:
        for _pair in {(_VectorType, _other), (_other, _VectorType)}:
            extending.lower_builtin(_python, *_pair)(functools.partial(_arithmetic, _name))


def _block_result(block: Any, weights: Any, starts: Any, *floats: Any) -> Any:
    fits = starts == types.uint32[::1] and {weights, *floats} == {types.float32[::1]}
    return types.none if fits else None


def _block_and_arrays(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    pairs = zip(signature.args[1:], args[1:], strict=True)
    arrays = [context.make_array(kind)(context, builder, arg) for kind, arg in pairs]
    return [ir.VectorType(ir.FloatType(), len(signature.args[0])), *arrays]


def _block_address(builder: Any, block: Any, weights: Any, starts: Any, index: Any) -> Any:
    start = builder.zext(builder.load(builder.gep(starts.data, [index])), index.type)
    return builder.bitcast(builder.gep(weights.data, [start]), block.as_pointer())


@native(
    sum_blocks, lambda block, weights, starts, sums: _block_result(block, weights, starts, sums)
)
def _sum_blocks(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    block, weights, starts, sums = _block_and_arrays(context, builder, signature, args)
    total = cgutils.alloca_once_value(builder, block([0.0] * block.count))
    with cgutils.for_range(builder, starts.nitems) as loop:
        address = _block_address(builder, block, weights, starts, loop.index)
        builder.store(builder.fadd(builder.load(total), builder.load(address, align=4)), total)
    builder.store(builder.load(total), builder.bitcast(sums.data, block.as_pointer()), align=4)
    return context.get_dummy_value()


@native(
    add_to_blocks,
    lambda block, weights, starts, changes, factors: _block_result(
        block, weights, starts, changes, factors
    ),
)
def _add_to_blocks(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    block, weights, starts, changes, factors = _block_and_arrays(context, builder, signature, args)
    change = builder.load(builder.bitcast(changes.data, block.as_pointer()), align=4)
    with cgutils.for_range(builder, starts.nitems) as loop:
        address = _block_address(builder, block, weights, starts, loop.index)
        factor = _repeat(
            builder, builder.load(builder.gep(factors.data, [loop.index])), block.count
        )
        changed = builder.fadd(builder.load(address, align=4), builder.fmul(factor, change))
        builder.store(changed, address, align=4)
    return context.get_dummy_value()
