"""Tile coding whose tilings all differ: from coarse to fine, and each with proportions of its own.

Tiles are measured in spans, one for each axis, and are hashed, so a tiling's memory does not depend
on the dimensions. Weights are float32, as a step's time goes on fetching them.

A tiling is made of cuts, each a set of parallel edges. It has a cut along each axis or, if it has
`Directions`, along some of those and along each axis of categories.
"""

import math
from typing import NamedTuple

import numpy as np

from adaptrl.agents.directions import Directions, first_direction, new_directions
from adaptrl.core.arrays import Array, Constant, State, within, zeros
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled
from adaptrl.core.jit.simd import Block, add_to_blocks, sum_blocks
from adaptrl.core.rng import Rng

MAX_CUT_BITS = 5.5
MAX_CATEGORY_BITS = 3.0  # what an axis of categories costs a tiling, however many it has
UNEVENNESS = 0.3  # 0 would share a tiling's bits equally among its cuts
REACH = 16.0  # in spans from the centre; a state beyond counts as the nearest one within
SLOT_BITS, MAX_WEIGHTS = 11, 2**24  # a tiling has fewer slots only if there are many actions
# Every share is a whole number of such parts of 1. Unlike floats, those are summed many at once.
GRAINS = 2**29
BLOCKS = range(4, 33, 4)  # the numbers of weights that may be added at once


