"""Tile coding with random tilings, from coarse to fine, each with its own shape of tile.

A span is the unit of length on an axis, and follows the spread of the data. Tiles are hashed into
slots, so a tiling's memory does not depend on the dimensions. Weights are float32, as most of a
step's time goes on fetching them.

A tiling is made of cuts, each a set of parallel edges. It has a cut along each axis or, if it has
`Directions`, along some of those and along each categorical axis.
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
MAX_SPANS = 16.0  # in spans from the centre; a state beyond counts as the nearest one within
SLOT_BITS = 11  # a tiling has 2^11 slots, or fewer if the weights would exceed MAX_WEIGHTS
MAX_WEIGHTS = 2**24
# Shares are summed in fixed point, because the compiler vectorises a sum of integers only.
FIXED_POINT_ONE = 2**29
BLOCKS = range(4, 33, 4)  # the numbers of weights that may be added at once


@compiled
class RandomTilings(NamedTuple):
    """Hashed tilings and their weights. `see` finds a state's tiles; `add` then updates them."""

    weights: Array  # flat: (tiling, slot, value)
    visits: Array  # flat: (tiling, slot)
    centre: Array  # (dims,)
    span: Array  # (dims,)
    directions: Directions
    # These have a row for the cut along each axis, and then one for each cut along a direction.
    density: Array  # (cuts, tilings): tiles per span
    offsets: Array  # (cuts, tilings): in tile widths
    multipliers: Array  # (cuts, tilings): of the hash
    slots: Array  # (tilings,): the slots of the state seen last
    active: Array  # (tilings,): where their weights begin
    shares: Array  # (tilings,): their shares of an update
    sums: Array  # the values, padded to whole blocks
    block: Block  # its length tells the compiler how many weights to add at once
    slot_bits: int
    counts: Constant  # each axis's number of categories, or 0 if it is continuous
    favour_rare: bool

    def scratch(self) -> tuple[Array, ...]:
        return self.slots, self.active, self.shares, self.sums

    def indices_fit(self) -> bool:
        return within(self.density, 0, 2**MAX_CUT_BITS) and within(self.offsets, 0, 1)

    def categories(self, cut: int) -> int:
        """The number of categories along a cut, or 0 if it is continuous."""
        return int(self.counts[cut]) if cut < len(self.counts) else 0

    def is_used(self, cut: int) -> bool:
        """Whether the tilings use a cut. Directions take the place of the continuous axes."""
        return cut >= len(self.counts) or self.counts[cut] > 0 or self.directions.cuts == 0

    def draw(self, coarsest: float, finest: float, rng: Rng) -> None:
        """Draw new tilings with zero weights, evenly spaced from `coarsest` to `finest` bits."""
        tilings = len(self.active)
        self.weights.fill(0.0)
        self.visits.fill(0.0)
        for tiling in range(tilings):
            bits = coarsest + (finest - coarsest) * (tiling + 0.5) / tilings
            self.draw_tiling(tiling, bits, rng)

    def draw_tiling(self, tiling: int, bits: float, rng: Rng) -> None:
        """Share `bits` among a tiling's cuts at random, for about 2^bits tiles in the spans."""
        cuts = len(self.density)
        total = 0.0
        for cut in range(cuts):  # `density` holds the portions until their total is known
            portion = (-math.log(1.0 - rng.random())) ** UNEVENNESS
            self.density[cut, tiling] = portion if self.is_used(cut) else 0.0
            total += float(self.density[cut, tiling])
        for cut in range(cuts):
            cut_bits = bits * (float(self.density[cut, tiling]) / total)
            uniform = rng.random()
            if self.categories(cut):  # the cut tells all categories apart, or none
                cost = min(math.log2(self.categories(cut)), MAX_CATEGORY_BITS)
                self.density[cut, tiling] = 1.0 if cut_bits >= uniform * cost else 0.0
                self.offsets[cut, tiling] = 0.0
            else:
                self.density[cut, tiling] = 2.0 ** min(cut_bits, MAX_CUT_BITS) - 1.0
                self.offsets[cut, tiling] = uniform
            self.multipliers[cut, tiling] = 2 * rng.below(2**31) + 1

    def follow(self, source: "RandomTilings", rate: float) -> None:
        """Copy the tilings of `source`, and move the weights towards its weights at `rate`."""
        self.directions.copy(source.directions)
        for axis in range(len(self.span)):
            self.centre[axis] = source.centre[axis]
            self.span[axis] = source.span[axis]
        for cut in range(len(self.density)):
            for tiling in range(len(self.active)):
                self.density[cut, tiling] = source.density[cut, tiling]
                self.offsets[cut, tiling] = source.offsets[cut, tiling]
                self.multipliers[cut, tiling] = source.multipliers[cut, tiling]
        kept, taken = np.float32(1 - rate), np.float32(rate)
        for n in range(len(self.weights)):
            self.weights[n] = kept * self.weights[n] + taken * source.weights[n]

    def see(self, state: State | Array, values: Array) -> None:
        """Find a state's tiles, and write the sums of their weights into `values`."""
        self.find_tiles(state)
        for first in range(0, len(values), len(self.block)):
            sum_blocks(self.block, self.weights[first:], self.active, self.sums[first:])
        for n in range(len(values)):
            values[n] = self.sums[n]

    def spans(self, axis: int, x: float) -> float:
        """How many spans from the centre x lies on an axis, clipped to ±MAX_SPANS."""
        spans = float((x - self.centre[axis]) / self.span[axis])
        return min(spans, MAX_SPANS) if spans > -MAX_SPANS else -MAX_SPANS

    def find_tiles(self, state: State | Array) -> None:
        """Fill `slots` and `active` for a state."""
        # All is in 32 bits, with the tilings innermost, so that the compiler does eight at once.
        # Until the last loop, `active` holds each tiling's hash.
        active, places = self.active, self.directions.places
        active.fill(0)
        places.fill(0.0)
        for axis in range(len(state)):
            spans = self.spans(axis, state[axis])
            if not self.is_used(axis):
                self.directions.advance(axis, spans)
                continue
            place = np.float32(spans + MAX_SPANS)
            if self.counts[axis]:  # float32 holds whole numbers up to 2^24
                place = np.float32(int(state[axis] * self.counts[axis]) % 2**24)
            for tiling in range(len(active)):
                self.add_to_hash(axis, tiling, place)
        for n in range(len(places)):
            shifted = places[n] + np.float32(MAX_SPANS)
            places[n] = min(max(shifted, np.float32(0)), np.float32(2 * MAX_SPANS))
        for cut in range(self.directions.cuts):
            cut_places = places[first_direction(cut) :]
            for tiling in range(len(active)):
                self.add_to_hash(len(state) + cut, tiling, cut_places[tiling])
        shift = np.uint32(32 - self.slot_bits)
        for tiling in range(len(active)):
            slot = np.uint32(tiling << self.slot_bits) + (active[tiling] >> shift)
            self.slots[tiling] = slot
            active[tiling] = slot * np.uint32(len(self.sums))

    def add_to_hash(self, cut: int, tiling: int, place: np.float32) -> None:
        """Add to a tiling's hash the number of the tile in which a place lies along a cut."""
        tile = np.int32(place * self.density[cut, tiling] + self.offsets[cut, tiling])
        mixed = np.multiply(np.uint32(tile), self.multipliers[cut, tiling])
        self.active[tiling] = np.add(self.active[tiling], mixed)

    def visit(self, state: Array) -> None:
        """Count a visit to each of a state's tiles."""
        self.find_tiles(state)
        for tiling in range(len(self.slots)):
            self.visits[self.slots[tiling]] += np.float32(1)

    def add(self, changes: Array) -> None:
        """Add `changes` to the values of the state seen last, by sharing them among its tiles."""
        total = self.share_by_rarity() if self.favour_rare else self.share_equally()
        for n in range(len(self.sums)):
            self.sums[n] = changes[n] / total if n < len(changes) else 0.0
        for first in range(0, len(changes), len(self.block)):
            weights, sums = self.weights[first:], self.sums[first:]
            add_to_blocks(self.block, weights, self.active, sums, self.shares)

    def share_equally(self) -> float:
        """Give each tile a share of 1, and return their sum."""
        self.shares.fill(1.0)
        return float(len(self.shares))

    def share_by_rarity(self) -> float:
        """Give each tile a share of (1 + visits)^-1/4, and return their sum.

        An update then goes mostly into rarely visited tiles, and disturbs little of what the
        others have learned.
        """
        shares = self.shares
        one = np.float32(1)
        total = 0
        for tiling in range(len(shares)):
            shares[tiling] = self.visits[self.slots[tiling]]
        for tiling in range(len(shares)):  # a loop of its own, to be done eight at once
            shares[tiling] = one / np.sqrt(np.sqrt(one + shares[tiling]))
            total += int(np.int32(shares[tiling] * np.float32(FIXED_POINT_ONE)))
        return total / FIXED_POINT_ONE


def new_tilings(
    tilings: int,
    space: Space,
    values: int,
    favour_rare: bool,
    directions: int = 0,
    focus: float = 0.0,
) -> RandomTilings:
    """Tilings with `values` weights a tile and `directions` extra cuts. Call `draw` before use."""
    cuts = space.dims + directions
    width = BLOCKS[0] * math.ceil(values / BLOCKS[0])
    block_size = max(size for size in BLOCKS if width % size == 0)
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
        block=(0,) * block_size,
        slot_bits=slot_bits,
        counts=np.array(space.counts),
        favour_rare=favour_rare,
    )
