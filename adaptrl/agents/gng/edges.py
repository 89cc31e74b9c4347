"""The ageing, undirected connections between neurons.

Ageing all of a neuron's connections is one tick of its clock: a connection's age is how far the
clocks at its two ends have moved since it was last made. One that is too old lingers until
`prune`, which is harmless, as making it again does the same as renewing it.
"""

from typing import NamedTuple, Self

import numpy as np

from adaptrl.jit import Array, compiled, records, resized, zeros


@compiled
class Edges(NamedTuple):
    links: Array  # (neurons, room): each connection is listed at both its ends
    degrees: Array
    clocks: Array
    widest: Array  # one number: the highest degree so far
    max_age: int

    def age(self, neuron: int) -> None:
        self.clocks[neuron] += 1

    def find(self, neuron: int, other: int) -> int:
        """Where `other` is in a neuron's list, or the end of that list."""
        place = 0
        while place < self.degrees[neuron] and self.links[neuron, place].neuron != other:
            place += 1
        return place

    def connect(self, a: int, b: int) -> None:
        """Make a connection, or reset its age."""
        for neuron, other in (a, b), (b, a):
            place = self.find(neuron, other)
            link = self.links[neuron, place]
            link.neuron, link.made = other, self.clocks[a] + self.clocks[b]
            self.degrees[neuron] = max(self.degrees[neuron], place + 1)
            self.widest[0] = max(self.widest[0], place + 1)

    def disconnect(self, a: int, b: int) -> None:
        for neuron, other in (a, b), (b, a):
            place = self.find(neuron, other)
            self.degrees[neuron] -= 1
            self.links[neuron, place] = self.links[neuron, self.degrees[neuron]]

    def prune(self, neuron: int) -> None:
        """Remove a neuron's connections that are older than age_max."""
        for place in range(self.degrees[neuron] - 1, -1, -1):
            link = self.links[neuron, place]
            if self.clocks[neuron] + self.clocks[link.neuron] - link.made > self.max_age:
                self.disconnect(neuron, link.neuron)

    def renumber(self, old: int, new: int) -> None:
        """Give a neuron the number of one without connections."""
        degree = self.degrees[old]
        for place in range(degree):
            other = self.links[old, place].neuron
            self.links[other, self.find(other, old)].neuron = new
            self.links[new, place] = self.links[old, place]
        self.clocks[new], self.degrees[new] = self.clocks[old], degree
        self.degrees[old] = 0

    def is_full(self) -> bool:
        # A step, then an insertion at the end of the episode, add at most this many to a neuron.
        return bool(self.widest[0] + 4 > self.links.shape[1])

    def grown(self, neurons: int) -> Self:
        room = self.links.shape[1] * (2 if self.is_full() else 1)
        return self._replace(
            links=resized(self.links, neurons, room),
            degrees=resized(self.degrees, neurons),
            clocks=resized(self.clocks, neurons),
        )

    def pairs(self) -> Array:
        """Each connection once, as a row of two neurons. Runs in Python."""
        neurons, places = np.nonzero(np.arange(self.links.shape[1]) < self.degrees[:, None])
        pairs = np.column_stack([neurons, self.links["neuron"][neurons, places]])
        return np.asarray(pairs[pairs[:, 0] < pairs[:, 1]])


def new_edges(max_age: int) -> Edges:
    links = records(0, neuron=int, made=int).reshape(0, 8)
    return Edges(links, zeros(0, int), zeros(0, int), zeros(1, int), max_age)
