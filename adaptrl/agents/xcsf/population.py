"""XCSF's population [P], with its match set [M] and action set [A]: matching, insertion, deletion.

A classifier is a record, and keeps its slot for life. Its condition is one closed interval a
dimension. `gene` is whatever else the predictor lets evolve, such as t and r.
"""

from typing import NamedTuple, Self

import numpy as np

from adaptrl.jit import Array, Record, State, compiled, kernel, lowest_bit, records, resized, zeros
from adaptrl.rng import Rng

BINS = 64  # slices of each axis, by which conditions are indexed
WORD = 64  # slots to a word of a bit set
ONE = np.uint64(1)


def new_classifiers(count: int, dims: int) -> Array:
    return records(
        count, lower=(float, (dims,)), upper=(float, (dims,)), fitness=float, action=np.int32,
        numerosity=np.int32, error=float, set_size=float, experience=int, timestamp=int, gene=int,
    )  # fmt: skip


@kernel
def matches(classifier: Record, state: State) -> bool:
    inside = True
    for i in range(len(state)):
        inside &= (classifier.lower[i] <= state[i]) & (state[i] <= classifier.upper[i])
    return inside


@kernel
def includes(general: Record, specific: Record) -> bool:
    """Whether both are the same rule, but for a condition of `general` that may be wider."""
    same = bool(general.action == specific.action and general.gene == specific.gene)
    for i in range(len(general.lower)):
        same &= general.lower[i] <= specific.lower[i] and specific.upper[i] <= general.upper[i]
    return same


