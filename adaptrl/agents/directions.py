"""The directions along which `multiscale` cuts a space of many dimensions.

They are those in which the learned value changes. The idea is that of the expected gradient outer
product, as in Baptista, O'Reilly and Xie, "TrIM: Transformed Iterative Mondrian Forests".
"""

import math
from typing import NamedTuple

import numpy as np

from adaptrl.core.arrays import Array, Constant, zeros
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled, kernel
from adaptrl.core.rng import Rng

SLANTED = 0.5  # the share of directions that are gradients; the others are single axes
LEAST_RELEVANCE = 0.1  # so that an axis which has not mattered yet can still come to matter


@kernel
def first_direction(cut: int) -> int:
    """Cut number k of tiling t goes along the direction t + first_direction(k).

    So a cut's directions lie side by side for all tilings, and the processor takes many at once.
    The gaps all differ, so that two tilings have few directions in common.
    """
    return cut * (cut + 1) // 2


@compiled
class Directions(NamedTuple):
    """A pool of directions, from which each tiling takes `cuts`. It is empty if that is 0."""

    vectors: Array  # (dims, pool); the state is measured in spans from the centre
    relevance: Array  # (dims,), with a sum of 1: how much the value depends on each axis
    places: Array  # (pool,): how far the state seen last lies along each direction
    counts: Constant  # each axis's categories, or 0 for a line; only lines take part
    cuts: int
    focus: float  # the power of its relevance by which a gradient's part along an axis is weighed

    def scratch(self) -> tuple[Array, ...]:
        return (self.places,)

    def advance(self, axis: int, spans: float) -> None:
        """Move the `places` by a distance along an axis."""
        for n in range(len(self.places)):
            self.places[n] += np.float32(spans) * self.vectors[axis, n]

    def choose(self, rng: Rng) -> None:
        """Turn `vectors` from gradients into directions: each stays, or gives way to an axis."""
        dims, pool = self.vectors.shape
        self.relevance.fill(0.0)
        for n in range(pool):
            length = self.length(n)
            for axis in range(dims if length else 0):  # by the length, lest a few cliffs decide
                self.relevance[axis] += float(self.vectors[axis, n]) ** 2 / length
        self.weigh()
        for n in range(pool):
            if rng.random() < SLANTED and self.length(n) > 0:
                for axis in range(dims):
                    self.vectors[axis, n] *= self.relevance[axis] ** self.focus
                self.stretch(n, 1 / self.length(n))
            else:
                chosen = self.random_axis(rng)
                for axis in range(dims):
                    self.vectors[axis, n] = axis == chosen

    def length(self, n: int) -> float:
        squares = 0.0
        for axis in range(len(self.vectors)):
            squares += float(self.vectors[axis, n]) ** 2
        return math.sqrt(squares)

    def weigh(self) -> None:
        """Turn `relevance` from sums of squares into shares."""
        total = lines = 0.0
        for axis in range(len(self.counts)):
            self.relevance[axis] = math.sqrt(self.relevance[axis])
            total, lines = total + self.relevance[axis], lines + (self.counts[axis] == 0)
        for axis in range(len(self.counts)):
            even = 0.0 if self.counts[axis] else 1 / lines
            found = self.relevance[axis] / total if total else even
            self.relevance[axis] = LEAST_RELEVANCE * even + (1 - LEAST_RELEVANCE) * found

    def random_axis(self, rng: Rng) -> int:
        """An axis, by its relevance. If none has any, it is -1."""
        point = rng.random()
        for axis in range(len(self.relevance)):
            point -= self.relevance[axis]
            if point < 0:
                return axis
        return -1

    def stretch(self, n: int, factor: float) -> None:
        for axis in range(len(self.vectors)):
            self.vectors[axis, n] *= factor

    def copy(self, other: "Directions") -> None:
        for axis in range(len(self.vectors)):
            self.relevance[axis] = other.relevance[axis]
            for n in range(len(self.places)):
                self.vectors[axis, n] = other.vectors[axis, n]


def new_directions(cuts: int, focus: float, tilings: int, space: Space) -> Directions:
    pool = tilings + first_direction(cuts - 1) if cuts else 0
    vectors, places = zeros((space.dims, pool), np.float32), zeros(pool, np.float32)
    return Directions(vectors, zeros(space.dims), places, np.array(space.counts), cuts, focus)
