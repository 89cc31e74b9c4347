"""The range of an axis's readings without its strays, such as a sensor's 9999 for "no value".

A stray is one of a few distinct values at either end that lie far apart from all other readings.
So it is enough to count the outermost values, and no reading needs to be stored or sorted.
"""

import math
from typing import NamedTuple

import numpy as np

from adaptrl.core.arrays import Array, zeros
from adaptrl.core.jit import compiled

BOTTOM, TOP = 0, 1
KEPT = 8  # distinct values at each end; all but the innermost may be strays
STRAY_SHARE = 1 / 3  # at most this share of the readings are strays at each end
STRAY_GAP = 10.0  # a stray is more than so many ranges of the other readings away from them


@compiled
class Extremes(NamedTuple):
    """The outermost distinct readings of each axis, with how often each came."""

    values: Array  # (axes, ends, KEPT), the outermost first. Those at the BOTTOM are negated.
    counts: Array

    def clear(self) -> None:
        """Forget all readings."""
        self.values.fill(-math.inf)
        self.counts.fill(0)

    def is_empty(self, axis: int) -> bool:
        """Whether an axis has had no reading."""
        return bool(self.counts[axis, TOP, 0] == 0)

    def add(self, axis: int, reading: float) -> None:
        """Take note of one reading of an axis."""
        self.rank(axis, BOTTOM, -reading)
        self.rank(axis, TOP, reading)

    def rank(self, axis: int, end: int, value: float) -> None:
        """Count a value if it is among the highest of one end."""
        values, counts = self.values[axis, end], self.counts[axis, end]
        if not value >= values[KEPT - 1]:
            return
        place = 0
        while value < values[place]:
            place += 1
        if value > values[place]:
            for later in range(KEPT - 1, place, -1):
                values[later], counts[later] = values[later - 1], counts[later - 1]
            values[place], counts[place] = value, 0
        counts[place] += 1

    def usual_range(self, axis: int, readings: int) -> tuple[float, float]:
        """The least and the most of an axis's readings, strays aside. `readings` is their number.

        It sets aside all that might be strays, and takes back the nearest until a wide gap comes.
        The two results are equal only if all readings are.
        """
        bottom, top = self.suspects(axis, BOTTOM, readings), self.suspects(axis, TOP, readings)
        while True:
            least, most = -self.values[axis, BOTTOM, bottom], self.values[axis, TOP, top]
            below, above = self.gap(axis, BOTTOM, bottom), self.gap(axis, TOP, top)
            gap = min(below, above)
            if gap == math.inf or (least < most and gap > STRAY_GAP * (most - least)):
                return float(least), float(most)
            if below < above:
                bottom -= 1
            else:
                top -= 1

    def suspects(self, axis: int, end: int, readings: int) -> int:
        """How many of the outermost values at one end are rare enough to be strays."""
        count = 0
        for place in range(KEPT - 1):
            count += self.counts[axis, end, place]
            if count > STRAY_SHARE * readings:
                return place
        return KEPT - 1

    def gap(self, axis: int, end: int, place: int) -> float:
        """The distance from a value to the next one outwards; infinite for the outermost."""
        if place == 0:
            return math.inf
        return float(self.values[axis, end, place - 1] - self.values[axis, end, place])


def new_extremes(dims: int) -> Extremes:
    """`Extremes` for so many axes, without readings."""
    extremes = Extremes(zeros((dims, 2, KEPT)), zeros((dims, 2, KEPT), np.int64))
    extremes.clear()
    return extremes
