"""Two containers of records for compiled code: a ring buffer, and an array that grows."""

from typing import Annotated, Any, NamedTuple, TypeVar

from numba import extending, types

from adaptrl.core.arrays import Array, Grows, Record, records, resized, zeros
from adaptrl.core.jit import OUR_OPTIONS, compiled
from adaptrl.core.jit.references import ByReference, as_tuple

T = TypeVar("T")

SPARE = 16  # the records that may be added in one step, or at either end of an episode


@compiled
class Ring(NamedTuple):
    """A buffer that keeps the latest records, up to a limit. `ring` makes one."""

    rows: Array
    total: Array  # one number: the records added so far

    def size(self) -> int:
        """Return the number of records that the ring holds."""
        return min(int(self.total[0]), len(self.rows))

    def add(self) -> Record:
        """Add a record, and return it to be filled in.

        Once the ring is full, this reuses the oldest record, which still has its old values.
        """
        self.total[0] += 1
        return self.at(0)

    def at(self, age: int) -> Record:
        """Return the record of some age: 0 is the newest, and `size() - 1` the oldest."""
        if not 0 <= age < self.size():
            raise IndexError("the ring has no record of that age")
        return self.rows[(self.total[0] - 1 - age) % len(self.rows)]


def ring(limit: int, /, **fields: Any) -> Ring:
    """Return an empty `Ring` that keeps the latest `limit` records.

    Each keyword names a field and gives its type, as in `records`.

    ```python
    recent = ring(500, error=float)
    recent.add().error = 0.25
    newest = recent.at(0).error
    ```
    """
    return Ring(records(limit, **fields), zeros(1, int))


@compiled
class Growing(NamedTuple):
    """A list of records without a limit, for a field of an agent or a part. `growing` makes one.

    adaptrl enlarges it between steps, so one call of your method may add at most 16 records.
    """

    rows: Annotated[Array, Grows("rows")]
    used: Array  # one number: the records added so far

    def size(self) -> int:
        """Return the number of records that have been added."""
        return int(self.used[0])

    def add(self) -> Record:
        """Append a record of zeros, and return it to be filled in."""
        if self.size() == len(self.rows):
            raise IndexError("a growing array takes at most 16 records in one call of a method")
        self.used[0] += 1
        return self.rows[self.size() - 1]

    def at(self, index: int) -> Record:
        """Return the record at an index: 0 is the oldest, and `size() - 1` the newest."""
        if not 0 <= index < self.size():
            raise IndexError("the growing array has no record of that index")
        return self.rows[index]

    def lacks_room(self) -> bool:
        """Whether the array must be enlarged before the next step."""
        # Between two checks the loop may call start, act, learn and finish.
        return self.size() + 4 * SPARE > len(self.rows)

    def indices_fit(self) -> bool:
        """Whether the count of records lies within the array. See `Agent`."""
        return 0 <= self.size() <= len(self.rows)


def growing(**fields: Any) -> Growing:
    """Return an empty `Growing` array of records.

    Each keyword names a field and gives its type, as in `records`.

    ```python
    history = growing(reward=float)
    history.add().reward = -1.0
    oldest = history.at(0).reward
    ```
    """
    return Growing(records(8 * SPARE, **fields), zeros(1, int))


def lacks_room(tree: Any) -> bool:
    """Whether any `Growing` in a tree of tuples is nearly full."""
    if isinstance(tree, Growing):
        return tree.lacks_room()
    return any(lacks_room(part) for part in tree if isinstance(part, tuple))


def with_room(tree: T) -> T:
    """A copy of a tree of tuples in which each nearly full `Growing` is over twice as long."""
    if not (isinstance(tree, tuple) and lacks_room(tree)):
        return tree
    if isinstance(tree, Growing):
        return tree._replace(rows=resized(tree.rows, 2 * len(tree.rows) + 4 * SPARE))
    make = getattr(tree, "_make", tuple)  # a NamedTuple keeps its class
    return make(with_room(part) for part in tree)  # type: ignore[return-value]


def _is_growing(numba_type: Any) -> bool:
    return getattr(numba_type, "instance_class", None) is Growing


def _holds_growing(numba_type: Any) -> bool:
    if _is_growing(numba_type):
        return True
    return isinstance(numba_type, types.BaseTuple) and any(map(_holds_growing, numba_type))


@extending.overload(lacks_room, jit_options=OUR_OPTIONS, strict=False)  # type: ignore[untyped-decorator]
def _lacks_room(tree: Any) -> Any:
    """The compiled `lacks_room`. It is resolved by type, so other agents pay nothing."""
    if _is_growing(tree):
        return lambda tree: tree.lacks_room()
    holders = [index for index, part in enumerate(tree) if _holds_growing(part)]
    if not holders:
        return lambda tree: False
    if isinstance(tree, ByReference):
        return lambda tree: lacks_room(as_tuple(tree))
    # Numba indexes a tuple of mixed types only by constants, so this recurses and does not loop.
    first = holders[0]
    rest = first + 1
    return lambda tree: lacks_room(tree[first]) or lacks_room(tree[rest:])
