"""Records that come and go: a ring buffer, and an array that grows wherever an agent holds it."""

from typing import Annotated, Any, NamedTuple, TypeVar

from numba import extending, types

from adaptrl.core.arrays import Array, Grows, Record, records, resized, zeros
from adaptrl.core.jit import INLINE_ONLY, compiled, jit_options

T = TypeVar("T")

SPARE = 16  # the records that may be added in one step, or at either end of an episode


@compiled
class Ring(NamedTuple):
    rows: Array
    total: Array  # one number: the records added so far

    def size(self) -> int:
        return min(int(self.total[0]), len(self.rows))

    def add(self) -> Record:
        """A record to fill in. Once the ring is full, it is the oldest, with its old values."""
        self.total[0] += 1
        return self.at(0)

    def at(self, age: int) -> Record:
        """The record of some age, where 0 is the newest."""
        if not 0 <= age < self.size():
            raise IndexError("the ring has no record of that age")
        return self.rows[(self.total[0] - 1 - age) % len(self.rows)]


def ring(limit: int, /, **fields: Any) -> Ring:
    """An empty ring for the latest `limit` records, with fields as in `records`."""
    return Ring(records(limit, **fields), zeros(1, int))


@compiled
class Growing(NamedTuple):
    rows: Annotated[Array, Grows("rows")]
    used: Array  # one number

    def size(self) -> int:
        return int(self.used[0])

    def add(self) -> Record:
        """A new last record, of zeros."""
        if self.size() == len(self.rows):
            raise IndexError("a growing array takes at most 16 records in one call of a method")
        self.used[0] += 1
        return self.rows[self.size() - 1]

    def at(self, index: int) -> Record:
        if not 0 <= index < self.size():
            raise IndexError("the growing array has no record of that index")
        return self.rows[index]

    def lacks_room(self) -> bool:
        # Between two looks the loop may call start, act, learn and finish.
        return self.size() + 4 * SPARE > len(self.rows)

    def indices_fit(self) -> bool:
        return 0 <= self.size() <= len(self.rows)


def growing(**fields: Any) -> Growing:
    """An empty growing array, with fields as in `records`."""
    return Growing(records(8 * SPARE, **fields), zeros(1, int))


def lacks_room(tree: Any) -> bool:
    """Whether any `Growing` in a tree of tuples is nearly full."""
    if isinstance(tree, Growing):
        return tree.lacks_room()
    return any(lacks_room(part) for part in tree if isinstance(part, tuple))


def with_room(tree: T) -> T:
    """A tree of tuples in which each `Growing` that was nearly full is twice as long."""
    if not (isinstance(tree, tuple) and lacks_room(tree)):
        return tree
    if isinstance(tree, Growing):
        return tree._replace(rows=resized(tree.rows, 2 * len(tree.rows) + 4 * SPARE))
    return getattr(tree, "_make", tuple)(map(with_room, tree))  # type: ignore[return-value]


def _holds_growing(kind: Any) -> bool:
    is_one = getattr(kind, "instance_class", None) is Growing
    return is_one or (isinstance(kind, types.BaseTuple) and any(map(_holds_growing, kind)))


@extending.overload(lacks_room, jit_options=jit_options(lacks_room) | INLINE_ONLY, strict=False)  # type: ignore[untyped-decorator]
def _lacks_room(tree: Any) -> Any:
    """The compiled `lacks_room`. It is resolved by type, so other agents pay nothing."""
    if getattr(tree, "instance_class", None) is Growing:
        return lambda tree: tree.lacks_room()
    if not (holders := [n for n, kind in enumerate(tree) if _holds_growing(kind)]):
        return lambda tree: False
    first, rest = holders[0], holders[0] + 1
    return lambda tree: lacks_room(tree[first]) or lacks_room(tree[rest:])