@compiled
class RandomTilings(NamedTuple):
    weights: Array  # flat: (tiling, slot, value)
    visits: Array  # flat: (tiling, slot)
    centre: Array  # (dims,), as is the next
    span: Array
    directions: Directions
    # A row for the cut along each axis, and then one for each cut along a direction.
    density: Array  # (cuts, tilings), as are the next two: tiles to a span
    offsets: Array
    multipliers: Array  # of the hash
    slots: Array  # (tilings,), as are the next two: the slots of the state seen last
    active: Array  # where their weights begin
    shares: Array  # their parts in an update
    sums: Array  # the values, padded to whole blocks
    block: Block
    slot_bits: int
    counts: Constant  # each axis's categories, or 0 for a line
    favour_rare: bool

    def scratch(self) -> tuple[Array, ...]:
        return self.slots, self.active, self.shares, self.sums

    def indices_fit(self) -> bool:
        return within(self.density, 0, 2**MAX_CUT_BITS) and within(self.offsets, 0, 1)

    def categories(self, cut: int) -> int:
        return int(self.counts[cut]) if cut < len(self.counts) else 0

    def is_used(self, cut: int) -> bool:
        """Whether the tilings have a cut. Directions take the place of the axes that are lines."""
        return cut >= len(self.counts) or self.counts[cut] > 0 or self.directions.cuts == 0

    def draw(self, coarsest: float, finest: float, rng: Rng) -> None:
        """Draw new tilings, with zero weights. One of b bits has about 2^b tiles in the spans."""
        cuts, tilings = self.density.shape
        self.weights.fill(0.0)
        self.visits.fill(0.0)
        for tiling in range(tilings):
            bits, total = coarsest + (finest - coarsest) * (tiling + 0.5) / tilings, 0.0
            for cut in range(cuts):
                portion = (-math.log(1.0 - rng.random())) ** UNEVENNESS
                self.density[cut, tiling] = portion * self.is_used(cut)
                total += float(self.density[cut, tiling])
            for cut in range(cuts):
                share = float(self.density[cut, tiling]) / total
                self.density[cut, tiling] = 2.0 ** min(bits * share, MAX_CUT_BITS) - 1.0
                self.offsets[cut, tiling] = chance = rng.random()
                if self.categories(cut):  # it tells all categories apart, or none
                    cost = min(math.log2(self.categories(cut)), MAX_CATEGORY_BITS)
                    self.density[cut, tiling] = bits * share >= chance * cost
                    self.offsets[cut, tiling] = 0.0
                self.multipliers[cut, tiling] = 2 * rng.below(2**31) + 1

    def follow(self, other: "RandomTilings", rate: float) -> None:
        """Take the tilings of another, and move the weights to its own: all the way, at rate 1."""
        self.directions.copy(other.directions)
        for axis in range(len(self.span)):
            self.centre[axis], self.span[axis] = other.centre[axis], other.span[axis]
        for cut in range(len(self.density)):
            for tiling in range(len(self.active)):
                self.density[cut, tiling] = other.density[cut, tiling]
                self.offsets[cut, tiling] = other.offsets[cut, tiling]
                self.multipliers[cut, tiling] = other.multipliers[cut, tiling]
        kept, taken = np.float32(1 - rate), np.float32(rate)
        for n in range(len(self.weights)):
            self.weights[n] = kept * self.weights[n] + taken * other.weights[n]

    def see(self, state: State | Array, values: Array) -> None:
        """Find a state's tiles, and sum their weights."""
        self.find_tiles(state)
        for first in range(0, len(values), len(self.block)):
            sum_blocks(self.block, self.weights[first:], self.active, self.sums[first:])
        for n in range(len(values)):
            values[n] = self.sums[n]

    def spans(self, axis: int, x: float) -> float:
        """How many spans from the centre a place on an axis lies, within the reach."""
        spans = float((x - self.centre[axis]) / self.span[axis])
        return min(spans, REACH) if spans > -REACH else -REACH

    def find_tiles(self, state: State | Array) -> None:
        # All in 32 bits, with the tilings innermost, so that the compiler does eight at once.
        active, places = self.active, self.directions.places
        active.fill(0)
        places.fill(0.0)
        for axis in range(len(state)):
            spans = self.spans(axis, state[axis])
            if not self.is_used(axis):
                self.directions.advance(axis, spans)
                continue
            place = np.float32(spans + REACH)
            if self.counts[axis]:  # float32 holds whole numbers up to 2^24
                place = np.float32(int(state[axis] * self.counts[axis]) % 2**24)
            for tiling in range(len(active)):
                self.hash_in(axis, tiling, place)
        for n in range(len(places)):
            places[n] = min(
                max(places[n] + np.float32(REACH), np.float32(0)), np.float32(2 * REACH)
            )
        for cut in range(self.directions.cuts):
            own_places = places[first_direction(cut) :]
            for tiling in range(len(active)):
                self.hash_in(len(state) + cut, tiling, own_places[tiling])
        shift = np.uint32(32 - self.slot_bits)
        for tiling in range(len(active)):
            slot = np.uint32(tiling << self.slot_bits) + (active[tiling] >> shift)
            self.slots[tiling], active[tiling] = slot, slot * np.uint32(len(self.sums))

    def hash_in(self, cut: int, tiling: int, place: np.float32) -> None:
        """Add to a tiling's hash the number of the tile in which a place lies along a cut."""
        tile = np.int32(place * self.density[cut, tiling] + self.offsets[cut, tiling])
        mixed = np.multiply(np.uint32(tile), self.multipliers[cut, tiling])
        self.active[tiling] = np.add(self.active[tiling], mixed)

    def visit(self, state: Array) -> None:
        self.find_tiles(state)
        for tiling in range(len(self.slots)):
            self.visits[self.slots[tiling]] += np.float32(1)

    def add(self, changes: Array) -> None:
        """Change the values of the state seen last."""
        total = self.share_by_rarity() if self.favour_rare else self.share_equally()
        for n in range(len(self.sums)):
            self.sums[n] = changes[n] / total if n < len(changes) else 0.0
        for first in range(0, len(changes), len(self.block)):
            weights, sums = self.weights[first:], self.sums[first:]
            add_to_blocks(self.block, weights, self.active, sums, self.shares)

    def share_equally(self) -> float:
        self.shares.fill(1.0)
        return float(len(self.shares))

    def share_by_rarity(self) -> float:
        """Give each tile a share of (1 + visits)^-1/4, and return their sum.

        So what is new goes mostly into tiles that are rarely met, and disturbs little of what the
        others have learned.
        """
        shares, one, grains = self.shares, np.float32(1), 0
        for tiling in range(len(shares)):
            shares[tiling] = self.visits[self.slots[tiling]]
        for tiling in range(len(shares)):  # a loop of its own, to be done eight at once
            shares[tiling] = one / np.sqrt(np.sqrt(one + shares[tiling]))
            grains += int(np.int32(shares[tiling] * np.float32(GRAINS)))
        return grains / GRAINS


def new_tilings(
    tilings: int,
    space: Space,
    values: int,
    favour_rare: bool,
    directions: int = 0,
    focus: float = 0.0,
) -> RandomTilings:
    """Tilings with so many values in a tile, and so many cuts along directions. None is drawn."""
    width, cuts = BLOCKS[0] * math.ceil(values / BLOCKS[0]), space.dims + directions
    slot_bits = min(SLOT_BITS, int(math.log2(MAX_WEIGHTS / (tilings * width))))
    return RandomTilings(
        weights=zeros((tilings << slot_bits) * width, np.float32),
        visits=zeros(tilings << slot_bits, np.float32),
        centre=np.full(space.dims, 0.5),
        span=np.ones(space.dims),
        directions=new_directions(directions, focus, tilings, space),
        density=zeros((cuts, tilings), np.float32),
        offsets=zeros((cuts, tilings), np.float32),
        multipliers=zeros((cuts, tilings), np.uint32),
        slots=zeros(tilings, np.uint32),
        active=zeros(tilings, np.uint32),
        shares=zeros(tilings, np.float32),
        sums=zeros(width, np.float32),
        block=(0,) * max(block for block in BLOCKS if width % block == 0),
        slot_bits=slot_bits,
        counts=np.array(space.counts),
        favour_rare=favour_rare,
    )
