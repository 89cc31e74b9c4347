"""Where the tiles of staggered tilings lie among the weights (Sutton 1996).

Each tiling is shifted against the others. It may span only some axes, and gives each category a
tile of its own. If the tiles outnumber the room for them, they are hashed.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from adaptrl.agents.tiles import ALMOST_ONE
from adaptrl.core.arrays import Array, Constant, State
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled
from adaptrl.core.rng import Rng

MAX_WEIGHTS = 2**21  # unless a setting gives another number


@compiled
class Layout(NamedTuple):
    """The geometry of the tilings, and the map from their tiles to slots of weights."""

    density: Constant  # (tilings, dims): tiles per unit, or 0 along an axis that is not spanned
    offsets: Constant  # (tilings, dims): in tile widths
    strides: Constant  # (tilings, dims): from a tile's slot to its neighbour's; random if hashed
    firsts: Constant  # each tiling's first slot
    tops: State  # the highest place on each axis
    slots: int
    is_hashed: bool

    def find(self, state: State, active: Array, actions: int) -> None:
        """Write, for each tiling, where the weights of a state's tile begin."""
        for tiling in range(len(active)):
            slot = self.firsts[tiling]
            for i in range(len(state)):
                place = min(state[i], self.tops[i]) * self.density[tiling, i]
                slot += math.floor(place + self.offsets[tiling, i]) * self.strides[tiling, i]
            if self.is_hashed:
                slot %= self.slots
            active[tiling] = slot * actions


class Tiling(NamedTuple):
    """The settings that a `Layout` follows from."""

    tilings: int
    tiles: float  # to a unit of length
    axes: int | None  # that one tiling spans; None: all
    max_weights: int | None

    def sides(self, space: Space) -> list[int]:
        """The tiles along each axis. A shifted tiling needs one more to cover it."""
        return [count or math.ceil(self.tiles) + 1 for count in space.counts]

    def spans_all_axes(self, space: Space) -> bool:
        return self.axes is None or self.axes >= space.dims

    def is_hashed(self, space: Space) -> bool:
        """Whether tiles share slots by a hash, and do not each get one."""
        if any(space.unbounded) or not self.spans_all_axes(space):
            return True
        if not (self.max_weights or space.categories):
            return False
        return self.tilings * math.prod(self.sides(space)) > self.max_slots(space)

    def max_slots(self, space: Space) -> int:
        """How many slots fit into the allowed weights. A slot has a weight for each action."""
        return (self.max_weights or MAX_WEIGHTS) // space.actions

    def slots(self, space: Space) -> int:
        """The number of slots of all tilings together."""
        if self.is_hashed(space):
            return self.max_slots(space)
        return self.tilings * math.prod(self.sides(space))

    def spanned(self, space: Space, rng: Rng) -> Array:
        """Which axes each tiling spans. They are dealt like cards, so that all come up as often."""
        if self.spans_all_axes(space):
            return np.ones((self.tilings, space.dims), bool)
        spanned = np.zeros((self.tilings, space.dims), bool)
        for row in spanned:
            tie_breakers = [rng.random() for _ in range(space.dims)]
            least_used_first = np.argsort(spanned.sum(axis=0) + tie_breakers)
            row[least_used_first[: self.axes]] = True
        return spanned

    def offsets(self, space: Space) -> Array:
        """Each tiling's shift along each axis, in tile widths. Categories are not shifted."""
        # Asymmetric offsets: the odd numbers, in units of 1 / tilings. One that shares a factor
        # with the number of tilings would give its axis fewer distinct offsets.
        usable = (n for n in itertools.count(1, 2) if math.gcd(n, self.tilings) == 1)
        odd = list(itertools.islice(usable, space.dims))
        offsets = np.outer(np.arange(self.tilings), odd) % self.tilings / self.tilings
        return np.where(space.counts, 0.0, offsets)

    def layout(self, space: Space, rng: Rng) -> Layout:
        """Lay out the tilings. `rng` chooses the axes that each spans, and its hash."""
        slots = self.slots(space)
        is_hashed = self.is_hashed(space)
        tiles = [float(count or self.tiles) for count in space.counts]
        density = np.where(self.spanned(space, rng), tiles, 0.0)
        firsts = np.zeros(self.tilings, int)
        strides = np.zeros((self.tilings, space.dims), int)
        sides = self.sides(space)
        for tiling in range(self.tilings):
            if is_hashed:
                firsts[tiling] = rng.below(slots)
                strides[tiling] = [rng.below(slots) for _ in range(space.dims)]
            else:
                firsts[tiling] = tiling * math.prod(sides)
                strides[tiling] = [math.prod(sides[axis + 1 :]) for axis in range(space.dims)]
        tops = tuple(math.inf if is_open else ALMOST_ONE for is_open in space.unbounded)
        return Layout(density, self.offsets(space), strides, firsts, tops, slots, is_hashed)
