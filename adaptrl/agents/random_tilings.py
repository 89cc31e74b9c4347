"""Tile coding whose tilings all differ: from coarse to fine, and each with proportions of its own.

Tiles are measured in spans, one for each axis, and are hashed, so a tiling's memory does not depend
on the dimensions. Weights are float32, as a step's time goes on fetching them.
"""

import math
from typing import NamedTuple

import numpy as np

from adaptrl.core.arrays import Array, Cell, State, within, zeros
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled
from adaptrl.core.jit.simd import BLOCK, add_to_blocks, sum_blocks
from adaptrl.core.rng import Rng

MAX_AXIS_BITS = 5.5
MAX_CATEGORY_BITS = 3.0  # what an axis of categories costs a tiling, however many it has
UNEVENNESS = 0.3  # 0 would share a tiling's bits equally among the axes
REACH = 16.0  # in spans from the centre; a state beyond counts as the nearest one within
SLOT_BITS, MAX_WEIGHTS = 11, 2**24  # a tiling has fewer slots only if there are many actions
# Every share is a whole number of such parts of 1. Unlike floats, those are summed many at once.
GRAINS = 2**29


@compiled
class RandomTilings(NamedTuple):
    weights: Array  # flat: (tiling, slot, action)
    visits: Array  # flat: (tiling, slot)
    centre: Array  # (dims,), as is the next
    span: Array
    density: Array  # (dims, tilings), as are the next two: tiles to a span
    offsets: Array
    multipliers: Array  # of the hash
    slots: Array  # (tilings,), as are the next two: the slots of the state seen last
    active: Array  # where their weights begin
    shares: Array  # their parts in an update
    sums: Array  # a value for each action, padded to whole blocks
    slot_bits: int
    counts: Cell  # each axis's categories, or 0 for a line

    def scratch(self) -> tuple[Array, ...]:
        return self.slots, self.active, self.shares, self.sums

    def indices_fit(self) -> bool:
        return within(self.density, 0, 2**MAX_AXIS_BITS) and within(self.offsets, 0, 1)

    def draw(self, coarsest: float, finest: float, rng: Rng) -> None:
        """Draw new tilings, with zero weights. One of b bits has about 2^b tiles in the spans."""
        dims, tilings = self.density.shape
        self.weights.fill(0.0)
        self.visits.fill(0.0)
        for tiling in range(tilings):
            bits, total = coarsest + (finest - coarsest) * (tiling + 0.5) / tilings, 0.0
            for axis in range(dims):
                self.density[axis, tiling] = (-math.log(1.0 - rng.random())) ** UNEVENNESS
                total += float(self.density[axis, tiling])
            for axis in range(dims):
                share = float(self.density[axis, tiling]) / total
                self.density[axis, tiling] = 2.0 ** min(bits * share, MAX_AXIS_BITS) - 1.0
                self.offsets[axis, tiling] = chance = rng.random()
                if self.counts[axis]:  # it tells all categories apart, or none
                    cost = min(math.log2(self.counts[axis]), MAX_CATEGORY_BITS)
                    self.density[axis, tiling] = bits * share >= chance * cost
                    self.offsets[axis, tiling] = 0.0
                self.multipliers[axis, tiling] = 2 * rng.below(2**31) + 1

    def follow(self, other: "RandomTilings", rate: float) -> None:
        """Take the tilings of another, and move the weights to its own: all the way, at rate 1."""
        for axis in range(len(self.span)):
            self.centre[axis], self.span[axis] = other.centre[axis], other.span[axis]
            for tiling in range(len(self.active)):
                self.density[axis, tiling] = other.density[axis, tiling]
                self.offsets[axis, tiling] = other.offsets[axis, tiling]
                self.multipliers[axis, tiling] = other.multipliers[axis, tiling]
        kept, taken = np.float32(1 - rate), np.float32(rate)
        for n in range(len(self.weights)):
            self.weights[n] = kept * self.weights[n] + taken * other.weights[n]

    def see(self, state: State, values: Array) -> None:
        """Find a state's tiles, and from them each action's value."""
        self.find_tiles(state)
        for first in range(0, len(values), BLOCK):
            sum_blocks(self.weights[first:], self.active, self.sums[first:])
        for action in range(len(values)):
            values[action] = self.sums[action]

    def find_tiles(self, state: State) -> None:
        # All in 32 bits, with the tilings innermost, so that the compiler does eight at once.
        active, shift = self.active, np.uint32(32 - self.slot_bits)
        active.fill(0)
        for axis in range(len(state)):
            spans = (state[axis] - self.centre[axis]) / self.span[axis]
            place = np.float32(min(spans, REACH) + REACH if spans > -REACH else 0.0)
            if self.counts[axis]:  # float32 holds whole numbers up to 2^24
                place = np.float32(int(state[axis] * self.counts[axis]) % 2**24)
            for tiling in range(len(active)):
                tile = np.int32(place * self.density[axis, tiling] + self.offsets[axis, tiling])
                mixed = np.multiply(np.uint32(tile), self.multipliers[axis, tiling])
                active[tiling] = np.add(active[tiling], mixed)
        for tiling in range(len(active)):
            slot = np.uint32(tiling << self.slot_bits) + (active[tiling] >> shift)
            self.slots[tiling], active[tiling] = slot, slot * np.uint32(len(self.sums))

    def visit(self, state: State) -> None:
        self.find_tiles(state)
        for tiling in range(len(self.slots)):
            self.visits[self.slots[tiling]] += np.float32(1)

    def add(self, changes: Array) -> None:
        """Change each action's value in the state seen last.

        A tile's share is in proportion to (1 + visits)^-1/4. So what is new goes mostly into
        tiles that are rarely met, and disturbs little of what the others have learned.
        """
        shares, one, grains = self.shares, np.float32(1), 0
        for tiling in range(len(shares)):
            shares[tiling] = self.visits[self.slots[tiling]]
        for tiling in range(len(shares)):  # a loop of its own, to be done eight at once
            shares[tiling] = one / np.sqrt(np.sqrt(one + shares[tiling]))
            grains += int(np.int32(shares[tiling] * np.float32(GRAINS)))
        total = grains / GRAINS
        for action in range(len(self.sums)):
            self.sums[action] = changes[action] / total if action < len(changes) else 0.0
        for first in range(0, len(changes), BLOCK):
            add_to_blocks(self.weights[first:], self.active, self.sums[first:], shares)


def new_tilings(tilings: int, space: Space) -> RandomTilings:
    dims, width = space.dims, BLOCK * math.ceil(space.actions / BLOCK)
    slot_bits = min(SLOT_BITS, int(math.log2(MAX_WEIGHTS / (tilings * width))))
    return RandomTilings(
        weights=zeros((tilings << slot_bits) * width, np.float32),
        visits=zeros(tilings << slot_bits, np.float32),
        centre=np.full(dims, 0.5),
        span=np.ones(dims),
        density=zeros((dims, tilings), np.float32),
        offsets=zeros((dims, tilings), np.float32),
        multipliers=zeros((dims, tilings), np.uint32),
        slots=zeros(tilings, np.uint32),
        active=zeros(tilings, np.uint32),
        shares=zeros(tilings, np.float32),
        sums=zeros(width, np.float32),
        slot_bits=slot_bits,
        counts=space.counts,
    )
