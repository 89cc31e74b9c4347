"""The Numba glue: compiled classes and functions.

Envs and agents are NamedTuples of arrays with ordinary methods. Called from Python they run as
Python; called from compiled code they are compiled into it, without reference counting, which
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
from adaptrl.core.jit.pipelines import Callee
from adaptrl.core.jit.references import ByReference, ReferenceModel

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])

USERS_FUNCTIONS: list[Any] = []  # all that was marked for compiling outside adaptrl

# Without reference counting, and with NumPy's answer to a division by zero.
LEAN = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}
OUR_OPTIONS = LEAN | {"pipeline_class": Callee}
# A slip in a user's code should be an IndexError, not a crash. That code may also print, which
# needs the Python objects that `Callee` does without.
USERS_OPTIONS = LEAN | {"boundscheck": True}


def is_built_in(owner: Any) -> bool:
    """Whether a class or a function is one of adaptrl's."""
    return bool(owner.__module__.startswith("adaptrl."))


def kernel(function: Function) -> Function:
    """Make a function callable from compiled code. From Python, it still runs as Python.

    Example:
        ```python
        @kernel
        def clipped(x, limit):
            return min(max(x, -limit), limit)
        ```
    """
    _register(function, extending.overload, function, inline=True)
    return function


def compiled(cls: type[T]) -> type[T]:
    """Make a NamedTuple's public methods callable from compiled code.

    Its fields may be numbers, arrays, tuples and other compiled classes. No field can be assigned
    to, so keep whatever changes in an array. The methods cannot allocate.

    Example:
        ```python
        @compiled
        class Visits(NamedTuple):
            counts: Array

            def note(self, action):
                self.counts[action] += 1
        ```
    """
    if is_built_in(cls):
        base, model = ByReference, ReferenceModel
    else:  # a user's code may also index or unpack it
        base, model = types.NamedTuple, extending.models.TupleModel
    # Each class needs its own Numba type: on a shared one, the first method of a name wins.
    names = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}._type"}
    # Numba drops `self` from the call if its type is false, as that of an empty tuple would be.
    kind = type("_type", (base,), names | {"__bool__": lambda _: True})
    cls._type = kind  # type: ignore[attr-defined]
    extending.register_model(kind)(model)
    extending.typeof_impl.register(cls)(lambda value, _: kind([*map(numba.typeof, value)], cls))
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            # A call by reference is cheap, and inlining every one would double the compile time.
            _register(method, extending.overload_method, kind, name, inline=base is not ByReference)
    return cls


def _register(
    function: Callable[..., Any], overload: Callable[..., Any], *target: Any, inline: bool
) -> None:
    options = OUR_OPTIONS if is_built_in(function) else USERS_OPTIONS
    decorate = overload(*target, jit_options=options | {"forceinline": inline}, strict=False)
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