@compiled
class Population(NamedTuple):
    classifiers: Array  # a free slot has numerosity 0
    counts: Array  # one record: microclassifiers, classifiers, and one past the last slot in use
    touching: Array  # (dims, BINS + 1, words): bit sets of the conditions that reach into a slice
    members: Array  # (actions + 1, slots): [M] by action, then [A]
    sizes: Array  # how many of each row of `members` count
    votes: Array
    max_size: int  # N
    deletion_experience: int  # θ_del
    deletion_fraction: float  # δ

    def scratch(self) -> tuple[Array, ...]:
        return self.members, self.sizes, self.votes

    def words(self) -> int:
        return int(self.counts[0].end + WORD - 1) // WORD

    def candidates(self, point: State | Array, word: int) -> np.uint64:
        """The bits of all classifiers that match a point, and of a few that nearly do."""
        bits = self.touching[0, int(point[0] * BINS), word]
        for i in range(1, len(point)):
            bits &= self.touching[i, int(point[i] * BINS), word]
        return np.uint64(bits)

    def match(self, state: State) -> None:
        """Form [M]."""
        for action in range(len(self.sizes) - 1):
            self.sizes[action] = 0
        for word in range(self.words()):
            bits = self.candidates(state, word)
            while bits:
                slot = word * WORD + lowest_bit(bits)
                bits &= bits - ONE
                classifier = self.classifiers[slot]
                # Written always and counted only on a match, to spare a branch.
                self.members[classifier.action, self.sizes[classifier.action]] = slot
                self.sizes[classifier.action] += matches(classifier, state)

    def choose_action_set(self, action: int) -> None:
        """Form [A] from [M]."""
        self.sizes[-1] = self.sizes[action]
        for n in range(self.sizes[action]):
            self.members[-1, n] = self.members[action, n]

    def nearest(self, state: State, action: int) -> int:
        """The classifier for `action` whose condition is nearest to a state, or -1."""
        found, least = -1, np.inf
        for slot in range(self.counts[0].end):
            classifier = self.classifiers[slot]
            if classifier.numerosity > 0 and classifier.action == action:
                distance = 0.0
                for i in range(len(state)):
                    gap = max(classifier.lower[i] - state[i], state[i] - classifier.upper[i], 0.0)
                    distance += gap * gap
                if distance < least:
                    found, least = slot, distance
        return found

    def twin(self, newcomer: Record) -> int:
        """The slot of a classifier with the same rule, or -1."""
        for word in range(self.words()):
            bits = self.candidates(newcomer.lower, word) & self.candidates(newcomer.upper, word)
            while bits:
                slot = word * WORD + lowest_bit(bits)
                bits &= bits - ONE
                other = self.classifiers[slot]
                if includes(newcomer, other) and includes(other, newcomer):
                    return slot
        return -1

    def insert(self, newcomer: Record) -> int:
        """Put a classifier into the first free slot."""
        slot = 0
        while self.classifiers[slot].numerosity > 0:
            slot += 1
        self.classifiers[slot] = newcomer
        self.classifiers[slot].numerosity = 0
        self.add_copy(slot)
        self.toggle_index(slot)
        counts = self.counts[0]
        counts.classifiers += 1
        counts.end = max(counts.end, slot + 1)
        return slot

    def add_copy(self, slot: int) -> None:
        self.classifiers[slot].numerosity += 1
        self.counts[0].microclassifiers += 1

    def toggle_index(self, slot: int) -> None:
        classifier = self.classifiers[slot]
        word, bit = slot // WORD, ONE << np.uint64(slot % WORD)
        for i in range(len(classifier.lower)):
            for piece in range(
                int(classifier.lower[i] * BINS), int(classifier.upper[i] * BINS) + 1
            ):
                self.touching[i, piece, word] ^= bit

    def deletion_vote(self, classifier: Record, mean_fitness: float) -> float:
        """Crowded niches lose most, and more so their experienced but unfit classifiers."""
        vote = classifier.set_size * classifier.numerosity
        expected = mean_fitness * classifier.numerosity
        unfit = classifier.fitness < self.deletion_fraction * expected
        if unfit and classifier.experience > self.deletion_experience:
            vote *= expected / classifier.fitness
        return float(vote)

    def trim(self, size: int, rng: Rng) -> None:
        """Delete microclassifiers by roulette until at most `size` are left."""
        counts = self.counts[0]
        while counts.microclassifiers > size:
            fitness = 0.0
            for slot in range(counts.end):
                fitness += self.classifiers[slot].fitness
            mean_fitness = fitness / counts.microclassifiers
            votes = 0.0
            for slot in range(counts.end):
                votes += self.deletion_vote(self.classifiers[slot], mean_fitness)
                self.votes[slot] = votes
            point, victim = rng.random() * votes, 0
            while victim < counts.end - 1 and self.votes[victim] <= point:
                victim += 1
            self.remove_copy(victim)

    def remove_copy(self, slot: int) -> None:
        classifier, counts = self.classifiers[slot], self.counts[0]
        classifier.numerosity -= 1
        counts.microclassifiers -= 1
        if classifier.numerosity > 0:
            return
        self.toggle_index(slot)
        classifier.fitness = 0.0
        counts.classifiers -= 1
        while counts.end > 0 and self.classifiers[counts.end - 1].numerosity == 0:
            counts.end -= 1
        for row in np.int64(classifier.action), len(self.sizes) - 1:
            kept = 0
            for n in range(self.sizes[row]):
                self.members[row, kept] = self.members[row, n]
                kept += self.members[row, n] != slot
            self.sizes[row] = kept

    def with_slots(self, slots: int) -> Self:
        return self._replace(
            classifiers=resized(self.classifiers, slots),
            touching=resized(self.touching, *self.touching.shape[:2], -(-slots // WORD)),
            members=resized(self.members, len(self.members), slots),
            votes=zeros(slots),
        )


def new_population(
    dims: int, actions: int, max_size: int, deletion_experience: int, deletion_fraction: float
) -> Population:
    return Population(
        classifiers=new_classifiers(0, dims),
        counts=records(1, microclassifiers=int, classifiers=int, end=int),
        touching=zeros((dims, BINS + 1, 0), np.uint64),
        members=zeros((actions + 1, 0), np.uint32),
        sizes=zeros(actions + 1, int),
        votes=zeros(0),
        max_size=max_size,
        deletion_experience=deletion_experience,
        deletion_fraction=deletion_fraction,
    )
