"""The public methods by which an end-of-episode hook reads and changes a growing neural gas."""

import math
from collections.abc import Callable
from typing import Any, Protocol

from adaptrl.core.jit import kernel
from adaptrl.core.rng import Rng

MIN_NEURONS = 2
MAX_ADDED = 8  # by the hook, at the end of one episode


class Neurons:
    """Methods of `Network`. Neurons are numbered from 0, and positions lie in the unit cube."""

    size: Callable[[], int]

    def checked(self: Any, neuron: int) -> int:
        if not 0 <= neuron < self.size():
            raise IndexError("there is no neuron of that number")
        return neuron

    def actions(self: Any) -> int:
        return int(self.table.actions)

    def position(self: Any, neuron: int, axis: int) -> float:
        if not 0 <= axis < len(self.positions):
            raise IndexError("there is no such axis")
        return float(self.positions[axis, self.checked(neuron)])

    def q(self: Any, neuron: int, action: int) -> float:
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
        return int(self.edges.degrees[self.checked(neuron)])

    def neighbour(self: Any, neuron: int, place: int) -> int:
        """A neuron's neighbour number `place`, where 0 <= place < degree(neuron)."""
        if not 0 <= place < self.degree(neuron):
            raise IndexError("the neuron has no neighbour in that place")
        return int(self.edges.links[neuron, place].neuron)

    def add(self: Any, parent: int) -> int:
        """Add an unvisited copy of `parent`, connected to it, and return the copy's number."""
        if self.size() + 2 > len(self.errors):  # the agent's own insertion needs the last slot
            raise IndexError("at most 8 neurons can be added at the end of one episode")
        child = self.clone(self.checked(parent), False)
        self.edges.connect_if_room(parent, child)
        return int(child)

    def move(self: Any, neuron: int, axis: int, distance: float) -> None:
        place = self.position(neuron, axis) + distance
        if not math.isfinite(place):
            raise ValueError("a neuron cannot move by NaN or infinity")
        self.positions[axis, neuron] = place

    def merge(self: Any, kept: int, other: int) -> None:
        """Give `kept` the mean position and Q-vector, weighted by visits; then remove `other`."""
        if kept == other or self.size() <= MIN_NEURONS:
            return
        table, share = self.table, _share(self.visits(other), self.visits(kept))
        for i in range(len(self.positions)):
            self.positions[i, kept] += share * (self.positions[i, other] - self.positions[i, kept])
        for action in range(table.actions):
            ours, theirs = kept * table.actions + action, other * table.actions + action
            share = _share(table.visits[theirs], table.visits[ours])
            table.q[ours] += share * (table.q[theirs] - table.q[ours])
            table.visits[ours] += table.visits[theirs]
        for place in range(self.degree(other)):
            end = self.neighbour(other, place)
            if end != kept:
                self.edges.connect_if_room(kept, end)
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
    def finish(self, neurons: Neurons, rng: Rng) -> None:
        """Called after each learning episode, once neurons have moved and dead ones are gone."""


@kernel
def end_episode(hook: EpisodeEnd | None, neurons: Any, rng: Rng) -> None:
    if hook is not None:
        hook.finish(neurons, rng)
