"""Which classifier to delete: a roulette over the votes of Butz and Wilson's description.

A vote depends on the population's mean fitness, so all of them change between two deletions.
What they are made of is kept here in columns, so that all votes take a few vector passes.
"""

from typing import Annotated, NamedTuple

from adaptrl.core.arrays import Array, Grows, Record, zeros
from adaptrl.core.jit import compiled, kernel
from adaptrl.core.lanes import LANES, Lanes, load, ramp, store, total, where_less
from adaptrl.core.rng import Rng

BLOCK = 8 * LANES

PerSlot = Annotated[Array, Grows("slots")]


@kernel
def deletion_vote(crowding: Lanes, unfitness: Lanes, mean_fitness: float, fraction: float) -> Lanes:
    """Crowded niches get most votes; below δ of the mean fitness, more by how far below."""
    shortfall = unfitness * mean_fitness
    return crowding * where_less(1.0, shortfall * fraction, shortfall, 1.0)


@compiled
class Deletion(NamedTuple):
    fitness: PerSlot
    crowding: PerSlot  # action set size · numerosity
    unfitness: PerSlot  # 1 / the fitness of one copy; 0 until the classifier is experienced
    votes: PerSlot
    block_votes: Annotated[Array, Grows("blocks")]  # the sum of each BLOCK votes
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

    def count_votes(self, classifiers: int, microclassifiers: int) -> float:
        """Fill `votes` and `block_votes`, and return the sum of all."""
        sums = ramp(0.0, 0.0)
        for at in range(0, classifiers, LANES):
            sums = sums + load(self.fitness, at, classifiers - at)
        mean_fitness, all_votes = total(sums) / microclassifiers, 0.0
        for block in range(0, classifiers, BLOCK):
            sums = ramp(0.0, 0.0)
            for at in range(block, min(block + BLOCK, classifiers), LANES):
                left = classifiers - at
                crowding, unfitness = load(self.crowding, at, left), load(self.unfitness, at, left)
                votes = deletion_vote(crowding, unfitness, mean_fitness, self.fraction)
                store(self.votes, at, left, votes)
                sums = sums + votes
            self.block_votes[block // BLOCK] = total(sums)
            all_votes += self.block_votes[block // BLOCK]
        return all_votes

    def choose(self, classifiers: int, microclassifiers: int, rng: Rng) -> int:
        point, slot = self.count_votes(classifiers, microclassifiers) * rng.random(), 0
        while slot + BLOCK < classifiers and point >= self.block_votes[slot // BLOCK]:
            point -= self.block_votes[slot // BLOCK]
            slot += BLOCK
        while slot + 1 < classifiers and point >= self.votes[slot]:
            point -= self.votes[slot]
            slot += 1
        return slot


def new_deletion(experience: int, fraction: float) -> Deletion:
    return Deletion(zeros(0), zeros(0), zeros(0), zeros(0), zeros(0), experience, fraction)
