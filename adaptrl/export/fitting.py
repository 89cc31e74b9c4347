"""Fitting some neurons to what the agent does in some states."""

from typing import NamedTuple

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.export.outputs import OutputKind
from adaptrl.export.regions import Regions, goodness, losses, optimised_regions

RESTARTS = 2  # further fits with some neurons replaced, to leave a local optimum
REPLACED_SHARE = 1 / 8  # the share of the neurons that a restart replaces


class Examples(NamedTuple):
    """Standardised states, each with its targets and its share in the loss."""

    states: Array
    targets: Array
    shares: Array


class Neurons(NamedTuple):
    """A controller while it is being fitted, in standardised units."""

    regions: Regions
    outputs: Array  # each neuron's action or linear law

    @property
    def size(self) -> int:
        """The number of neurons."""
        return len(self.outputs)


class Fit:
    """Fits neurons to one set of examples."""

    def __init__(
        self, output_kind: OutputKind, examples: Examples, rng: np.random.Generator
    ) -> None:
        self.output_kind = output_kind
        self.rng = rng
        self.states, self.targets, self.shares = examples

    def first_neuron(self) -> Neurons:
        """A single neuron at the mean state, fitted to all the examples."""
        axes = self.states.shape[1]
        regions = Regions(np.zeros((1, axes)), np.ones(axes))
        return Neurons(
            regions, self.output_kind.fitted(self.states, self.targets, self.shares[None])
        )

    def improved(self, neurons: Neurons, size: int) -> Neurons:
        """Fit `size` neurons, starting from `neurons`. The best of a few restarts is returned."""
        kept = self._resized(neurons, size)
        replaced = max(round(size * REPLACED_SHARE), 1)
        fewer = self._resized(kept, max(size - replaced, 1))
        restarts = [self._resized(fewer, size) for _ in range(RESTARTS)]
        fits = [self._optimised(start) for start in (kept, *restarts)]
        return min(fits, key=lambda fit: float(self.shares @ self._losses(fit)))

    def _costs(self, neurons: Neurons) -> Array:
        return self.output_kind.costs(neurons.outputs, self.states, self.targets)

    def _losses(self, neurons: Neurons) -> Array:
        return losses(neurons.regions, self.states, self._costs(neurons))

    def _resized(self, neurons: Neurons, size: int) -> Neurons:
        while neurons.size < size:
            neurons = self._with_new_neuron(neurons)
        while neurons.size > size:
            neurons = self._without_least_useful(neurons)
        return neurons

    def _with_new_neuron(self, neurons: Neurons) -> Neurons:
        """Add a neuron at a state that is drawn by its loss, as a growing neural gas would."""
        need = self.shares * (np.maximum(self._losses(neurons), 0).astype(float) + 1e-9)
        need /= need.sum()
        state = self.states[self.rng.choice(len(need), p=need)]
        regions = neurons.regions._replace(positions=np.vstack([neurons.regions.positions, state]))
        shares = regions.chances(self.states)[-1:] * need
        output = self.output_kind.fitted(self.states, self.targets, shares)
        return Neurons(regions, np.concatenate([neurons.outputs, output]))

    def _without_least_useful(self, neurons: Neurons) -> Neurons:
        chances = neurons.regions.chances(self.states).astype(float)
        served = chances * goodness(self._costs(neurons))
        # Without a neuron, the others share its chance. The small terms guard against rounding.
        by_others = (served.sum(axis=0) - served + 1e-12) / (chances.sum(axis=0) - chances + 1e-9)
        least_useful = (np.log(by_others) @ self.shares).argmax()
        kept = np.delete(np.arange(neurons.size), least_useful)
        regions = neurons.regions._replace(positions=neurons.regions.positions[kept])
        return Neurons(regions, neurons.outputs[kept])

    def _optimised(self, neurons: Neurons) -> Neurons:
        """In turn, move the neurons to where they act well, and fit them to their regions."""
        for _ in range(self.output_kind.passes):
            costs = self._costs(neurons)
            regions = optimised_regions(neurons.regions, self.states, self.shares, costs)
            chances = regions.chances(self.states)
            is_nearest = chances == chances.max(axis=0)
            # A neuron that is nowhere the nearest is fitted to the states where it nearly is.
            shares = (is_nearest + 1e-3 * chances) * self.shares
            neurons = Neurons(regions, self.output_kind.fitted(self.states, self.targets, shares))
        return neurons
