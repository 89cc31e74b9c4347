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
ITERATIONS = 80  # of L-BFGS


class Regions(NamedTuple):
    """The neurons' positions, and the weight of each axis in a distance."""

    positions: Array  # (neurons, axes)
    weights: Array  # (axes,)

    def chances(self, states: Array) -> Array:
        """Each neuron's chance to act in each state, as (neurons, states)."""
        weighted = self.positions * self.weights**2
        # The negative distances, without a term that is the same for all neurons.
        nearness = (2 * weighted).astype(np.float32) @ states.T
        nearness -= (weighted * self.positions).sum(axis=1, keepdims=True).astype(np.float32)
        nearness -= nearness.max(axis=0)
        chances = np.exp(np.maximum(nearness, -40))  # smaller ones are slow to compute with
        return np.asarray(chances / chances.sum(axis=0))


def goodness(costs: Array) -> Array:
    """How well each neuron acts in each state: 1 for the best there, and less for higher costs."""
    return np.asarray(np.exp(-np.minimum(costs - costs.min(axis=0), MAX_COST)), np.float32)


def losses(regions: Regions, states: Array, costs: Array) -> Array:
    """The loss in each state: the nearest neuron's cost, or a soft mix if several are near."""
    served = (regions.chances(states) * goodness(costs)).sum(axis=0)
    return np.asarray(costs.min(axis=0) - np.log(served))


def optimised_regions(regions: Regions, states: Array, shares: Array, costs: Array) -> Regions:
    """Move the neurons and weigh the axes, to lower the mean of `losses` weighted by `shares`."""
    good = goodness(costs)
    neurons, axes = regions.positions.shape

    def unpacked(parameters: Array) -> Regions:
        return Regions(parameters[axes:].reshape(neurons, axes), parameters[:axes])

    def loss_and_gradient(parameters: Array) -> tuple[float, Array]:
        positions, weights = unpacked(parameters)
        chances = Regions(positions, weights).chances(states)
        served = (chances * good).sum(axis=0)
        # Each `by_x` is the derivative of the loss by x.
        by_nearness = chances * (1 - good / served) * shares
        totals = by_nearness.sum(axis=1, keepdims=True)
        moments = by_nearness @ states
        by_position = 2 * weights**2 * (moments - totals * positions)
        by_weight = 2 * weights * (positions * (2 * moments - totals * positions)).sum(axis=0)
        penalty = PENALTY * (np.square(weights).sum() + np.square(positions).sum() / neurons)
        by_weight += 2 * PENALTY * weights
        by_position += 2 * PENALTY * positions / neurons
        loss = float(-shares @ np.log(served)) + penalty
        return loss, np.concatenate([by_weight, by_position.ravel()])

    start = np.concatenate([regions.weights, regions.positions.ravel()])
    result = scipy.optimize.minimize(
        loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": ITERATIONS}
    )
    return unpacked(result.x)
