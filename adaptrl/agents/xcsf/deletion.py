"""Which classifier to delete: a roulette over the votes of Butz and Wilson's description.

A vote depends on the population's mean fitness, so all of them change between two deletions.
What they are made of is kept here in columns, so that a whole ballot takes a few vector passes.
"""

from typing import NamedTuple, Self

from adaptrl.jit import Array, Record, compiled, resized, zeros
from adaptrl.lanes import LANES, load, ramp, store, total, where_less
from adaptrl.rng import Rng

BLOCK = 8 * LANES


@compiled
class Deletion(NamedTuple):
    fitness: Array
    crowding: Array  # action set size · numerosity
    unfitness: Array  # 1 / the fitness of one copy; 0 until the classifier is experienced
    votes: Array
    block_votes: Array  # the sum of each BLOCK votes
    experience: int  # θ_del
    fraction: float  # δ

    def scratch(self) -> tuple[Array, ...]:
        return self.votes, self.block_votes

    def note(self, slot: int, classifier: Record) -> None:
        """Call after any change to a classifier."""
        experienced = classifier.experience > self.experience
        self.fitness[slot] = classifier.fitness
        self.crowding[slot] = classifier.set_size * classifier.numerosity
        self.unfitness[slot] = classifier.numerosity / classifier.fitness if experienced else 0.0

    def ballot(self, classifiers: int, microclassifiers: int) -> float:
        """Crowded niches get most votes, and more so their experienced but unfit classifiers."""
        sums = ramp(0.0, 0.0)
        for at in range(0, classifiers, LANES):
            sums = sums + load(self.fitness, at, classifiers - at)
        mean_fitness, all_votes = total(sums) / microclassifiers, 0.0
        for block in range(0, classifiers, BLOCK):
            sums = ramp(0.0, 0.0)
            for at in range(block, min(block + BLOCK, classifiers), LANES):
                shortfall = load(self.unfitness, at, classifiers - at) * mean_fitness
                factor = where_less(1.0, shortfall * self.fraction, shortfall, 1.0)
                votes = load(self.crowding, at, classifiers - at) * factor
                store(self.votes, at, classifiers - at, votes)
                sums = sums + votes
            self.block_votes[block // BLOCK] = total(sums)
            all_votes += self.block_votes[block // BLOCK]
        return all_votes

    def choose(self, classifiers: int, microclassifiers: int, rng: Rng) -> int:
        point, slot = self.ballot(classifiers, microclassifiers) * rng.random(), 0
        while slot + BLOCK < classifiers and point >= self.block_votes[slot // BLOCK]:
            point -= self.block_votes[slot // BLOCK]
            slot += BLOCK
        while slot + 1 < classifiers and point >= self.votes[slot]:
            point -= self.votes[slot]
            slot += 1
        return slot

    def with_slots(self, slots: int) -> Self:
        return self._replace(
            fitness=resized(self.fitness, slots),
            crowding=resized(self.crowding, slots),
            unfitness=resized(self.unfitness, slots),
            votes=zeros(slots),
            block_votes=zeros(slots // BLOCK + 1),
        )


def new_deletion(experience: int, fraction: float) -> Deletion:
    return Deletion(zeros(0), zeros(0), zeros(0), zeros(0), zeros(0), experience, fraction)
