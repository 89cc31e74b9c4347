"""The latest transitions, from which the model is fitted again after every cut."""

from typing import NamedTuple

from adaptrl.jit import Array, State, compiled, records, resized, zeros

# How a transition ends. A bump leaves the state exactly as it was.
MOVED, BUMPED, ENDED = range(3)


@compiled
class Memory(NamedTuple):
    """A ring: transition number n lies in row n % limit."""

    starts: Array  # (rows, dims)
    ends: Array  # (rows, dims)
    steps: Array  # one record a row
    total: Array  # one number: the transitions seen so far
    limit: int

    def size(self) -> int:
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
        step.outcome = ENDED if terminal else BUMPED if start == end else MOVED
        return row

    def is_full(self) -> bool:
        return self.size() == len(self.steps) < self.limit

    def with_rows(self, rows: int) -> "Memory":
        return self._replace(
            starts=resized(self.starts, rows),
            ends=resized(self.ends, rows),
            steps=resized(self.steps, rows),
        )


def new_memory(dims: int, limit: int) -> Memory:
    steps = records(0, reward=float, action="i4", outcome="i4")
    return Memory(zeros((0, dims)), zeros((0, dims)), steps, zeros(1, int), limit)
