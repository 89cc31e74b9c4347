"""The Numba glue: compiled classes and functions.

Envs and agents are NamedTuples of arrays with ordinary methods. Called from Python they run as
Python; called from compiled code they are inlined into it, without reference counting, which
would triple the cost of a step. The price is that compiled code cannot allocate.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numba import extending, types

from adaptrl.core.arrays import Array, Cell, State
from adaptrl.core.jit.inlining import InlineOnly

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])

USERS_FUNCTIONS: list[Any] = []  # all that was marked for compiling outside adaptrl


def is_built_in(owner: Any) -> bool:
    return bool(owner.__module__.startswith("adaptrl."))


def jit_options(owner: Any) -> dict[str, Any]:
    # A slip in a user's own code should be an IndexError, not a crash.
    checked = {} if is_built_in(owner) else {"boundscheck": True}
    lean = {"_nrt": False, "forceinline": True, "no_cfunc_wrapper": True}
    return {**lean, "error_model": "numpy", **checked}


# A user's function may print, which needs the Python objects that `InlineOnly` does without.
INLINE_ONLY = {"pipeline_class": InlineOnly}


def kernel(function: Function) -> Function:
    """Make a function callable from compiled code."""
    _register(function, extending.overload, function)
    return function


def compiled(cls: type[T]) -> type[T]:
    """Make a NamedTuple's public methods callable from compiled code."""
    # Each class needs its own Numba type: on a shared one, the first method of a name wins.
    names = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}._type"}
    # Numba drops `self` from the call if its type is false, as that of an empty tuple would be.
    kind = type("_type", (types.NamedTuple,), names | {"__bool__": lambda _: True})
    cls._type = kind  # type: ignore[attr-defined]
    extending.register_model(kind)(extending.models.TupleModel)
    extending.typeof_impl.register(cls)(lambda value, _: kind([*map(numba.typeof, value)], cls))
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            _register(method, extending.overload_method, kind, name)
    return cls


def _register(function: Callable[..., Any], overload: Callable[..., Any], *target: Any) -> None:
    quick = INLINE_ONLY if is_built_in(function) else {}
    decorate = overload(*target, jit_options=jit_options(function) | quick, strict=False)
    decorate(functools.wraps(function)(lambda *args, **kwargs: function))
    if not is_built_in(function):
        USERS_FUNCTIONS.append(function)


def native(
    python: Callable[..., Any], result: Callable[..., Any]
) -> Callable[[Function], Function]:
    """Give a Python function its machine code directly.

    `result` maps the argument types to the result type, or to None if they do not apply.
    The decorated function emits the LLVM instructions.
    """

    def register(emit: Function) -> Function:
        extending.type_callable(python)(lambda _: result)
        arity = len(inspect.signature(result).parameters)
        extending.lower_builtin(python, *[types.Any] * arity)(emit)
        return emit

    return register


def put(values: tuple[T, ...], index: int, value: T) -> tuple[T, ...]:
    """A copy of a tuple with one item replaced."""
    return (*values[:index], value, *values[index + 1 :])


@native(put, lambda values, index, value: values)
def _put(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.return_type
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    value = context.cast(builder, args[2], signature.args[2], kind.dtype)
    items = [
        builder.select(
            builder.icmp_signed("==", index, index.type(i)),
            value,
            builder.extract_value(args[0], i),
        )
        for i in range(kind.count)
    ]
    return context.make_tuple(builder, kind, items)


def zero_cell(like: tuple[Any, ...]) -> Cell:
    """A tuple of as many integer zeros as `like` has items."""
    return (0,) * len(like)


@native(zero_cell, lambda like: types.UniTuple(types.intp, len(like)))
def _zero_cell(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.get_constant_null(signature.return_type)


def lowest_bit(word: np.uint64) -> int:
    """The position of the lowest set bit."""
    return (int(word) & -int(word)).bit_length() - 1


@native(lowest_bit, lambda word: types.int64)
def _lowest_bit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.cttz(args[0], context.get_constant(types.boolean, True))


@kernel
def as_state(values: Array, like: State) -> State:
    """The first items of an array as a state of the same length as `like`."""
    for i in range(len(like)):
        like = put(like, i, float(values[i]))
    return like


@kernel
def copy_into(array: Array, items: State | Array) -> None:
    """Write a state, or an array, into the first items of an array."""
    for i in range(len(items)):
        array[i] = items[i]
