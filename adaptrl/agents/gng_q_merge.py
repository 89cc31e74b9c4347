"""GNG-Q+ that merges neighbours whose Q-vectors agree: the future work of Baumann et al."""

import math
from typing import NamedTuple

from adaptrl.agents.gng.neurons import Neurons
from adaptrl.agents.gng_q_plus import Settings as GngQPlusSettings
from adaptrl.core.arrays import Array, zeros
from adaptrl.core.jit import compiled, kernel
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Count, Fraction

REVISION = 1


@kernel
def value_range(neurons: Neurons) -> float:
    """The difference between the highest and the lowest of the neurons' best values."""
    low, high = math.inf, -math.inf
    for neuron in range(neurons.size()):
        value = neurons.q(neuron, neurons.policy(neuron))
        low, high = min(low, value), max(high, value)
    return high - low


@compiled
class Merging(NamedTuple):
    """The end-of-episode hook that merges the most alike pair of neighbouring neurons."""

    calm: Array  # one number: episodes since a merge, or since the gas last asked for refinement
    merge_every: int
    tolerance: float
    rare_share: float

    def finish(self, neurons: Neurons, rng: Rng) -> None:
        """Merge a pair once the gas has settled. Before a policy forms, all values agree."""
        errors = 0.0
        for neuron in range(neurons.size()):
            errors += neurons.error(neuron)
        self.calm[0] = 0 if errors > neurons.size() else self.calm[0] + 1
        if self.calm[0] >= self.merge_every and self.merge_best_pair(neurons):
            self.calm[0] = 0

    def merge_best_pair(self, neurons: Neurons) -> bool:
        """Merge the cheapest pair of neighbours of one policy. Returns whether there was one."""
        allowed_gap = self.tolerance * value_range(neurons)
        if not allowed_gap > 0:
            return False
        least, kept, merged = 1.0, 0, 0
        for a in range(neurons.size()):
            for place in range(neurons.degree(a)):
                b = neurons.neighbour(a, place)
                if a < b and neurons.policy(a) == neurons.policy(b):
                    cost = self.cost(neurons, a, b, allowed_gap)
                    if cost < least:
                        least, kept, merged = cost, a, b
        neurons.merge(kept, merged)
        return kept != merged

    def cost(self, neurons: Neurons, a: int, b: int, allowed_gap: float) -> float:
        """The cost of a merge: below 1 if the Q-vectors agree, or one has too few visits."""
        gap = 0.0
        for action in range(neurons.actions()):
            gap = max(gap, abs(neurons.q(a, action) - neurons.q(b, action)))
        visits_a, visits_b = neurons.visits(a), neurons.visits(b)
        visit_ratio = min(visits_a, visits_b) / max(visits_a, visits_b, 1.0)
        return min(gap / allowed_gap, visit_ratio / self.rare_share)


class Settings(GngQPlusSettings):
    """The settings of GNG-Q+, and those of merging."""

    merge_every: Count
    merge_tolerance: Fraction
    rare_share: Fraction

    def episode_end(self) -> Merging:
        return Merging(zeros(1, int), self.merge_every, self.merge_tolerance, self.rare_share)
