"""What each action does in each cell: its mean displacement and reward, collisions and endings.

The model moves a cell's centre by that displacement, and shares the point reached among the
centres around it by simplex interpolation (as in Munos and Moore's variable resolution
discretisation). So one transition is enough to tell how long a wide cell takes to cross.

A mean move can point past the end of a wall that every real move has had to go round, and two
cells then send the agent back and forth. So a share of the exits follows the latest real one.
"""

import math
from typing import Annotated, NamedTuple

from adaptrl.agents.planning.grid import Grid
from adaptrl.agents.planning.memory import COLLIDED, ENDED, Memory
from adaptrl.core.arrays import Array, Grows, records, zeros
from adaptrl.core.jit import compiled

COLLISION_WEIGHT = 3  # a policy that collides once will again, so each counts as several
RECENCY = 0.2  # the share of a pair's exits that goes where its latest real one went
WRAP_JUMP = 0.6  # a longer move is taken to have gone round the other way, as an angle does

PerPair = Annotated[Array, Grows("pairs")]


@compiled
class Model(NamedTuple):
    """The statistics and successors of each cell-action pair, at row cell * actions + action."""

    pairs: PerPair  # a record each
    displacements: PerPair  # (pairs, dims): summed over the transitions that moved
    successors: PerPair  # (pairs, dims + 2): the simplex's corners, then the latest exit
    chances: PerPair  # (pairs, dims + 2): of each successor; the pair's own cell is in `staying`
    wraps: Array  # for each axis, whether its two ends have been seen to meet
    fractions: Array  # (dims,): written by `aim`, for `link`
    offsets: Array  # (dims,): written by `aim`, for `link`
    actions: int

    def add(self, grid: Grid, memory: Memory, row: int) -> int:
        """Add a transition to the statistics of its pair, and return the pair's number."""
        step = memory.steps[row]
        number = grid.cell(memory.starts[row]) * self.actions + int(step.action)
        pair = self.pairs[number]
        if pair.tries == 0:  # what it has inherited gives way to its own experience
            pair.samples = pair.collisions = pair.endings = pair.exits = 0
            pair.reward = 0.0
            self.displacements[number].fill(0.0)
        pair.tries += 1
        pair.samples += 1
        pair.reward += step.reward
        if step.outcome == COLLIDED:
            pair.collisions += 1
        elif step.outcome == ENDED:
            pair.endings += 1
            pair.exits += 1
        else:
            most_crossed = 0
            for axis in range(len(self.wraps)):
                start, end = memory.starts[row, axis], memory.ends[row, axis]
                move = end - start
                if abs(move) > WRAP_JUMP:
                    move -= math.copysign(1.0, move)
                    self.wraps[axis] = True
                self.displacements[number, axis] += move
                crossed = abs(grid.interval(axis, end) - grid.interval(axis, start))
                most_crossed = max(most_crossed, crossed)
            if most_crossed:
                pair.exits += 1
                self.successors[number, -1] = grid.cell(memory.ends[row])
            pair.reach = max(pair.reach, most_crossed)
        return number

    def link(self, grid: Grid, number: int, ending_is_best: bool) -> None:
        """Work out a pair's successors and their chances from its statistics.

        `ending_is_best` says that no reward has been positive, so that a terminal state is a goal.
        """
        pair, cell = self.pairs[number], number // self.actions
        if pair.samples == 0:
            return
        end_chance = pair.endings / (pair.samples + (COLLISION_WEIGHT - 1) * pair.collisions)
        if pair.tries == 0 and ending_is_best:  # a cell inherits dangers, but not goals
            end_chance = 0.0
        attempts = pair.exits + COLLISION_WEIGHT * pair.collisions
        pass_chance = pair.exits / attempts if pair.collisions else 1.0
        pair.staying = (1.0 - end_chance) * (1.0 - pass_chance)

        # Walk along the simplex's edges, taking the axes in falling order of their fractions.
        corner = self.aim(grid, number)
        previous_fraction = 1.0
        recency = RECENCY if pair.reach else 0.0
        self.chances[number, -1] = 0.0
        for place in range(len(self.wraps) + 1):
            axis = self.fractions.argmax()
            fraction = max(self.fractions[axis], 0.0)
            chance = (previous_fraction - fraction) * pass_chance * (1.0 - end_chance)
            if corner == cell:
                pair.staying += chance
                chance = 0.0
            self.successors[number, place] = corner
            self.chances[number, place] = (1.0 - recency) * chance
            self.chances[number, -1] += recency * chance
            corner += self.offsets[axis]
            previous_fraction = fraction
            self.fractions[axis] = -1.0  # so that this axis is not taken again

    def aim(self, grid: Grid, number: int) -> int:
        """The cell of the last centre that the pair's mean move passes on every axis.

        It leaves in `fractions` how far the move goes on towards the next centre on each axis,
        and in `offsets` what that step adds to a cell's number.
        """
        pair, cell = self.pairs[number], number // self.actions
        moves = max(pair.samples - pair.collisions - pair.endings, 1)
        corner = rest = cell
        stride = 1
        for axis in range(len(self.wraps) - 1, -1, -1):
            rest, interval = divmod(rest, int(grid.intervals[axis]))
            x = grid.centre(axis, interval) + self.displacements[number, axis] / moves
            shift = grid.rank(axis, x % 1.0 if self.wraps[axis] else x) - interval
            # No farther than a real move has gone, or it could leap a wall in a thin cell.
            distance = min(abs(shift), float(max(pair.reach, 1)))
            offset = stride if shift > 0 else -stride
            corner += int(distance) * offset
            self.fractions[axis] = distance - int(distance)
            self.offsets[axis] = offset if distance > int(distance) else 0
            stride *= int(grid.intervals[axis])
        return corner

    def inherit(self, cell: int, parent: int) -> None:
        """Let a cell behave as its parent did, until an action is tried in it."""
        for action in range(self.actions):
            number, source = cell * self.actions + action, parent * self.actions + action
            self.pairs[number] = self.pairs[source]
            self.pairs[number].tries = self.pairs[number].reach = 0
            for axis in range(len(self.wraps)):
                self.displacements[number, axis] = self.displacements[source, axis]


def new_model(dims: int, actions: int) -> Model:
    """An empty model. Its arrays grow along the axis `pairs`."""
    pairs = records(
        0,
        reward=float,  # summed
        staying=float,  # the chance that a step ends in the same cell
        tries=int,  # transitions of its own
        samples=int,  # those in the sums: its own, or else an ancestor's
        collisions=int,
        endings=int,
        exits=int,  # transitions that left the cell or ended the episode
        reach=int,  # the most cuts that one of them crossed on one axis
    )
    return Model(
        pairs=pairs,
        displacements=zeros((0, dims)),
        successors=zeros((0, dims + 2), "i4"),
        chances=zeros((0, dims + 2)),
        wraps=zeros(dims, bool),
        fractions=zeros(dims),
        offsets=zeros(dims, int),
        actions=actions,
    )
