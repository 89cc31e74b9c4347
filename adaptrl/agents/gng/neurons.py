"""The public methods by which an end-of-episode hook reads and changes a growing neural gas."""

import math
from collections.abc import Callable
from typing import Any, Protocol

from adaptrl.core.jit import kernel
from adaptrl.core.rng import Rng

MIN_NEURONS = 2
MAX_ADDED = 8  # by the hook, at the end of one episode


class Neurons:
    """A growing neural gas, as the part that `episode_end()` returns may read and change it.

    That part's `finish(neurons, rng)` gets one; do not construct it. `size()` is the number of
    neurons. They are numbered from 0, and lie in the unit cube. A number that is out of range
    raises an IndexError. For example, this removes the neurons that were never updated:

        def finish(self, neurons, rng):
            for neuron in range(neurons.size() - 1, -1, -1):
                if neurons.visits(neuron) == 0:
                    neurons.remove(neuron)
    """

    size: Callable[[], int]

    def checked(self: Any, neuron: int) -> int:
        """Return `neuron`, or raise an IndexError if there is no neuron of that number."""
        if not 0 <= neuron < self.size():
            raise IndexError("there is no neuron of that number")
        return neuron

    def actions(self: Any) -> int:
        """The number of actions."""
        return int(self.table.actions)

    def position(self: Any, neuron: int, axis: int) -> float:
        """A neuron's coordinate along an axis of the unit cube."""
        if not 0 <= axis < len(self.positions):
            raise IndexError("there is no such axis")
        return float(self.positions[axis, self.checked(neuron)])

    def q(self: Any, neuron: int, action: int) -> float:
        """The value of an action in a neuron's Q-vector."""
        if not 0 <= action < self.actions():
            raise IndexError("there is no such action")
        return float(self.table.q[self.checked(neuron) * self.actions() + action])

    def policy(self: Any, neuron: int) -> int:
        """The first of a neuron's best actions."""
        return int(self.table.policy(self.checked(neuron)))

    def visits(self: Any, neuron: int) -> float:
        """How often a neuron's Q-vector has been updated."""
        first = self.checked(neuron) * self.table.actions
        return float(self.table.visits[first : first + self.table.actions].sum())

    def error(self: Any, neuron: int) -> float:
        """A neuron's error: a decaying count of the changes of its policy."""
        return float(self.errors[self.checked(neuron)] * self.status[0].error_unit)

    def degree(self: Any, neuron: int) -> int:
        """The number of neighbours that a neuron is connected to."""
        return int(self.edges.degrees[self.checked(neuron)])

    def neighbour(self: Any, neuron: int, place: int) -> int:
        """The number of a neuron's neighbour in position `place`, from 0 to degree(neuron) - 1."""
        if not 0 <= place < self.degree(neuron):
            raise IndexError("the neuron has no neighbour in that place")
        return int(self.edges.links[neuron, place].neuron)

    def add(self: Any, parent: int) -> int:
        """Add an unvisited copy of `parent`, connected to it, and return the copy's number.

        At most 8 neurons can be added at the end of one episode.
        """
        if self.size() + 2 > len(self.errors):  # the agent's own insertion needs the last slot
            raise IndexError("at most 8 neurons can be added at the end of one episode")
        child = self.clone(self.checked(parent), False)
        self.edges.connect_if_room(parent, child)
        return int(child)

    def move(self: Any, neuron: int, axis: int, distance: float) -> None:
        """Move a neuron along an axis by `distance`, which may be negative."""
        place = self.position(neuron, axis) + distance
        if not math.isfinite(place):
            raise ValueError("a neuron cannot move by NaN or infinity")
        self.positions[axis, neuron] = place

    def merge(self: Any, kept: int, other: int) -> None:
        """Merge neuron `other` into `kept`, unless they are the same or only two are left.

        `kept` gets their mean position and Q-vector, weighted by visits, and the connections of
        both. Then `other` is removed, and the last neuron takes its number.
        """
        if kept == other or self.size() <= MIN_NEURONS:
            return
        table = self.table
        share = _share(self.visits(other), self.visits(kept))
        for i in range(len(self.positions)):
            self.positions[i, kept] += share * (self.positions[i, other] - self.positions[i, kept])
        for action in range(table.actions):
            kept_pair = kept * table.actions + action
            other_pair = other * table.actions + action
            share = _share(table.visits[other_pair], table.visits[kept_pair])
            table.q[kept_pair] += share * (table.q[other_pair] - table.q[kept_pair])
            table.visits[kept_pair] += table.visits[other_pair]
        for place in range(self.degree(other)):
            neighbour = self.neighbour(other, place)
            if neighbour != kept:
                self.edges.connect_if_room(kept, neighbour)
        self.remove(other)

    def remove(self: Any, neuron: int) -> None:
        """Remove a neuron, unless only two are left. The last neuron takes its number."""
        if self.size() > MIN_NEURONS:
            while self.degree(neuron) > 0:
                self.edges.disconnect(neuron, self.neighbour(neuron, 0))
            self.drop(neuron)


@kernel
def _share(part: float, rest: float) -> float:
    return part / (part + rest) if part + rest > 0 else 0.5


class EpisodeEnd(Protocol):
    """The hook that may change the neurons after each learning episode."""

    def finish(self, neurons: Neurons, rng: Rng) -> None:
        """Called after each learning episode, once neurons have moved and dead ones are gone."""


@kernel
def end_episode(hook: EpisodeEnd | None, neurons: Any, rng: Rng) -> None:
    """Call the hook, if there is one."""
    if hook is not None:
        hook.finish(neurons, rng)
