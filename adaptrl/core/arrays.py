"""The arrays in which envs and agents keep their state, and how those arrays grow."""

import inspect
from collections.abc import Iterator
from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""The type of a field that is a NumPy array, such as one from `zeros` or `records`."""
Arrays: TypeAlias = dict[str, Array]  # by name, as in a file
Record: TypeAlias = Any  # one row of an array made by `records`
# A tuple's length is part of its type, so loops over the dimensions are unrolled.
State: TypeAlias = tuple[float, ...]
"""The type of a state in compiled code: a tuple with one float for each dimension."""
Cell: TypeAlias = tuple[int, ...]  # a whole number for each dimension
# An array that follows from the settings, so a stored copy of it is never read.
Constant: TypeAlias = Annotated[Array, "constant"]

T = TypeVar("T")

CACHE_LINE = 128


def zeros(shape: int | tuple[int, ...], dtype: Any = np.float64) -> Array:
    """Return a new array of zeros, for a field of a compiled env, agent or part.

    `shape` and `dtype` are as for `numpy.zeros`. The array has cache lines of its own, so seeds on
    other cores never contend for them. Call it in `build`, since compiled code cannot allocate.

    ```python
    q = zeros((100, space.actions))
    visits = zeros(100, int)
    ```
    """
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 2 * CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return np.ndarray(shape, dtype, memory[start : start + size])


def records(count: int, **fields: Any) -> Array:
    """Return a new array of `count` zeroed records, whose fields are read as attributes.

    Each keyword names a field and gives its NumPy type. `(float, (2,))` is a field of two floats.

    ```python
    rows = records(10, steps=int, point=(float, (2,)))
    rows[0].steps += 1
    rows[0].point[1] = 0.5
    ```
    """
    return zeros(count, np.dtype((np.record, np.dtype(list(fields.items()), align=True))))


def resized(array: Array, *shape: int) -> Array:
    """A copy with its leading axes cut, or extended by zeros, to `shape`."""
    copy = zeros((*shape, *array.shape[len(shape) :]), array.dtype)
    shared = tuple(slice(min(sizes)) for sizes in zip(shape, array.shape, strict=False))
    copy[shared] = array[shared]
    return copy


class Grows(tuple[str | None, ...]):
    """Marks an array that `resize` changes. It names each leading axis, or None for a fixed one.

    A field `errors: Annotated[Array, Grows("neurons")]` follows `resize(agent, neurons=64)`.
    """

    def __new__(cls, *axes: str | None) -> "Grows":
        return super().__new__(cls, axes)


def parts_of(tree: Any) -> dict[Any, Any]:
    """The parts of a tuple, by name or else by position. Anything else has none."""
    if not isinstance(tree, tuple):
        return {}
    names = getattr(tree, "_fields", range(len(tree)))
    return dict(zip(names, tree, strict=True))


def leaves(tree: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every item of nested tuples, with a path such as `network.positions`."""
    if not isinstance(tree, tuple):
        yield path, tree
    for name, part in parts_of(tree).items():
        yield from leaves(part, f"{path}.{name}" if path else str(name))


def marks(tree: object) -> dict[str, Any]:
    """For each field of a NamedTuple, the mark in its `Annotated` type, such as a `Grows`.

    A field without one has None.
    """
    hints = inspect.get_annotations(type(tree))
    return {
        name: hint.__metadata__[0] if hasattr(hint, "__metadata__") else None
        for name, hint in hints.items()
    }


def resize(tree: T, **lengths: int) -> T:
    """A NamedTuple with the named axes of its arrays, and of its parts' arrays, at new lengths."""
    parts: dict[str, Any] = {}
    for name, mark in marks(tree).items():
        part = getattr(tree, name)
        if isinstance(mark, Grows):
            shape = [
                lengths.get(axis, length) if axis else length
                for axis, length in zip(mark, part.shape, strict=False)
            ]
            parts[name] = resized(part, *shape)
        elif hasattr(part, "_fields"):
            parts[name] = resize(part, **lengths)
    changed: T = tree._replace(**parts)  # type: ignore[attr-defined]
    return changed


def within(values: Any, low: Any, high: Any) -> bool:
    """Whether all values lie from `low` to `high`, both included. NaN counts as outside."""
    return bool(np.all((low <= values) & (values <= high)))
