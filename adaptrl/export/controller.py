"""A controller: some neurons in the space of observations, of which the nearest acts."""

from dataclasses import dataclass

import numpy as np

from adaptrl.core.arrays import Array


@dataclass(frozen=True)
class Controller:
    """The numbers of a controller, in the env's units.

    The distance of an observation x from a neuron at p is Σ (weight × (x − p))². A neuron holds the
    number of an action. With real actions it holds a linear law: action + gains × (x − p).
    """

    weights: Array  # (axes,)
    positions: Array  # (neurons, axes)
    actions: Array  # (neurons,), or with real actions (neurons, the action's axes)
    gains: Array | None = None  # with real actions: (neurons, the action's axes, axes)

    def __len__(self) -> int:
        return len(self.positions)

    def distances(self, states: Array) -> Array:
        """The distance of each state from each neuron, as (neurons, states)."""
        return np.array(
            [np.square(self.weights * (states - position)).sum(-1) for position in self.positions]
        )

    def nearest(self, states: Array) -> Array:
        """The neuron that acts in each of some states."""
        return np.asarray(self.distances(states).argmin(axis=0))
