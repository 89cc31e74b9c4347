"""The heads of `multiscale`: what the numbers in a tile mean, for each kind of action.

The sums of a state's tiles are its `values`. A head reads from them the best action and the worth
of any other, says how an error changes them, and explores.
"""

import math
from typing import NamedTuple

from adaptrl.core.agent import any_best_action, best_value
from adaptrl.core.arrays import Array, Record, State, records, within
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled, copy_into, kernel, put
from adaptrl.core.rng import Rng

ERROR_MEMORY = 10_000  # the updates over which the size of errors is averaged
MAX_SURPRISE = 3.0  # in typical errors; a larger one moves a parabola no further
BEND_RATE = 0.1
MAX_BEND = 2.0


@kernel
def hold_length(longest: int, rng: Rng) -> int:
    """The steps for which a random action is held. It is n or more with a chance of 1 / n."""
    return min(int(1.0 / (1.0 - rng.random())), longest)


@kernel
def clipped(x: float, limit: float) -> float:
    """The nearest number within ±limit. Even NaN gives one, so that no env ever meets it."""
    return min(x, limit) if x > -limit else -limit


@compiled
class ActionValues(NamedTuple):
    """The head for choices. `values` has the value of each."""

    holds: Array  # one record: a random `action`, and the steps for which it `repeats`
    choices: int
    sharing: float
    exploration: float

    def size(self) -> int:
        return self.choices

    def predict(self, values: Array, prediction: Array) -> None:
        copy_into(prediction, values)

    def best(self, values: Array) -> float:
        return best_value(values)

    def value(self, values: Array, step: Record) -> float:
        """The value of the action of a remembered step."""
        return float(values[step.action])

    def share_error(
        self, values: Array, step: Record, target: float, rate: float, changes: Array
    ) -> float:
        """Write the `changes` that bring a step's value nearer to a target. Returns the error."""
        error = target - self.value(values, step)
        # Most of an error is about the state, and not about the action taken in it.
        for action in range(len(values)):
            changes[action] = rate * error * (1 if action == step.action else self.sharing)
        return error

    def remember(self, step: Record, action: int) -> None:
        step.action = action

    def act(self, values: Array, learning: bool, decay: float, longest: int, rng: Rng) -> int:
        """The best action; while learning, by some chance a random one that is then held."""
        hold = self.holds[0]
        if learning and not hold.repeats and rng.random() < self.exploration * decay:
            hold.repeats, hold.action = hold_length(longest, rng), rng.below(self.choices)
        if hold.repeats:
            hold.repeats -= 1
            return int(hold.action)
        return any_best_action(values, 0.0, rng)

    def allows(self, actions: Array) -> bool:
        return within(actions, 0, self.choices - 1)


@compiled
class Parabolas(NamedTuple):
    """The head for real actions: Q = V - Σ curvature × (action - peak)², over the action's axes.

    `values` has V, then each axis's peak, then each axis's bend. A curvature is e^bend typical
    errors, so the parabola always has a peak, and the unit of the rewards plays no part.
    This is a diagonal form of Gu and others' normalised advantage functions.
    """

    holds: Array  # for each axis, a record as in `ActionValues`, with the latest noise as `drift`
    errors: Array  # one record: their `typical` size, and the `updates` so far
    middle: State  # the action of all zeros
    exploration: float
    peak_rate: float
    noise: float
    persistence: float  # the correlation of one step's noise with the next's

    def size(self) -> int:
        return 1 + 2 * len(self.middle)

    def predict(self, values: Array, prediction: Array) -> None:
        for axis in range(len(self.middle)):
            prediction[axis] = clipped(values[1 + axis], 1.0)
        prediction[-1] = values[0]

    def best(self, values: Array) -> float:
        return float(values[0])

    def value(self, values: Array, step: Record) -> float:
        axes, loss = len(self.middle), 0.0
        for axis in range(axes):
            peak, bend = values[1 + axis], min(values[1 + axes + axis], MAX_BEND)
            loss += math.exp(bend) * (step.action[axis] - clipped(peak, 1.0)) ** 2
        return float(values[0] - self.errors[0].typical * loss)

    def share_error(
        self, values: Array, step: Record, target: float, rate: float, changes: Array
    ) -> float:
        """A good surprise draws each peak towards the action, and flattens its parabola."""
        axes, errors = len(self.middle), self.errors[0]
        error = target - self.value(values, step)
        # It is measured from V alone. With the parabolas, which grow with it, it could run away.
        errors.updates += 1
        errors.typical += (abs(target - values[0]) - errors.typical) / min(
            errors.updates, ERROR_MEMORY
        )
        surprise = clipped(error / errors.typical, MAX_SURPRISE) if errors.typical else 0.0
        changes[0] = rate * error
        for axis in range(axes):
            peak = values[1 + axis]
            gap = step.action[axis] - clipped(peak, 1.0)
            is_leaving = abs(peak) > 1 and surprise * gap * peak > 0  # it would never come back
            changes[1 + axis] = 0.0 if is_leaving else rate * self.peak_rate * surprise * gap
            changes[1 + axes + axis] = -rate * BEND_RATE * surprise * gap**2
        return error

    def remember(self, step: Record, action: State) -> None:
        copy_into(step.action, action)

    def act(self, values: Array, learning: bool, decay: float, longest: int, rng: Rng) -> State:
        """The peaks. While learning, each axis adds noise, or by some chance holds a number."""
        action, noise = self.middle, self.noise * math.sqrt(decay)
        novelty = math.sqrt(1 - self.persistence**2)  # so that the drift's variance stays 1
        for axis in range(len(action)):
            hold, x = self.holds[axis], clipped(values[1 + axis], 1.0)
            if learning and not hold.repeats and rng.random() < self.exploration * decay:
                hold.repeats, hold.action = hold_length(longest, rng), rng.uniform(-1.0, 1.0)
            if hold.repeats:
                hold.repeats -= 1
                x = hold.action
            elif learning:
                hold.drift = self.persistence * hold.drift + novelty * rng.normal()
                x = clipped(x + noise * hold.drift, 1.0)
            action = put(action, axis, x)
        return action

    def allows(self, actions: Array) -> bool:
        return within(actions, -1, 1)


def new_head(
    space: Space,
    sharing: float,
    exploration: float,
    peak_rate: float,
    noise: float,
    persistence: float,
) -> ActionValues | Parabolas:
    if not space.has_real_actions:
        holds = records(1, repeats=int, action=int)
        return ActionValues(holds, space.actions, sharing, exploration)
    holds = records(space.actions, repeats=int, action=float, drift=float)
    errors = records(1, typical=float, updates=int)
    middle = (0.0,) * space.actions
    return Parabolas(holds, errors, middle, exploration, peak_rate, noise, persistence)
