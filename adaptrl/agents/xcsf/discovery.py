"""XCSF's discovery component: the genetic algorithm on the action set.

It follows Butz and Wilson's description, or else the authors' library, xcslib.
"""

from typing import NamedTuple, Protocol

from adaptrl.agents.thresholds import Threshold
from adaptrl.agents.xcsf.population import Population, includes
from adaptrl.agents.xcsf.prediction import Predictors
from adaptrl.agents.xcsf.tile_evolution import TileEvolution, mutated_gene
from adaptrl.core.arrays import Array, Record, State
from adaptrl.core.jit import compiled, kernel
from adaptrl.core.rng import Rng

FITNESS_REDUCTION = 0.1


class Mutation(Protocol):
    """The hook that mutates an offspring's condition."""

    def mutate(self, lower: Array, upper: Array, rng: Rng) -> None:
        """Change the bounds of a condition in place. They are clipped and ordered afterwards."""


@compiled
class UniformMutation(NamedTuple):
    """Each bound moves by U(-m₀, m₀) with probability μ."""

    rate: float
    reach: float

    def mutate(self, lower: Array, upper: Array, rng: Rng) -> None:
        for i in range(len(lower)):
            if rng.random() < self.rate:
                lower[i] += rng.uniform(-self.reach, self.reach)
            if rng.random() < self.rate:
                upper[i] += rng.uniform(-self.reach, self.reach)


class Selection(Protocol):
    """The hook that selects the parents for the GA."""

    def select(self, classifiers: Array, action_set: Array, rng: Rng) -> int:
        """Choose a parent: one of the numbers in `action_set`, which index `classifiers`."""


@kernel
def select_parent(hook: Selection | None, classifiers: Array, action_set: Array, rng: Rng) -> int:
    """The slot of a parent, chosen by the hook, or by roulette if there is none."""
    if hook is None:
        return roulette(classifiers, action_set, rng)
    parent = hook.select(classifiers, action_set, rng)
    for n in range(len(action_set)):
        if action_set[n] == parent:
            return int(action_set[n])
    raise IndexError("select() must return one of the numbers in action_set")


@kernel
def roulette(classifiers: Array, action_set: Array, rng: Rng) -> int:
    """Choose a classifier of the action set, with a probability proportional to its fitness."""
    fitness = 0.0
    for n in range(len(action_set)):
        fitness += classifiers[action_set[n]].fitness
    point = rng.random() * fitness
    for n in range(len(action_set) - 1):
        point -= classifiers[action_set[n]].fitness
        if point < 0.0:
            return int(action_set[n])
    return int(action_set[-1])


@kernel
def cross(first: Record, second: Record, a: int, b: int) -> None:
    """Swap the bounds between two points, counted along lower₀, upper₀, lower₁, upper₁, ..."""
    for allele in range(min(a, b), max(a, b)):
        i = allele // 2
        if allele % 2 == 0:
            first.lower[i], second.lower[i] = second.lower[i], first.lower[i]
        else:
            first.upper[i], second.upper[i] = second.upper[i], first.upper[i]
    first.error = second.error = (first.error + second.error) / 2
    first.fitness = second.fitness = (first.fitness + second.fitness) / 2


@kernel
def repair(child: Record, parent: Record) -> None:
    """Clip and order each interval; one that has shrunk to a point goes back to the parent's."""
    for i in range(len(child.lower)):
        a, b = min(max(child.lower[i], 0.0), 1.0), min(max(child.upper[i], 0.0), 1.0)
        if not abs(a - b) > 0.0:
            a, b = parent.lower[i], parent.upper[i]
        child.lower[i], child.upper[i] = min(a, b), max(a, b)


@compiled
class Discovery(NamedTuple):
    """The genetic algorithm, with its parameters and room for two offspring."""

    offspring: Array  # two classifiers
    selection: Selection | None
    mutation: Mutation
    tiles: TileEvolution | None
    actions: int
    ga_every: int  # θ_GA
    crossover_rate: float  # χ
    mutation_rate: float  # μ
    subsumption: bool
    subsumption_experience: int  # θ_sub
    error_threshold: Threshold  # ε₀
    inherit_weights: bool
    as_xcslib: bool

    def scratch(self) -> tuple[Array, ...]:
        return (self.offspring,)

    def is_due(self, classifiers: Array, action_set: Array, time: int) -> bool:
        """Whether the mean time since the GA last ran on these classifiers exceeds θ_GA."""
        overdue = 0
        for n in range(len(action_set)):
            classifier = classifiers[action_set[n]]
            overdue += (time - classifier.timestamp - self.ga_every) * classifier.numerosity
        return overdue > 0

    def run(
        self, population: Population, predictor: Predictors, action_set: Array, time: int,
        state: State, rng: Rng,
    ) -> None:  # fmt: skip
        """Breed two offspring into the population. Of `state`, only the length is used."""
        classifiers = population.classifiers
        for n in range(len(action_set)):
            classifiers[action_set[n]].timestamp = time
        parents = (
            select_parent(self.selection, classifiers, action_set, rng),
            select_parent(self.selection, classifiers, action_set, rng),
        )
        for n in range(2):
            self.offspring[n] = classifiers[parents[n]]
            child = self.offspring[n]
            if self.as_xcslib:
                child.fitness *= FITNESS_REDUCTION
                child.experience = 1
            else:
                child.fitness *= FITNESS_REDUCTION / child.numerosity
                child.experience = 0
        if rng.random() < self.crossover_rate:
            self.recombine(self.offspring[0], self.offspring[1], rng)
        for n in range(2):
            child = self.offspring[n]
            self.mutation.mutate(child.lower, child.upper, rng)
            repair(child, classifiers[parents[n]])
            if self.actions > 1 and rng.random() < self.mutation_rate:
                child.action = (child.action + 1 + rng.below(self.actions - 1)) % self.actions
            child.gene = mutated_gene(
                self.tiles, predictor, child.gene, self.mutation_rate, time, rng
            )

            host = self.subsumer(classifiers, parents, action_set, child)
            if host < 0:
                host = population.find_identical(child)
            if host >= 0:
                population.add_copies(host, 1)
                continue
            slot = population.insert(child)
            predictor.create(slot, child, state)
            if self.inherit_weights:
                predictor.inherit(slot, parents[n], state)

    def recombine(self, first: Record, second: Record, rng: Rng) -> None:
        """Crossover at two points, or in xcslib at one."""
        alleles = 2 * len(first.lower)
        if self.as_xcslib:
            a, b = rng.below(alleles), alleles
            first.set_size = second.set_size = (first.set_size + second.set_size) / 2
        else:
            a, b = rng.below(alleles + 1), rng.below(alleles + 1)
        cross(first, second, a, b)

    def subsumer(
        self, classifiers: Array, parents: tuple[int, int], action_set: Array, child: Record
    ) -> int:
        """A parent that subsumes the child, or in xcslib any of the action set; or else -1."""
        for slot in parents:
            if self.subsumes(classifiers[slot], child):
                return slot
        if self.as_xcslib:
            for n in range(len(action_set)):
                if self.subsumes(classifiers[action_set[n]], child):
                    return int(action_set[n])
        return -1

    def subsumes(self, host: Record, child: Record) -> bool:
        """Whether `host` is experienced and accurate, and covers all that the child does."""
        is_experienced = host.experience > self.subsumption_experience
        is_accurate = host.error < self.error_threshold.value()
        return bool(self.subsumption and is_experienced and is_accurate and includes(host, child))
