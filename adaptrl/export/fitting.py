"""Fitting some neurons to what the agent does in some states."""

from typing import NamedTuple

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.export.outputs import Outputs
from adaptrl.export.regions import Regions, goodness, losses, moved

RESTARTS = 2  # tries to leave a local optimum
REPLACED_SHARE = 1 / 8  # of the neurons, in each of them


class Examples(NamedTuple):
    """Standardised states, each with its targets and its share in the loss."""

    states: Array
    targets: Array
    shares: Array


class Neurons(NamedTuple):
    """A controller while it is being fitted, in standardised units."""

    regions: Regions
    outputs: Array

    @property
    def size(self) -> int:
        return len(self.outputs)


class Fit:
    """One fit to one set of examples."""

    def __init__(self, kind: Outputs, examples: Examples, rng: np.random.Generator) -> None:
        self.kind, self.rng = kind, rng
        self.states, self.targets, self.shares = examples

    def first_neuron(self) -> Neurons:
        axes = self.states.shape[1]
        regions = Regions(np.zeros((1, axes)), np.ones(axes))
        return Neurons(regions, self.kind.fitted(self.states, self.targets, self.shares[None]))

    def improved(self, neurons: Neurons, size: int) -> Neurons:
        """The best of a few fits: from these neurons, and with the least useful ones replaced."""
        kept = self._resized(neurons, size)
        replaced = max(round(size * REPLACED_SHARE), 1)
        fewer = self._resized(kept, max(size - replaced, 1))
        starts = [kept, *(self._resized(fewer, size) for _ in range(RESTARTS))]
        fits = map(self._optimised, starts)
        return min(fits, key=lambda fit: float(self.shares @ self._losses(fit)))

    def _costs(self, neurons: Neurons) -> Array:
        return self.kind.costs(neurons.outputs, self.states, self.targets)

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
        output = self.kind.fitted(
            self.states, self.targets, regions.chances(self.states)[-1:] * need
        )
        return Neurons(regions, np.concatenate([neurons.outputs, output]))

    def _without_least_useful(self, neurons: Neurons) -> Neurons:
        chances = neurons.regions.chances(self.states).astype(float)
        served = chances * goodness(self._costs(neurons))
        # Without a neuron, the others share its chance. The floor stands for rounding.
        by_others = (served.sum(axis=0) - served + 1e-12) / (chances.sum(axis=0) - chances + 1e-9)
        others = np.delete(np.arange(neurons.size), (np.log(by_others) @ self.shares).argmax())
        return Neurons(neurons.regions.only(others), neurons.outputs[others])

    def _optimised(self, neurons: Neurons) -> Neurons:
        """In turn, move the neurons to where they act well, and fit them to their regions."""
        for _ in range(self.kind.passes):
            regions = moved(neurons.regions, self.states, self.shares, self._costs(neurons))
            chances = regions.chances(self.states)
            # A neuron that is nowhere the nearest goes by where it nearly is.
            shares = ((chances == chances.max(axis=0)) + 1e-3 * chances) * self.shares
            neurons = Neurons(regions, self.kind.fitted(self.states, self.targets, shares))
        return neurons
