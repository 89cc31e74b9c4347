"""When and where to cut the grid.

The grid may grow with the 2/3 power of the transitions in memory, so that cells get both smaller
and better known. A cut goes first where the model contradicts itself: where one action in one cell
sometimes bumps and sometimes gets out. Failing that, it halves a wide and busy interval.
"""

import math
from typing import NamedTuple

from adaptrl.agents.planning.grid import MAX_INTERVALS, Grid
from adaptrl.agents.planning.memory import BUMPED, ENDED, Memory
from adaptrl.agents.planning.model import Model
from adaptrl.jit import Array, compiled, kernel, resized, zeros

PAIRS = 2.5  # allowed for each transition^(2/3)
OVERDRAFT = 2.0  # a contradiction may take the grid to this multiple of its allowance
BINS = 16  # the places in an interval where a contradiction may be cut
MAX_SUSPECTS = 256  # contradictory pairs examined at a time
MIN_GAIN = 0.3  # parting one bump from one exit gains 0.5
NO_AXIS = -1


@kernel
def allowance(transitions: int) -> float:
    """How many pairs of a cell and an action that many transitions can support."""
    return PAIRS * math.pow(transitions, 2 / 3)


@compiled
class Refinement(NamedTuple):
    """Working space: nothing in it outlasts a call of `choose`."""

    suspects: Array  # for each pair, its row of `tallies`, or -1
    tallies: Array  # (MAX_SUSPECTS, dims, BINS, 2): where exits and bumps started
    gains: Array  # (dims, MAX_INTERVALS, BINS): of a cut at the lower edge of each bin
    traffic: Array  # (dims, MAX_INTERVALS): transitions that started in each interval

    def choose(self, grid: Grid, model: Model, memory: Memory) -> tuple[int, float]:
        """The axis and place of the next cut, or NO_AXIS."""
        pairs, allowed = grid.cells() * model.actions, allowance(memory.size())
        if pairs < OVERDRAFT * allowed and self.find_suspects(model, pairs):
            self.tally(grid, model, memory)
            self.weigh(grid, model, pairs)
            axis, x = self.clearest(grid)
            if axis != NO_AXIS:
                return axis, x
        if pairs < allowed:
            return self.busiest(grid, model, pairs)
        return NO_AXIS, 0.0

    def find_suspects(self, model: Model, pairs: int) -> bool:
        found = 0
        for number in range(pairs):
            pair = model.pairs[number]
            self.suspects[number] = -1
            if min(pair.tries, pair.bumps, pair.exits) > 0 and found < MAX_SUSPECTS:
                self.suspects[number] = found
                self.tallies[found].fill(0)
                found += 1
        return found > 0

    def tally(self, grid: Grid, model: Model, memory: Memory) -> None:
        for row in range(memory.size()):
            step, start = memory.steps[row], memory.starts[row]
            cell = grid.cell(start)
            suspect = self.suspects[cell * model.actions + step.action]
            if suspect < 0:
                continue
            bumped = step.outcome == BUMPED
            # A move within the cell may yet end either way.
            if bumped or step.outcome == ENDED or grid.cell(memory.ends[row]) != cell:
                for axis in range(len(start)):
                    own = grid.interval(axis, start[axis])
                    part = (start[axis] - grid.cuts[axis, own]) / grid.width(axis, own)
                    self.tallies[suspect, axis, min(int(part * BINS), BINS - 1), int(bumped)] += 1

    def weigh(self, grid: Grid, model: Model, pairs: int) -> None:
        """A cut's gain is the variance between bump and exit that it explains, over all pairs."""
        self.gains.fill(0.0)
        for number in range(pairs):
            if self.suspects[number] < 0:
                continue
            for axis in range(len(grid.intervals)):
                tally = self.tallies[self.suspects[number], axis]
                own = grid.interval_of(number // model.actions, axis)
                count, bumps = tally.sum(), tally[:, 1].sum()
                count_below = bumps_below = 0
                for edge in range(1, BINS):
                    count_below += tally[edge - 1, 0] + tally[edge - 1, 1]
                    bumps_below += tally[edge - 1, 1]
                    if 0 < count_below < count:
                        excess = bumps_below - count_below * bumps / count
                        spread = count_below * (count - count_below) / count
                        self.gains[axis, own, edge] += excess * excess / spread

    def clearest(self, grid: Grid) -> tuple[int, float]:
        """The cut of highest gain; where neighbouring cuts gain alike, the middle of them."""
        most, chosen, x = MIN_GAIN, NO_AXIS, 0.0
        for axis in range(len(grid.intervals)):
            for own in range(open_intervals(grid, axis)):
                gains = self.gains[axis, own]
                first = last = gains.argmax()
                if gains[first] > most:
                    while last + 1 < BINS and gains[last + 1] == gains[first]:
                        last += 1
                    most, chosen = gains[first], axis
                    x = grid.cuts[axis, own] + (first + last) / (2 * BINS) * grid.width(axis, own)
        return chosen, x

    def busiest(self, grid: Grid, model: Model, pairs: int) -> tuple[int, float]:
        """The middle of the interval whose transitions lie farthest from it, in summed squares."""
        self.traffic.fill(0)
        for number in range(pairs):
            for axis in range(len(grid.intervals)):
                own = grid.interval_of(number // model.actions, axis)
                self.traffic[axis, own] += model.pairs[number].tries
        most, chosen, x = 0.0, NO_AXIS, 0.0
        for axis in range(len(grid.intervals)):
            for own in range(open_intervals(grid, axis)):
                width = grid.width(axis, own)
                blur = self.traffic[axis, own] * width * width
                if blur > most:
                    most, chosen, x = blur, axis, grid.centre(axis, own)
        return chosen, x

    def with_pairs(self, pairs: int) -> "Refinement":
        return self._replace(suspects=resized(self.suspects, pairs))


@kernel
def open_intervals(grid: Grid, axis: int) -> int:
    """How many intervals of an axis may be cut: all, or none once the axis is full."""
    return int(grid.intervals[axis]) if grid.intervals[axis] < MAX_INTERVALS else 0


def new_refinement(dims: int) -> Refinement:
    return Refinement(
        zeros(0, int),
        zeros((MAX_SUSPECTS, dims, BINS, 2), int),
        zeros((dims, MAX_INTERVALS, BINS)),
        zeros((dims, MAX_INTERVALS), int),
    )
