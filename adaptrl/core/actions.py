"""The two kinds of action: one of some choices, or a real number for each of some axes."""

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
        return self.size

    def greedy(self, prediction: Array) -> int:
        return best_action(prediction)

    def random(self, rng: Rng) -> int:
        return rng.below(self.size)

    def allows(self, action: int) -> bool:
        return 0 <= action < self.size

    def post(self, action: int, numbers: Array) -> int:
        """Hand an action to Python. A choice travels as the result."""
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
        """Hand an action to Python: write it into `numbers`, in the env's units."""
        for axis in range(len(action)):
            low, high = self.low[axis], self.high[axis]
            x = (low + high) / 2 + action[axis] * (high - low) / 2
            numbers[axis] = min(max(x, low), high)  # rounding may overshoot
        return 0


class EnvChoices:
    """The `Choices` of a space in the form that its env takes."""

    def __init__(self, space: Space) -> None:
        self._arrays, self._first = space.encoding.arrays(), space.first_action

    def __getitem__(self, action: int) -> Any:
        """An array is a new one each time, since an env may change its action."""
        return self._arrays[action].copy() if self._arrays else action + self._first


def actions_of(space: Space) -> Any:
    """The `Choices` or the `Reals` of a space."""
    if bounds := space.encoding.bounds:
        return Reals(*(tuple(map(float, side)) for side in bounds))
    return Choices(space.actions)
