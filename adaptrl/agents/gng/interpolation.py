"""The hook that takes a state's values from several of its nearest neurons, and not from one."""

import math
from typing import Any, NamedTuple, Protocol

from adaptrl.agents.q_lambda import QLambda, View
from adaptrl.core.arrays import Array, State, zeros
from adaptrl.core.errors import UserError
from adaptrl.core.jit import compiled

MAX_NEAREST = 64


class Interpolation(Protocol):
    """The hook that weighs a state's nearest neurons."""

    def neurons(self) -> int:
        """How many of the nearest neurons take part."""

    def weigh(self, distances: Array, weights: Array) -> None:
        """Write a weight for each of them, nearest first. Only the proportions count."""


@compiled
class Winner(NamedTuple):
    """The paper's rule: a state has the values of its nearest neuron, the `winner`."""

    def see(self, network: Any, state: State, winner: int, row: int) -> View:
        table: QLambda = network.table
        return table.see(winner)


@compiled
class Blend(NamedTuple):
    """A state's values as a weighted mean over its nearest neurons, with the hook's weights."""

    hook: Interpolation
    nearest: Array
    distances: Array
    shares: Array
    values: Array  # two rows, as an update needs those of two states

    def scratch(self) -> tuple[Array, ...]:
        return self.nearest, self.distances, self.shares, self.values

    def see(self, network: Any, state: State, winner: int, row: int) -> View:
        """The blended view of a state. Its values are written into row `row` of `values`."""
        count = self.find_nearest(network.positions, network.size(), state)
        nearest, shares, values = self.nearest[:count], self.shares[:count], self.values[row]
        shares.fill(0.0)
        self.hook.weigh(self.distances[:count], shares)
        total = shares.sum()
        values.fill(0.0)
        for n in range(count):
            if not (shares[n] >= 0 and 0 < total < math.inf):
                raise ValueError("weigh() must write finite weights of at least 0, and not all 0")
            shares[n] /= total
            for action in range(len(values)):
                values[action] += shares[n] * network.q(nearest[n], action)
        return values, nearest, shares

    def find_nearest(self, positions: Array, neurons: int, state: State) -> int:
        """Fill `nearest` and `distances` by insertion, and return how many were found."""
        nearest, squares = self.nearest, self.distances
        count = min(neurons, len(nearest))
        nearest.fill(0)
        squares.fill(math.inf)
        for neuron in range(neurons):
            square = 0.0
            for i in range(len(state)):
                square += (positions[i, neuron] - state[i]) ** 2
            place = count
            while place > 0 and square < squares[place - 1]:
                place -= 1
                if place + 1 < count:
                    nearest[place + 1], squares[place + 1] = nearest[place], squares[place]
                nearest[place], squares[place] = neuron, square
        for n in range(count):
            self.distances[n] = math.sqrt(squares[n])
        return count


def new_blend(hook: Interpolation | None, actions: int) -> Blend | Winner:
    """The rule that gives a state its values: the hook's if there is one, else the paper's."""
    if hook is None:
        return Winner()
    count = hook.neurons()
    if count not in range(1, MAX_NEAREST + 1):
        raise UserError(f"neurons() returns {count}; it must be from 1 to {MAX_NEAREST}")
    return Blend(hook, zeros(count, int), zeros(count), zeros(count), zeros((2, actions)))
