"""When and where to cut the grid.

The grid may grow with the 2/3 power of the transitions in memory, so that cells get both smaller
and better known. A cut goes first where the model contradicts itself: where one action in one cell
sometimes collides and sometimes gets out. Failing that, it halves a wide and busy interval.
"""

import math
from typing import Annotated, NamedTuple

from adaptrl.agents.planning.grid import MAX_INTERVALS, Grid
from adaptrl.agents.planning.memory import COLLIDED, ENDED, Memory
from adaptrl.agents.planning.model import Model
from adaptrl.core.arrays import Array, Grows, zeros
from adaptrl.core.jit import compiled, kernel

PAIRS_FACTOR = 2.5  # n transitions allow PAIRS_FACTOR · n^(2/3) pairs of a cell and an action
OVERDRAFT = 2.0  # a contradiction may take the grid to this multiple of its allowance
BINS = 16  # the places in an interval where a contradiction may be cut
MAX_CONFLICTS = 256  # contradictory pairs examined at a time
MIN_GAIN = 0.3  # parting one collision from one exit gains 0.5
NO_AXIS = -1


@kernel
def allowance(transitions: int) -> float:
    """How many pairs of a cell and an action that many transitions can support."""
    return PAIRS_FACTOR * math.pow(transitions, 2 / 3)


@compiled
class Refinement(NamedTuple):
    """Chooses the grid's next cut. Its arrays are working space for one call of `choose`."""

    conflicts: Annotated[Array, Grows("checked_pairs")]  # each pair's row of `tallies`, or -1
    tallies: Array  # (MAX_CONFLICTS, dims, BINS, 2): where exits and collisions started
    gains: Array  # (dims, MAX_INTERVALS, BINS): of a cut at the lower edge of each bin
    traffic: Array  # (dims, MAX_INTERVALS): transitions that started in each interval

    def choose(self, grid: Grid, model: Model, memory: Memory) -> tuple[int, float]:
        """The axis and place of the next cut, or NO_AXIS."""
        pairs, allowed = grid.cells() * model.actions, allowance(memory.size())
        if pairs < OVERDRAFT * allowed and self.find_conflicts(model, pairs):
            self.tally(grid, model, memory)
            self.measure_gains(grid, model, pairs)
            axis, x = self.cut_of_highest_gain(grid)
            if axis != NO_AXIS:
                return axis, x
        if pairs < allowed:
            return self.cut_of_busiest_interval(grid, model, pairs)
        return NO_AXIS, 0.0

    def find_conflicts(self, model: Model, pairs: int) -> bool:
        """Fill `conflicts` with the pairs that both collide and exit. Returns whether any do."""
        count = 0
        for number in range(pairs):
            pair = model.pairs[number]
            self.conflicts[number] = -1
            if min(pair.tries, pair.collisions, pair.exits) > 0 and count < MAX_CONFLICTS:
                self.conflicts[number] = count
                self.tallies[count].fill(0)
                count += 1
        return count > 0

    def tally(self, grid: Grid, model: Model, memory: Memory) -> None:
        """Fill `tallies`: where in its cell each conflicting pair's exits and collisions began."""
        for row in range(memory.size()):
            step, start = memory.steps[row], memory.starts[row]
            cell = grid.cell(start)
            conflict = self.conflicts[cell * model.actions + step.action]
            if conflict < 0:
                continue
            collided = step.outcome == COLLIDED
            # A move within the cell may yet end either way.
            if collided or step.outcome == ENDED or grid.cell(memory.ends[row]) != cell:
                for axis in range(len(start)):
                    interval = grid.interval(axis, start[axis])
                    offset = start[axis] - grid.cuts[axis, interval]
                    place = min(int(offset / grid.width(axis, interval) * BINS), BINS - 1)
                    self.tallies[conflict, axis, place, int(collided)] += 1

    def measure_gains(self, grid: Grid, model: Model, pairs: int) -> None:
        """Fill `gains`: the variance between collisions and exits that each cut explains."""
        self.gains.fill(0.0)
        for number in range(pairs):
            if self.conflicts[number] < 0:
                continue
            for axis in range(len(grid.intervals)):
                tally = self.tallies[self.conflicts[number], axis]
                interval = grid.interval_of(number // model.actions, axis)
                count, collisions = tally.sum(), tally[:, 1].sum()
                count_below = collisions_below = 0
                for edge in range(1, BINS):
                    count_below += tally[edge - 1, 0] + tally[edge - 1, 1]
                    collisions_below += tally[edge - 1, 1]
                    if 0 < count_below < count:
                        excess = collisions_below - count_below * collisions / count
                        spread = count_below * (count - count_below) / count
                        self.gains[axis, interval, edge] += excess * excess / spread

    def cut_of_highest_gain(self, grid: Grid) -> tuple[int, float]:
        """The cut of highest gain; where neighbouring cuts gain alike, the middle of them."""
        highest = MIN_GAIN
        cut = NO_AXIS, 0.0
        for axis in range(len(grid.intervals)):
            for interval in range(open_intervals(grid, axis)):
                gains = self.gains[axis, interval]
                first = last = gains.argmax()
                if gains[first] > highest:
                    while last + 1 < BINS and gains[last + 1] == gains[first]:
                        last += 1
                    highest = gains[first]
                    offset = (first + last) / (2 * BINS) * grid.width(axis, interval)
                    cut = axis, grid.cuts[axis, interval] + offset
        return cut

    def cut_of_busiest_interval(self, grid: Grid, model: Model, pairs: int) -> tuple[int, float]:
        """The middle of the interval whose transitions lie farthest from it, in summed squares."""
        self.traffic.fill(0)
        for number in range(pairs):
            for axis in range(len(grid.intervals)):
                interval = grid.interval_of(number // model.actions, axis)
                self.traffic[axis, interval] += model.pairs[number].tries
        highest = 0.0
        cut = NO_AXIS, 0.0
        for axis in range(len(grid.intervals)):
            for interval in range(open_intervals(grid, axis)):
                width = grid.width(axis, interval)
                squares = self.traffic[axis, interval] * width * width
                if squares > highest:
                    highest = squares
                    cut = axis, grid.centre(axis, interval)
        return cut


@kernel
def open_intervals(grid: Grid, axis: int) -> int:
    """How many intervals of an axis may be cut: all, or none once the axis is full."""
    return int(grid.intervals[axis]) if grid.intervals[axis] < MAX_INTERVALS else 0


def new_refinement(dims: int) -> Refinement:
    """The working space for choosing cuts. It grows along the axis `checked_pairs`."""
    return Refinement(
        zeros(0, int),
        zeros((MAX_CONFLICTS, dims, BINS, 2), int),
        zeros((dims, MAX_INTERVALS, BINS)),
        zeros((dims, MAX_INTERVALS), int),
    )
