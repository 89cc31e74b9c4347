"""The replay memory of `multiscale`: the latest states in order, with the step taken from each."""

import math
from typing import Annotated, NamedTuple

from adaptrl.core.arrays import Array, Grows, Record, State, records, zeros
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled, copy_into
from adaptrl.core.rng import Rng

# What followed a state: nothing, as it is its episode's last; another; or a terminal one.
NOTHING, NEXT_STATE, TERMINAL_STATE = range(3)

PerState = Annotated[Array, Grows("states")]


@compiled
class Replay(NamedTuple):
    """A ring buffer of states: number n lies in row n % limit."""

    states: PerState
    steps: PerState  # a record each: the `action`, the `reward`, and what it was `followed_by`
    total: Array  # one number: the states seen so far
    limit: int

    def size(self) -> int:
        """The number of states that the memory holds."""
        return min(int(self.total[0]), self.limit)

    def row(self, age: int) -> int:
        """The row of the state that came `age` before the latest."""
        return (int(self.total[0]) - 1 - age) % self.limit

    def random_row(self, latest: int, rng: Rng) -> int:
        """The row of a random one of the `latest` newest states."""
        return self.row(rng.below(latest))

    def step(self, age: int) -> Record:
        """The step taken from the state of this age."""
        return self.steps[self.row(age)]

    def clear(self) -> None:
        """Forget all states."""
        self.total[0] = 0

    def add(self, state: State) -> None:
        """Append a state, from which no step has been taken yet."""
        self.total[0] += 1
        copy_into(self.states[self.row(0)], state)
        self.step(0).followed_by = NOTHING

    def add_step(self, reward: float, next_state: State, terminal: bool) -> Record:
        """Record a step from the latest state, and return it for the caller to add the action."""
        step = self.step(0)
        step.reward = reward
        step.followed_by = TERMINAL_STATE if terminal else NEXT_STATE
        self.add(next_state)
        return step

    def has_ended_before(self, age: int) -> bool:
        """Whether a terminal state came just before the one of this age."""
        return age + 2 < self.size() and self.step(age + 2).followed_by == TERMINAL_STATE

    def mean_and_sd(self, axis: int, radius: float) -> tuple[float, float]:
        """The states' mean and standard deviation on an axis, of those within 0.5 ± `radius`."""
        count = 0
        mean = squares = 0.0
        for row in range(self.size()):
            if abs(self.states[row, axis] - 0.5) <= radius:
                count += 1
                mean += self.states[row, axis]
        if count == 0:
            return 0.5, 0.0
        mean /= count
        for row in range(self.size()):
            if abs(self.states[row, axis] - 0.5) <= radius:
                squares += (self.states[row, axis] - mean) ** 2
        return mean, math.sqrt(squares / count)

    def is_full(self) -> bool:
        """Whether the arrays must grow. The first step of an episode adds two states."""
        capacity = len(self.steps)
        return capacity < self.limit and self.size() + 2 > capacity

    def indices_fit(self) -> bool:
        return self.total[0] >= 0 and self.size() <= len(self.steps)


def new_replay(space: Space, limit: int) -> Replay:
    """An empty memory, which may grow to `limit` states."""
    action = ("f4", (space.actions,)) if space.has_real_actions else "i4"
    steps = records(0, reward=float, action=action, followed_by="i4")
    return Replay(zeros((0, space.dims)), steps, zeros(1, int), limit)
