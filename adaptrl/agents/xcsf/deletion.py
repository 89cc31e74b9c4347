"""Which classifier to delete: a roulette over the votes of Butz and Wilson's description.

A vote depends on the population's mean fitness, so all of them change between two deletions.
Their factors are kept here in arrays by slot, so that all votes take a few vector passes.
"""

import math
from typing import Annotated, NamedTuple, Protocol

from adaptrl.core.arrays import Array, Grows, Record, zeros
from adaptrl.core.jit import compiled, kernel
from adaptrl.core.jit.simd import WIDTH, Vector, load, ramp, store, total, where_less
from adaptrl.core.rng import Rng

BLOCK = 8 * WIDTH

PerSlot = Annotated[Array, Grows("slots")]


@kernel
def deletion_vote(
    crowding: Vector, unfitness: Vector, mean_fitness: float, fraction: float
) -> Vector:
    """Deletion votes: the niche's crowding, scaled up where fitness is below δ of the mean."""
    shortfall = unfitness * mean_fitness
    return crowding * where_less(1.0, shortfall * fraction, shortfall, 1.0)


class Vote(Protocol):
    """The hook that weighs classifiers for deletion."""

    def vote(self, classifier: Record, mean_fitness: float) -> float:
        """The deletion weight of all a classifier's copies. The mean is per microclassifier."""


@compiled
class Deletion(NamedTuple):
    """The factors of each classifier's deletion vote, and the roulette over the votes."""

    fitness: PerSlot
    crowding: PerSlot  # action set size · numerosity
    unfitness: PerSlot  # 1 / the fitness of one copy; 0 until the classifier is experienced
    votes: PerSlot
    block_votes: Annotated[Array, Grows("blocks")]  # the sum of each BLOCK votes
    experience: int  # θ_del
    fraction: float  # δ
    hook: Vote | None

    def scratch(self) -> tuple[Array, ...]:
        return self.votes, self.block_votes

    def note(self, slot: int, classifier: Record) -> None:
        """Refresh the factors of a classifier's vote. Call it whenever the classifier changes."""
        experienced = classifier.experience > self.experience
        self.fitness[slot] = classifier.fitness
        self.crowding[slot] = classifier.set_size * classifier.numerosity
        self.unfitness[slot] = classifier.numerosity / classifier.fitness if experienced else 0.0

    def mean_fitness(self, classifiers: int, microclassifiers: int) -> float:
        """The mean fitness of a microclassifier. The arguments count both kinds."""
        sums = ramp(0.0, 0.0)
        for at in range(0, classifiers, WIDTH):
            sums = sums + load(self.fitness, at, classifiers - at)
        return total(sums) / microclassifiers

    def count_votes(self, classifiers: int, microclassifiers: int) -> float:
        """Fill `votes` and `block_votes`, and return the sum of all."""
        mean_fitness = self.mean_fitness(classifiers, microclassifiers)
        all_votes = 0.0
        for block in range(0, classifiers, BLOCK):
            sums = ramp(0.0, 0.0)
            for at in range(block, min(block + BLOCK, classifiers), WIDTH):
                left = classifiers - at
                crowding, unfitness = load(self.crowding, at, left), load(self.unfitness, at, left)
                votes = deletion_vote(crowding, unfitness, mean_fitness, self.fraction)
                store(self.votes, at, left, votes)
                sums = sums + votes
            self.block_votes[block // BLOCK] = total(sums)
            all_votes += self.block_votes[block // BLOCK]
        return all_votes

    def choose(self, voters: Array, microclassifiers: int, rng: Rng) -> int:
        """Draw the slot of the classifier that loses a copy: first its block, then within that."""
        classifiers = len(voters)
        point = _all_votes(self.hook, self, voters, microclassifiers) * rng.random()
        slot = 0
        while slot + BLOCK < classifiers and point >= self.block_votes[slot // BLOCK]:
            point -= self.block_votes[slot // BLOCK]
            slot += BLOCK
        while slot + 1 < classifiers and point >= self.votes[slot]:
            point -= self.votes[slot]
            slot += 1
        return slot


@kernel
def _all_votes(
    hook: Vote | None, deletion: Deletion, voters: Array, microclassifiers: int
) -> float:
    """Fill in the votes, by the hook if there is one, and return their sum."""
    if hook is None:
        return deletion.count_votes(len(voters), microclassifiers)
    mean_fitness = deletion.mean_fitness(len(voters), microclassifiers)
    deletion.block_votes.fill(0.0)
    for slot in range(len(voters)):
        deletion.votes[slot] = vote = hook.vote(voters[slot], mean_fitness)
        if not 0 <= vote < math.inf:
            raise ValueError("vote() must return a number of at least 0")
        deletion.block_votes[slot // BLOCK] += vote
    return float(deletion.block_votes.sum())


def new_deletion(experience: int, fraction: float, hook: Vote | None) -> Deletion:
    """A `Deletion` without slots, with θ_del and δ."""
    return Deletion(zeros(0), zeros(0), zeros(0), zeros(0), zeros(0), experience, fraction, hook)
