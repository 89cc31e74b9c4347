"""The latest transitions, from which the model is fitted again after every cut."""

from typing import Annotated, NamedTuple

from adaptrl.core.arrays import Array, Grows, State, records, zeros
from adaptrl.core.jit import compiled

# How a transition ends. A collision leaves the state exactly as it was.
MOVED, COLLIDED, ENDED = range(3)

PerTransition = Annotated[Array, Grows("transitions")]


@compiled
class Memory(NamedTuple):
    """A ring buffer of transitions: number n lies in row n % limit."""

    starts: PerTransition  # a state each
    ends: PerTransition
    steps: PerTransition  # a record each
    total: Array  # one number: the transitions seen so far
    limit: int

    def size(self) -> int:
        """The number of entries that the memory holds."""
        return min(int(self.total[0]), self.limit)

    def recent(self, age: int) -> int:
        """The row of the transition that came `age` before the latest."""
        return (int(self.total[0]) - 1 - age) % self.limit

    def add(self, start: State, action: int, reward: float, end: State, terminal: bool) -> int:
        """Keep a transition, and return its row."""
        self.total[0] += 1
        row = self.recent(0)
        for axis in range(len(start)):
            self.starts[row, axis], self.ends[row, axis] = start[axis], end[axis]
        step = self.steps[row]
        step.action, step.reward = action, reward
        if terminal:
            step.outcome = ENDED
        elif start == end:
            step.outcome = COLLIDED
        else:
            step.outcome = MOVED
        return row

    def is_full(self) -> bool:
        """Whether the arrays must grow before the next transition."""
        capacity = len(self.steps)
        return capacity < self.limit and self.size() == capacity


def new_memory(dims: int, limit: int) -> Memory:
    """An empty memory, which may grow to `limit` transitions."""
    steps = records(0, reward=float, action="i4", outcome="i4")
    return Memory(zeros((0, dims)), zeros((0, dims)), steps, zeros(1, int), limit)
