"""What a neuron holds, and what that costs in a state: a choice of action, or a linear law."""

from typing import Protocol

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.export.regions import MAX_COST

RIDGE = 1e-3  # the penalty on a law's gains, in ridge regression


class OutputKind(Protocol):
    """The kind of thing that neurons hold. Its `targets` are an array with a row for each state."""

    passes: int  # how often a fit goes back and forth between outputs and regions

    def targets(self, labels: Array) -> Array:
        """What to fit to, given the agent's labels: see `Arena.labels`."""

    def fitted(self, states: Array, targets: Array, shares: Array) -> Array:
        """The best output for each neuron, given its share of each state."""

    def costs(self, outputs: Array, states: Array, targets: Array) -> Array:
        """The cost of each output in each state, as (neurons, states)."""


class FixedActions:
    """A neuron holds one action. Its cost is how far the agent values it below the best action."""

    passes = 1

    def __init__(self, values: Array) -> None:
        """`values` are the agent's along its own episodes. They set the unit of costs."""
        regrets = _regrets(values).mean(axis=1)
        usable = regrets[(regrets > 0) & np.isfinite(regrets)]
        self._unit = np.median(usable) / 2 if len(usable) else 1.0

    def targets(self, labels: Array) -> Array:
        """The cost of each action in each state."""
        return np.asarray(np.minimum(_regrets(labels) / self._unit, MAX_COST))

    def fitted(self, states: Array, targets: Array, shares: Array) -> Array:
        return np.asarray((shares @ targets).argmin(axis=1))

    def costs(self, outputs: Array, states: Array, targets: Array) -> Array:
        return np.asarray(targets.T[outputs])


def _regrets(values: Array) -> Array:
    """How far each action's value lies below the best. An infinite value marks a barred action."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nan_to_num(values.max(axis=1, keepdims=True) - values, posinf=np.inf))


class LinearLaws:
    """A neuron holds a linear law, which costs its squared distance from the agent's action.

    A law has a row of constants, and then a row of gains for each axis of the state.
    """

    passes = 2

    def __init__(self, states: Array, actions: Array) -> None:
        """`actions` are the agent's in `states`. One law's error on them sets the unit of costs."""
        self._unit = 1.0
        law = self.fitted(states, actions, np.full((1, len(states)), 1 / len(states)))
        self._unit = max(float(self.costs(law, states, actions).mean()) / 2, 1e-6)

    def targets(self, labels: Array) -> Array:
        return labels

    def fitted(self, states: Array, targets: Array, shares: Array) -> Array:
        terms = _with_constant(states).astype(float)
        ridge = RIDGE / len(shares) * np.diag([1e-3] + [1.0] * states.shape[1])

        def regression(responses: Array, weights: Array) -> Array:
            weighted = terms.T * weights
            return np.asarray(np.linalg.solve(weighted @ terms + ridge, weighted @ responses))

        # A neuron with few states keeps close to the law that fits them all.
        common = regression(targets, shares.sum(axis=0))
        residuals = targets - terms @ common
        return np.array([common + regression(residuals, weights) for weights in shares])

    def costs(self, outputs: Array, states: Array, targets: Array) -> Array:
        actions = np.clip(_with_constant(states) @ outputs.astype(np.float32), -1, 1)
        return np.asarray(np.square(actions - targets).sum(axis=-1) / self._unit)


def _with_constant(states: Array) -> Array:
    return np.insert(states, 0, 1, axis=1)
