"""The ageing, undirected connections between neurons.

Ageing all of a neuron's connections is one tick of its clock: a connection's age is how far the
clocks at its two ends have moved since it was last made. One that is too old lingers until
`prune`, which is harmless, as making it again does the same as renewing it.
"""

from typing import Annotated, NamedTuple

import numpy as np

from adaptrl.core.arrays import Array, Grows, records, within, zeros
from adaptrl.core.jit import compiled

PerNeuron = Annotated[Array, Grows("neurons")]


@compiled
class Edges(NamedTuple):
    """Each neuron's list of connections, with the clocks that give their ages."""

    links: Annotated[Array, Grows("neurons", "links")]  # a connection is listed at both its ends
    degrees: PerNeuron
    clocks: PerNeuron
    widest: Array  # one number: the highest degree so far
    max_age: int

    def age(self, neuron: int) -> None:
        """Make all of a neuron's connections one step older."""
        self.clocks[neuron] += 1

    def find(self, neuron: int, neighbour: int) -> int:
        """Where `neighbour` is in a neuron's list, or the end of that list."""
        place = 0
        while place < self.degrees[neuron] and self.links[neuron, place].neuron != neighbour:
            place += 1
        return place

    def connect(self, a: int, b: int) -> None:
        """Make a connection, or reset its age."""
        for neuron, neighbour in (a, b), (b, a):
            place = self.find(neuron, neighbour)
            link = self.links[neuron, place]
            link.neuron = neighbour
            link.made = self.clocks[a] + self.clocks[b]
            self.degrees[neuron] = max(self.degrees[neuron], place + 1)
            self.widest[0] = max(self.widest[0], place + 1)

    def connect_if_room(self, a: int, b: int) -> None:
        """Connect two neurons for a hook, if there is room. Else a later transition does it."""
        if max(self.degrees[a], self.degrees[b]) + 2 < self.links.shape[1]:
            self.connect(a, b)

    def disconnect(self, a: int, b: int) -> None:
        """Remove a connection, which must exist."""
        for neuron, neighbour in (a, b), (b, a):
            place = self.find(neuron, neighbour)
            self.degrees[neuron] -= 1
            self.links[neuron, place] = self.links[neuron, self.degrees[neuron]]

    def prune(self, neuron: int) -> None:
        """Remove a neuron's connections that are older than age_max."""
        for place in range(self.degrees[neuron] - 1, -1, -1):
            link = self.links[neuron, place]
            if self.clocks[neuron] + self.clocks[link.neuron] - link.made > self.max_age:
                self.disconnect(neuron, link.neuron)

    def renumber(self, old: int, new: int) -> None:
        """Move the connections of neuron `old` to the number `new`, which must have none."""
        degree = self.degrees[old]
        for place in range(degree):
            neighbour = self.links[old, place].neuron
            self.links[neighbour, self.find(neighbour, old)].neuron = new
            self.links[new, place] = self.links[old, place]
        self.clocks[new], self.degrees[new] = self.clocks[old], degree
        self.degrees[old] = 0

    def is_full(self, spare: int) -> bool:
        """Whether a neuron's list might overflow, if a hook may add `spare` connections."""
        # A step, then an insertion at the end of the episode, add at most this many to a neuron.
        return bool(self.widest[0] + 4 + spare > self.links.shape[1])

    def listed(self) -> set[tuple[int, int]]:
        """All connections as pairs of neurons, in both directions. Not compiled."""
        neurons, places = np.nonzero(np.arange(self.links.shape[1]) < self.degrees[:, None])
        neighbours = self.links["neuron"][neurons, places]
        return set(zip(neurons.tolist(), neighbours.tolist(), strict=True))

    def indices_fit(self) -> bool:
        listed = self.listed()
        return (
            within(self.degrees, 0, min(self.widest[0], self.links.shape[1]))
            and within(self.widest, 0, self.links.shape[1])
            and len(listed) == self.degrees.sum()
            and listed == {(b, a) for a, b in listed if a != b}
        )


def new_edges(max_age: int) -> Edges:
    """The connections of no neurons. `max_age` is the paper's age_max."""
    links = records(0, neuron=int, made=int).reshape(0, 8)
    return Edges(links, zeros(0, int), zeros(0, int), zeros(1, int), max_age)
