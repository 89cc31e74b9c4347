"""Eligibility traces over many weights, of which few are ever eligible at once."""

from typing import Annotated, NamedTuple

import numpy as np

from adaptrl.core.arrays import Array, Grows, zeros
from adaptrl.core.jit import compiled

PerWeight = Annotated[Array, Grows("weights")]


@compiled
class Traces(NamedTuple):
    """A trace for each weight, and a list of those that are not zero, so a step skips the rest."""

    eligibility: PerWeight
    listed: Annotated[Array, Grows("listed")]  # the weights whose eligibility is not zero
    length: Array  # one number: how many are listed
    decay: float  # γλ
    floor: float  # a trace is dropped once it is no larger

    def scratch(self) -> tuple[Array, ...]:
        return self.eligibility, self.listed, self.length

    def indices_fit(self) -> bool:
        eligible = np.flatnonzero(self.eligibility)
        return (
            len(self.listed) > len(self.eligibility)
            and self.length[0] == len(eligible)
            and np.array_equal(np.sort(self.listed[: len(eligible)]), eligible)
        )

    def set(self, weight: int, eligibility: float) -> None:
        """Give a weight a positive eligibility."""
        # Always written, but counted only if it is new. A branch here slows `cmac` by about 15%.
        self.listed[self.length[0]] = weight
        self.length[0] += self.eligibility[weight] == 0.0
        self.eligibility[weight] = eligibility

    def clear(self) -> None:
        """Set all traces to zero."""
        for n in range(self.length[0]):
            self.eligibility[self.listed[n]] = 0.0
        self.length[0] = 0

    def credit(self, weights: Array, change: float, rates: Array, own_rates: bool) -> None:
        """Add `change` times its trace (and rate, if `own_rates`) to each weight; decay traces."""
        kept = 0
        for n in range(self.length[0]):
            weight = self.listed[n]
            eligibility = self.eligibility[weight]
            weights[weight] += (rates[weight] * change if own_rates else change) * eligibility
            eligibility *= self.decay
            alive = eligibility > self.floor
            self.eligibility[weight] = eligibility if alive else 0.0
            # Always written, but counted only if alive. A branch here slows `cmac` by about 8%.
            self.listed[kept] = weight
            kept += alive
        self.length[0] = kept


def new_traces(weights: int, decay: float, floor: float) -> Traces:
    """Traces of zero for this many weights."""
    return Traces(zeros(weights), zeros(weights + 1, np.uint32), zeros(1, int), decay, floor)
