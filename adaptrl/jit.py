"""The Numba glue: compiled classes and functions, and the cache of their machine code.

Envs and agents are NamedTuples of arrays with ordinary methods. Called from Python they run as
Python; called from compiled code they are inlined into it, without reference counting, which
would triple the cost of a step. The price is that compiled code cannot allocate.
"""

import contextlib
import functools
import hashlib
import inspect
import threading
import time
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from numba import extending, types
from numba.core import event
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one row of an array made by `records`
# A tuple's length is part of its type, so loops over the dimensions are unrolled.
State: TypeAlias = tuple[float, ...]
Cell: TypeAlias = tuple[int, ...]

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])

CACHE_FILES = 400
CACHE_LINE = 128

_dispatchers: dict[str, Any] = {}
_failures: dict[Any, Exception] = {}  # so that every further seed fails at once
_dispatchers_lock = threading.Lock()


def _options(owner: Any) -> dict[str, Any]:
    # A slip in a user's own code should be an IndexError, not a crash.
    checked = {} if owner.__module__.startswith("adaptrl.") else {"boundscheck": True}
    return {"_nrt": False, "forceinline": True, "error_model": "numpy", **checked}


def kernel(function: Function) -> Function:
    """Make a function callable from compiled code."""
    _register(extending.overload(function, jit_options=_options(function), strict=False), function)
    return function


def compiled(cls: type[T]) -> type[T]:
    """Make a NamedTuple's public methods callable from compiled code."""
    # Each class needs its own Numba type: on a shared one, the first method of a name wins.
    names = {"__module__": cls.__module__, "__qualname__": f"{cls.__qualname__}._type"}
    kind = type("_type", (types.NamedTuple,), names)
    cls._type = kind  # type: ignore[attr-defined]
    extending.register_model(kind)(extending.models.TupleModel)
    extending.typeof_impl.register(cls)(lambda value, _: kind([*map(numba.typeof, value)], cls))
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            options = _options(method)
            _register(
                extending.overload_method(kind, name, jit_options=options, strict=False), method
            )
    return cls


def _register(overload: Callable[..., Any], function: Callable[..., Any]) -> None:
    overload(functools.wraps(function)(lambda *args, **kwargs: function))


def zeros(shape: int | tuple[int, ...], dtype: Any = np.float64) -> Array:
    """An array on cache lines of its own, so that seeds on other cores never contend for them."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 2 * CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return np.ndarray(shape, dtype, memory[start : start + size])


def records(count: int, **fields: Any) -> Array:
    """Zeroed rows whose fields are attributes: `records(1, steps=int)[0].steps += 1`."""
    return zeros(count, np.dtype((np.record, np.dtype([*fields.items()], align=True))))


def resized(array: Array, *shape: int) -> Array:
    """A copy with its leading axes cut, or extended by zeros, to `shape`."""
    copy = zeros((*shape, *array.shape[len(shape) :]), array.dtype)
    shared = tuple(slice(min(sizes)) for sizes in zip(shape, array.shape, strict=False))
    copy[shared] = array[shared]
    return copy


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


def origin(like: tuple[Any, ...]) -> Cell:
    """A tuple of as many integer zeros as `like` has items."""
    return (0,) * len(like)


@native(origin, lambda like: types.UniTuple(types.intp, len(like)))
def _origin(context: Any, builder: Any, signature: Any, args: Any) -> Any:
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


def specialise(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    fingerprint: str,
    on_compile: Callable[[], None] = lambda: None,
) -> Callable[..., Any]:
    """Machine code for `function` on arguments typed like `args`, from the cache if it is there.

    `fingerprint` must cover all the source that the call reaches. With it, each combination gets
    a cache file of its own: Numba alone would run stale code after an edit to a callee, and two
    processes that add to one cache file at once can corrupt it.
    """
    if numba.config.DISABLE_JIT:
        return function
    signature = tuple(map(numba.typeof, args))
    identity = f"{fingerprint} {signature} {numba.config.BOUNDSCHECK}"
    name = f"{function.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:20]}"
    with _dispatchers_lock:
        if name not in _dispatchers:
            copy = FunctionType(function.__code__, function.__globals__)
            copy.__qualname__ = name
            _dispatchers[name] = numba.njit(
                copy, nogil=True, no_cfunc_wrapper=True, **_options(function)
            )
            with contextlib.suppress(RuntimeError):  # no folder is writable: compile every time
                _dispatchers[name].enable_caching()
    dispatcher = _dispatchers[name]
    if not dispatcher.overloads:
        _compile(dispatcher, signature, on_compile)
    # The entry point skips the dispatcher's costly look at every argument's type.
    entry_point: Callable[..., Any] = dispatcher.overloads[signature].entry_point
    return entry_point


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, dispatcher: Any, announce: Callable[[], None]) -> None:
        self.dispatcher, self.announce = dispatcher, announce

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"] is self.dispatcher:
            self.announce()

    def on_end(self, compilation: Any) -> None:
        pass


def _compile(dispatcher: Any, signature: tuple[Any, ...], announce: Callable[[], None]) -> None:
    with numba.core.compiler_lock.global_compiler_lock:
        if dispatcher in _failures:
            raise _failures[dispatcher]
        with event.install_listener("numba:compile", _Announcer(dispatcher, announce)):
            try:
                dispatcher.compile(signature)
            except Exception as error:
                if not dispatcher.overloads:  # else a full disk has cost only the cache file
                    _failures[dispatcher] = error
                    raise
        if dispatcher.stats.cache_misses and dispatcher.stats.cache_path:
            _prune(Path(dispatcher.stats.cache_path))


def _prune(cache: Path) -> None:
    """Every edit leaves cache files behind: keep the newest, and all of the last day."""
    with contextlib.suppress(OSError):  # another process may be pruning too
        written = sorted((path.stat().st_mtime, path) for path in cache.glob("*.nb[ci]"))
        for moment, path in written[:-CACHE_FILES]:
            if moment < time.time() - 86_400:
                path.unlink()
