"""The heads of `multiscale`: what the numbers in a tile mean, for each kind of action.

The summed weights of a state's tiles are its `values`. A head reads Q from them, says how a TD
error changes them, and explores. Both heads have the same methods.
"""

import math
from typing import NamedTuple

from adaptrl.core.agent import any_best_action, best_value
from adaptrl.core.arrays import Array, Record, State, records, within
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled, copy_into, kernel, put
from adaptrl.core.rng import Rng

ERROR_MEMORY = 10_000  # the updates over which the size of errors is averaged
MAX_SCALED_ERROR = 3.0  # in typical errors; a larger one moves a parabola no further
LOG_CURVATURE_RATE = 0.1
MAX_LOG_CURVATURE = 2.0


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
    """The head for discrete actions. `values` has the Q-value of each."""

    holds: Array  # one record: a random `action`, and the steps for which it `repeats`
    choices: int
    sharing: float
    exploration: float

    def size(self) -> int:
        """The number of weights in a tile."""
        return self.choices

    def predict(self, values: Array, prediction: Array) -> None:
        copy_into(prediction, values)

    def best(self, values: Array) -> float:
        """The value of the best action."""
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
        """Store the action of a step in the replay memory."""
        step.action = action

    def act(self, values: Array, learning: bool, decay: float, longest: int, rng: Rng) -> int:
        """Choose the best action or, while learning, with chance ε begin to hold a random one."""
        hold = self.holds[0]
        if learning and not hold.repeats and rng.random() < self.exploration * decay:
            hold.repeats = hold_length(longest, rng)
            hold.action = rng.below(self.choices)
        if hold.repeats:
            hold.repeats -= 1
            return int(hold.action)
        return any_best_action(values, 0.0, rng)

    def allows(self, actions: Array) -> bool:
        """Whether all these stored actions are valid."""
        return within(actions, 0, self.choices - 1)


@compiled
class Parabolas(NamedTuple):
    """The head for real actions: Q = V - Σ curvature × (action - peak)², over the action's axes.

    `values` has V, then each axis's peak, then the logarithm of each axis's curvature, so that
    a parabola always has a peak. Curvatures are in units of the typical TD error, so that the unit
    of the rewards plays no part.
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
        """Write the best action into `prediction`, and then V."""
        for axis in range(len(self.middle)):
            prediction[axis] = clipped(values[1 + axis], 1.0)
        prediction[-1] = values[0]

    def best(self, values: Array) -> float:
        return float(values[0])

    def value(self, values: Array, step: Record) -> float:
        axes = len(self.middle)
        loss = 0.0
        for axis in range(axes):
            peak = clipped(values[1 + axis], 1.0)
            curvature = math.exp(min(values[1 + axes + axis], MAX_LOG_CURVATURE))
            loss += curvature * (step.action[axis] - peak) ** 2
        return float(values[0] - self.errors[0].typical * loss)

    def share_error(
        self, values: Array, step: Record, target: float, rate: float, changes: Array
    ) -> float:
        """Write the `changes` that bring a step's value nearer to a target. Returns the error.

        A positive error draws each peak towards the action taken, and flattens its parabola.
        """
        axes, errors = len(self.middle), self.errors[0]
        error = target - self.value(values, step)
        # The typical error is that of V. That of Q could run away, as the parabolas grow with it.
        errors.updates += 1
        window = min(errors.updates, ERROR_MEMORY)
        errors.typical += (abs(target - values[0]) - errors.typical) / window
        scaled_error = clipped(error / errors.typical, MAX_SCALED_ERROR) if errors.typical else 0.0
        changes[0] = rate * error
        for axis in range(axes):
            peak = values[1 + axis]
            gap = step.action[axis] - clipped(peak, 1.0)
            # A peak that moved ever farther beyond the action's bounds would never come back.
            is_leaving = abs(peak) > 1 and scaled_error * gap * peak > 0
            changes[1 + axis] = 0.0 if is_leaving else rate * self.peak_rate * scaled_error * gap
            changes[1 + axes + axis] = -rate * LOG_CURVATURE_RATE * scaled_error * gap**2
        return error

    def remember(self, step: Record, action: State) -> None:
        copy_into(step.action, action)

    def act(self, values: Array, learning: bool, decay: float, longest: int, rng: Rng) -> State:
        """Choose the peaks. While learning, each axis adds noise, or holds a random number."""
        action = self.middle
        noise = self.noise * math.sqrt(decay)
        innovation = math.sqrt(1 - self.persistence**2)  # so that the drift's variance stays 1
        for axis in range(len(action)):
            hold = self.holds[axis]
            x = clipped(values[1 + axis], 1.0)
            if learning and not hold.repeats and rng.random() < self.exploration * decay:
                hold.repeats = hold_length(longest, rng)
                hold.action = rng.uniform(-1.0, 1.0)
            if hold.repeats:
                hold.repeats -= 1
                x = hold.action
            elif learning:
                hold.drift = self.persistence * hold.drift + innovation * rng.normal()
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
    """The head for a space's kind of actions."""
    if not space.has_real_actions:
        holds = records(1, repeats=int, action=int)
        return ActionValues(holds, space.actions, sharing, exploration)
    holds = records(space.actions, repeats=int, action=float, drift=float)
    errors = records(1, typical=float, updates=int)
    middle = (0.0,) * space.actions
    return Parabolas(holds, errors, middle, exploration, peak_rate, noise, persistence)
