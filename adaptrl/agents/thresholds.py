"""Thresholds on values or errors: a given number, or a share of the size of the env's rewards."""

import math
from typing import NamedTuple

from adaptrl.core.arrays import Array, records
from adaptrl.core.jit import compiled

# Rewards that vary smoothly come ever closer to 0, and must not take the threshold with them.
LEAST_SHARE_OF_LARGEST = 1e-3


@compiled
class FixedThreshold(NamedTuple):
    """A threshold that a setting gives as a number. It ignores the rewards."""

    number: float

    def notice(self, reward: float) -> None:
        pass

    def value(self) -> float:
        return self.number


@compiled
class RelativeThreshold(NamedTuple):
    """A share of the smallest reward so far, by size and other than 0.

    That is the finest difference that the task rewards. The mean or the largest would hide a
    step's cost behind a rare prize or penalty.
    """

    share: float
    sizes: Array  # one record

    def notice(self, reward: float) -> None:
        """Take a reward into account."""
        if reward != 0:
            sizes = self.sizes[0]
            sizes.smallest = min(sizes.smallest, abs(reward))
            sizes.largest = max(sizes.largest, abs(reward))

    def value(self) -> float:
        sizes = self.sizes[0]
        if sizes.largest == 0:  # all values and errors are still 0, so any unit will do
            return self.share
        return self.share * float(max(sizes.smallest, LEAST_SHARE_OF_LARGEST * sizes.largest))


Threshold = FixedThreshold | RelativeThreshold


def new_threshold(setting: float | None, share: float) -> Threshold:
    """The number that a setting gives or, if it is null, that `share` of the smallest reward."""
    if setting is not None:
        return FixedThreshold(setting)
    sizes = records(1, smallest=float, largest=float)
    sizes[0].smallest = math.inf
    return RelativeThreshold(share, sizes)
