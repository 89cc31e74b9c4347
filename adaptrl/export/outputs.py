"""What a neuron holds, and what that costs in a state: a choice of action, or a linear law."""

from typing import Protocol

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.export.regions import MAX_COST

RIDGE = 1e-3


class Outputs(Protocol):
    """One kind of output. Its `targets` are an array with a row for each state."""

    passes: int  # how often a fit goes back and forth between outputs and regions

    def targets(self, answers: Array) -> Array:
        """What to fit to, given the agent's answers: see `Arena.answers`."""

    def fitted(self, states: Array, targets: Array, shares: Array) -> Array:
        """The best output for each neuron, given its share of each state."""

    def costs(self, outputs: Array, states: Array, targets: Array) -> Array:
        """The cost of each output in each state, as (neurons, states)."""


class FixedActions:
    """A neuron holds one action, which costs the value that the agent thinks it loses."""

    passes = 1

    def __init__(self, values: Array) -> None:
        """`values` are the agent's along its own episodes, and tell a typical loss."""
        lost = _lost(values).mean(axis=1)
        telling = lost[(lost > 0) & np.isfinite(lost)]
        self._unit = np.median(telling) / 2 if len(telling) else 1.0

    def targets(self, answers: Array) -> Array:
        """The cost of each action in each state."""
        return np.asarray(np.minimum(_lost(answers) / self._unit, MAX_COST))

    def fitted(self, states: Array, targets: Array, shares: Array) -> Array:
        return np.asarray((shares @ targets).argmin(axis=1))

    def costs(self, outputs: Array, states: Array, targets: Array) -> Array:
        return np.asarray(targets.T[outputs])


def _lost(values: Array) -> Array:
    """How far each action's value lies below the best. An infinite value marks a barred action."""
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nan_to_num(values.max(axis=1, keepdims=True) - values, posinf=np.inf))


class LinearLaws:
    """A neuron holds a linear law, which costs its squared distance from the agent's action.

    A law has a row of constants, and then a row of gains for each axis of the state.
    """

    passes = 2

    def __init__(self, states: Array, actions: Array) -> None:
        """The agent's `actions` along its own episodes tell a typical error."""
        self._unit = 1.0
        law = self.fitted(states, actions, np.full((1, len(states)), 1 / len(states)))
        self._unit = max(float(self.costs(law, states, actions).mean()) / 2, 1e-6)

    def targets(self, answers: Array) -> Array:
        return answers

    def fitted(self, states: Array, targets: Array, shares: Array) -> Array:
        terms = _with_constant(states).astype(float)
        ridge = RIDGE / len(shares) * np.diag([1e-3] + [1.0] * states.shape[1])

        def regression(wanted: Array, weights: Array) -> Array:
            weighted = terms.T * weights
            return np.asarray(np.linalg.solve(weighted @ terms + ridge, weighted @ wanted))

        # A neuron with few states keeps close to the law that fits them all.
        common = regression(targets, shares.sum(axis=0))
        rest = targets - terms @ common
        return np.array([common + regression(rest, weights) for weights in shares])

    def costs(self, outputs: Array, states: Array, targets: Array) -> Array:
        actions = np.clip(_with_constant(states) @ outputs.astype(np.float32), -1, 1)
        return np.asarray(np.square(actions - targets).sum(axis=-1) / self._unit)


def _with_constant(states: Array) -> Array:
    return np.insert(states, 0, 1, axis=1)
