"""XCSF's performance and reinforcement components (Lanzi and Loiacono, section 4)."""

from typing import NamedTuple, Self

from adaptrl.agents.xcsf.discovery import Discovery
from adaptrl.agents.xcsf.population import Population
from adaptrl.agents.xcsf.prediction import Predictors
from adaptrl.agents.xcsf.tile_evolution import drawn_gene
from adaptrl.agents.xcsf.tile_prediction import TilePredictor
from adaptrl.core.agent import best_value, compiled_agent, epsilon_greedy
from adaptrl.core.arrays import Array, State
from adaptrl.core.rng import Rng

INITIAL_FITNESS = 0.01
MIN_ACCURACY = 1e-100  # keeps fitness off zero and off denormals, whatever the scale of the errors


@compiled_agent
class Xcsf(NamedTuple):
    """XCSF: Q-learning by a population of classifiers, whose predictions `predictor` computes."""

    population: Population
    predictor: Predictors
    discovery: Discovery
    predictions: Array  # P(s, a) at the state seen last
    time: Array  # one number: learning steps so far
    learning_rate: float  # β
    discount: float  # γ
    exploration: float  # p_explr
    accuracy_falloff: float  # α
    accuracy_power: int  # ν
    cover_range: float  # r₀

    def scratch(self) -> tuple[Array, ...]:
        return (self.predictions,)

    def start(self, state: State, learning: bool, rng: Rng) -> None:
        self.perceive(state, rng)

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        action = epsilon_greedy(self.predictions, self.exploration, learning, rng)
        self.population.choose_action_set(action)
        return action

    def learn(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        """Update the action set towards the Q-learning target, and evolve it."""
        population = self.population
        predicted = float(self.predictions[action])
        self.discovery.error_threshold.notice(reward)
        # xcslib evolves a set as soon as it has acted, before the next state gives its target.
        evolves_first = self.discovery.as_xcslib and not terminal
        if learning and evolves_first:
            self.evolve(state, rng)
        target = reward
        if not terminal:
            self.perceive(next_state, rng)
            target += self.discount * best_value(self.predictions)
        action_set = population.members[-1, : population.sizes[-1]]
        self.update(action_set, state, target)
        if learning and not evolves_first:
            self.evolve(state, rng)
        return target - predicted

    def evolve(self, state: State, rng: Rng) -> None:
        """Count a learning step, and run the GA on the action set if it is due."""
        population = self.population
        action_set = population.members[-1, : population.sizes[-1]]
        self.time[0] += 1
        if self.discovery.is_due(population.classifiers, action_set, self.time[0]):
            self.discovery.run(population, self.predictor, action_set, self.time[0], state, rng)
            population.trim(population.max_size, self.predictor, rng)

    def perceive(self, state: State, rng: Rng) -> None:
        """Form the match set, cover each action that it lacks, and predict."""
        population = self.population
        population.match(state)
        action = covered = 0
        while action < len(self.predictions):
            if population.sizes[action] > 0:
                action += 1
            else:
                # Making room may cost another action its last classifier. Should that go on,
                # make room for all actions at once, which keeps covering within `headroom`.
                room = covered if covered == len(self.predictions) else 1
                population.trim(population.max_size - room, self.predictor, rng)
                self.cover(state, action, rng)
                covered += 1
                action = 0
        for action in range(len(self.predictions)):
            self.predictions[action] = self.system_prediction(state, action)

    def system_prediction(self, state: State, action: int) -> float:
        """Equation 2: the fitness-weighted mean over the matching classifiers."""
        population = self.population
        weighted = fitness = 0.0
        for n in range(population.sizes[action]):
            slot = population.members[action, n]
            weighted += self.predictor.predict(slot, state) * population.classifiers[slot].fitness
            fitness += population.classifiers[slot].fitness
        return weighted / fitness

    def cover(self, state: State, action: int, rng: Rng) -> None:
        """Insert a classifier for `action` with a random condition that matches the state."""
        population = self.population
        classifier = self.discovery.offspring[0]  # free between runs of the GA
        for i in range(len(state)):
            classifier.lower[i] = max(state[i] - self.cover_range * rng.random(), 0.0)
            classifier.upper[i] = min(state[i] + self.cover_range * rng.random(), 1.0)
        classifier.action = action
        classifier.gene = drawn_gene(self.discovery.tiles, self.predictor, self.time[0], rng)
        classifier.error = 0.0
        classifier.fitness = INITIAL_FITNESS
        classifier.set_size = 1.0
        classifier.experience = 0
        classifier.timestamp = self.time[0]
        slot = population.insert(classifier)
        self.predictor.create(slot, classifier, state)
        population.members[action, 0] = slot
        population.sizes[action] = 1

    def update(self, action_set: Array, state: State, target: float) -> None:
        """Update each classifier's weights, error and set size; then fitness, by accuracy."""
        classifiers, deletion = self.population.classifiers, self.population.deletion
        accuracies = deletion.votes  # κ · numerosity, in an array that is free between deletions
        set_size = 0
        for n in range(len(action_set)):
            set_size += int(classifiers[action_set[n]].numerosity)
        total_accuracy = 0.0
        for n in range(len(action_set)):
            classifier = classifiers[action_set[n]]
            classifier.experience += 1
            rate = max(self.learning_rate, 1.0 / classifier.experience)
            error = abs(self.predictor.update(action_set[n], state, target))
            classifier.error += rate * (error - classifier.error)
            classifier.set_size += rate * (set_size - classifier.set_size)
            accuracies[n] = self.accuracy(classifier.error) * classifier.numerosity
            total_accuracy += accuracies[n]
        for n in range(len(action_set)):
            classifier = classifiers[action_set[n]]
            relative_accuracy = accuracies[n] / total_accuracy
            classifier.fitness += self.learning_rate * (relative_accuracy - classifier.fitness)
            classifier.fitness = max(MIN_ACCURACY, classifier.fitness)
            deletion.note(action_set[n], classifier)

    def accuracy(self, error: float) -> float:
        """The accuracy κ of a classifier with this prediction error."""
        threshold = self.discovery.error_threshold.value()  # ε₀
        if error < threshold:
            return 1.0
        ratio = threshold / error
        accuracy = self.accuracy_falloff
        for _ in range(self.accuracy_power):
            accuracy *= ratio
        return accuracy if accuracy > MIN_ACCURACY else MIN_ACCURACY

    def predict(self, state: State, values: Array) -> None:
        """Predict without covering: an action with no match uses its nearest classifier."""
        for action in range(len(values)):
            weighted, fitness = self.population.prediction_sums(state, action, self.predictor)
            if fitness > 0:
                values[action] = weighted / fitness
            else:
                slot = self.population.nearest(state, action)
                values[action] = self.predictor.extrapolate(slot, state) if slot >= 0 else 0.0

    def measure(self, sizes: Array) -> None:
        counts = self.population.counts[0]
        sizes[0], sizes[1] = counts.classifiers, counts.microclassifiers
        self.predictor.measure(self.population.classifiers[: counts.classifiers], sizes[2:])

    def headroom(self) -> int:
        """The most classifiers that a step adds: two states covered twice, and two offspring."""
        return 4 * len(self.predictions) + 2

    def is_full(self) -> bool:
        free = len(self.population.classifiers) - self.population.size()
        return free < self.headroom() or not self.predictor.has_room(self.headroom())

    def with_capacity(self, spare: bool) -> Self:
        population = self.population
        size = population.size()
        newcomers = self.headroom() if spare else 0
        if not spare:
            population = population.with_slots(size)
        elif len(population.classifiers) < size + newcomers:
            population = population.with_slots(max(2 * (size + newcomers), 256))
        predictor = self.predictor.with_room(size, len(population.classifiers), newcomers)
        return self._replace(population=population, predictor=predictor)

    def indices_fit(self) -> bool:
        if not isinstance(self.predictor, TilePredictor):
            return True
        return self.predictor.tables_fit(self.population.classifiers[: self.population.size()])
