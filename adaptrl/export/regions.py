"""Placing neurons so that each state is nearest to one that acts well there.

"Nearest" is softened into a chance for each neuron, a softmax over the negative distances, so that
L-BFGS can move the neurons. States are standardised here, and arrays are float32 for speed.
"""

from typing import NamedTuple

import numpy as np
import scipy.optimize

from adaptrl.core.arrays import Array

MAX_COST = 6.0  # beyond it, one hopeless state would outweigh many that can be served
PENALTY = 1e-4  # keeps the neurons near the states, and the regions' borders a little soft
ITERATIONS = 80


class Regions(NamedTuple):
    """The neurons' positions, and the weight of each axis in a distance."""

    positions: Array  # (neurons, axes)
    weights: Array

    def chances(self, states: Array) -> Array:
        """Each neuron's chance to act in each state, as (neurons, states)."""
        pulls = self.positions * self.weights**2
        # The negative distances, but for a term that all neurons share.
        nearness = (2 * pulls).astype(np.float32) @ states.T
        nearness -= (pulls * self.positions).sum(axis=1, keepdims=True).astype(np.float32)
        nearness -= nearness.max(axis=0)
        chances = np.exp(np.maximum(nearness, -40))  # smaller ones are slow to compute with
        return np.asarray(chances / chances.sum(axis=0))

    def only(self, neurons: Array) -> "Regions":
        return Regions(self.positions[neurons], self.weights)


def goodness(costs: Array) -> Array:
    """How well each neuron acts in each state: 1 for the best there, and less for higher costs."""
    return np.asarray(np.exp(-np.minimum(costs - costs.min(axis=0), MAX_COST)), np.float32)


def losses(regions: Regions, states: Array, costs: Array) -> Array:
    """The loss in each state. It is the cost of the nearest neuron, if that is far the nearest."""
    served = (regions.chances(states) * goodness(costs)).sum(axis=0)
    return np.asarray(costs.min(axis=0) - np.log(served))


def moved(regions: Regions, states: Array, shares: Array, costs: Array) -> Regions:
    """Regions with lower `losses`, in whose mean each state has its share."""
    good, (neurons, axes) = goodness(costs), regions.positions.shape

    def unpacked(numbers: Array) -> Regions:
        return Regions(numbers[axes:].reshape(neurons, axes), numbers[:axes])

    def loss_and_gradient(numbers: Array) -> tuple[float, Array]:
        positions, weights = now = unpacked(numbers)
        chances = now.chances(states)
        served = (chances * good).sum(axis=0)
        by_nearness = chances * (1 - good / served) * shares
        totals, moments = by_nearness.sum(axis=1, keepdims=True), by_nearness @ states
        by_position = 2 * weights**2 * (moments - totals * positions)
        by_weight = 2 * weights * (positions * (2 * moments - totals * positions)).sum(axis=0)
        penalty = PENALTY * (np.square(weights).sum() + np.square(positions).sum() / neurons)
        by_weight += 2 * PENALTY * weights
        by_position += 2 * PENALTY * positions / neurons
        loss = float(-shares @ np.log(served)) + penalty
        return loss, np.concatenate([by_weight, by_position.ravel()])

    start = np.concatenate([regions.weights, regions.positions.ravel()])
    found = scipy.optimize.minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS}
    )
    return unpacked(found.x)
