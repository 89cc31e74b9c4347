"""The two kinds of action: one of some choices, or a real number for each of some axes.

`Choices` and `Reals` have the same methods, so that the loop need not tell them apart.
"""

from typing import Any, NamedTuple

from adaptrl.core.agent import best_action
from adaptrl.core.arrays import Array, State
from adaptrl.core.env import Space
from adaptrl.core.jit import as_state, compiled, put
from adaptrl.core.rng import Rng


@compiled
class Choices(NamedTuple):
    """Actions that are numbered from 0. A prediction has the value of each."""

    size: int

    def prediction_size(self) -> int:
        """How many numbers an agent's `predict` writes."""
        return self.size

    def greedy(self, prediction: Array) -> int:
        """The best action according to a prediction."""
        return best_action(prediction)

    def random(self, rng: Rng) -> int:
        """A uniformly random action."""
        return rng.below(self.size)

    def allows(self, action: int) -> bool:
        """Whether an agent's action is a valid one."""
        return 0 <= action < self.size

    def post(self, action: int, numbers: Array) -> int:
        """Hand an action to a Python env: return the request for its `Driver`."""
        return action


@compiled
class Reals(NamedTuple):
    """Actions that are tuples, with a number from -1 to 1 for each axis.

    A prediction has the best action, and then its value.
    """

    low: State  # what -1 is in the env's units
    high: State

    def prediction_size(self) -> int:
        return len(self.low) + 1

    def greedy(self, prediction: Array) -> State:
        return as_state(prediction, self.low)

    def random(self, rng: Rng) -> State:
        action = self.low
        for axis in range(len(action)):
            action = put(action, axis, rng.uniform(-1.0, 1.0))
        return action

    def allows(self, action: State) -> bool:
        is_within = True
        for x in action:
            is_within &= -1.0 <= x <= 1.0
        return is_within

    def post(self, action: State, numbers: Array) -> int:
        """Hand an action to a Python env: write it into `numbers`, in the env's units."""
        for axis in range(len(action)):
            low, high = self.low[axis], self.high[axis]
            x = (low + high) / 2 + action[axis] * (high - low) / 2
            numbers[axis] = min(max(x, low), high)  # rounding may overshoot
        return 0


class EnvChoices:
    """Maps the number of one of a space's `Choices` to the action that its env takes."""

    def __init__(self, space: Space) -> None:
        self._arrays = space.encoding.arrays()
        self._first = space.first_action

    def __getitem__(self, action: int) -> Any:
        """The env's action. An array is copied each time, since an env may change it."""
        return self._arrays[action].copy() if self._arrays else action + self._first


def actions_of(space: Space) -> Any:
    """The `Choices` or the `Reals` of a space."""
    if space.encoding.bounds:
        low, high = space.encoding.bounds
        return Reals(tuple(map(float, low)), tuple(map(float, high)))
    return Choices(space.actions)
