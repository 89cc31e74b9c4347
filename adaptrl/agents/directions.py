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

GRADIENT_SHARE = 0.5  # the share of directions that are gradients; the others are single axes
LEAST_RELEVANCE = 0.1  # so that an axis which has not mattered yet can still come to matter


@kernel
def first_direction(cut: int) -> int:
    """Where a cut's directions begin in the pool: tiling t uses number t + first_direction(cut).

    A cut's directions thus lie side by side for all tilings, and the processor takes many at once.
    The gaps all differ, so that two tilings have few directions in common.
    """
    return cut * (cut + 1) // 2


@compiled
class Directions(NamedTuple):
    """A pool of directions, from which each tiling takes `cuts`. It is empty if that is 0."""

    vectors: Array  # (dims, pool); the state is measured in spans from the centre
    relevance: Array  # (dims,), with a sum of 1: how much the value depends on each axis
    places: Array  # (pool,): how far the state seen last lies along each direction
    counts: Constant  # each axis's number of categories; only continuous axes (0) take part
    cuts: int
    focus: float  # each component of a gradient is multiplied by its axis's relevance^focus

    def scratch(self) -> tuple[Array, ...]:
        return (self.places,)

    def advance(self, axis: int, spans: float) -> None:
        """Add one axis's term to the `places`, for a state that lies `spans` from the centre."""
        for n in range(len(self.places)):
            self.places[n] += np.float32(spans) * self.vectors[axis, n]

    def choose(self, rng: Rng) -> None:
        """Turn the gradients in `vectors` into unit directions, replacing some by single axes."""
        dims, pool = self.vectors.shape
        self.measure_relevance()
        for n in range(pool):
            if rng.random() < GRADIENT_SHARE and self.length(n) > 0:
                for axis in range(dims):
                    self.vectors[axis, n] *= self.relevance[axis] ** self.focus
                self.stretch(n, 1 / self.length(n))
            else:
                chosen = self.random_axis(rng)
                for axis in range(dims):
                    self.vectors[axis, n] = 1.0 if axis == chosen else 0.0

    def length(self, n: int) -> float:
        """The Euclidean length of vector n."""
        squares = 0.0
        for axis in range(len(self.vectors)):
            squares += float(self.vectors[axis, n]) ** 2
        return math.sqrt(squares)

    def measure_relevance(self) -> None:
        """Set `relevance` to each axis's share of the gradients in `vectors`."""
        dims, pool = self.vectors.shape
        self.relevance.fill(0.0)
        for n in range(pool):
            length = self.length(n)
            if length:  # dividing by it keeps a few steep gradients from deciding alone
                for axis in range(dims):
                    self.relevance[axis] += float(self.vectors[axis, n]) ** 2 / length
        total = 0.0
        continuous_axes = 0
        for axis in range(dims):
            self.relevance[axis] = math.sqrt(self.relevance[axis])
            total += self.relevance[axis]
            if self.counts[axis] == 0:
                continuous_axes += 1
        for axis in range(dims):
            uniform = 0.0 if self.counts[axis] else 1 / continuous_axes
            measured = self.relevance[axis] / total if total else uniform
            self.relevance[axis] = LEAST_RELEVANCE * uniform + (1 - LEAST_RELEVANCE) * measured

    def random_axis(self, rng: Rng) -> int:
        """Draw an axis with the probability of its relevance, or -1 if all are categorical."""
        point = rng.random()
        for axis in range(len(self.relevance)):
            point -= self.relevance[axis]
            if point < 0:
                return axis
        return -1

    def stretch(self, n: int, factor: float) -> None:
        """Multiply vector n by a factor."""
        for axis in range(len(self.vectors)):
            self.vectors[axis, n] *= factor

    def copy(self, source: "Directions") -> None:
        """Take over the vectors and the relevance of `source`."""
        for axis in range(len(self.vectors)):
            self.relevance[axis] = source.relevance[axis]
            for n in range(len(self.places)):
                self.vectors[axis, n] = source.vectors[axis, n]


def new_directions(cuts: int, focus: float, tilings: int, space: Space) -> Directions:
    """A pool of zero vectors, large enough for each tiling to take `cuts` of them."""
    pool = tilings + first_direction(cuts - 1) if cuts else 0
    vectors = zeros((space.dims, pool), np.float32)
    places = zeros(pool, np.float32)
    return Directions(vectors, zeros(space.dims), places, np.array(space.counts), cuts, focus)
