"""Slow and obvious versions of the algorithms, written from their descriptions."""

import collections
import copy
import itertools
import math
from dataclasses import dataclass


class ExplicitTilings:
    """k^d tilings of width k·r, offset by each multiple of r, with a weight for each tile."""

    def __init__(self, k, resolution):
        self.k, self.resolution = k, resolution
        self.weights = collections.defaultdict(float)

    def tiles(self, state):
        for offsets in itertools.product(range(self.k), repeat=len(state)):
            shifted = (x + n * self.resolution for x, n in zip(state, offsets, strict=True))
            yield offsets, tuple(math.floor(x / (self.k * self.resolution)) for x in shifted)

    def predict(self, state):
        return sum(self.weights[tile] for tile in self.tiles(state))

    def update(self, state, change):
        tiles = list(self.tiles(state))
        for tile in tiles:
            self.weights[tile] += change / len(tiles)


@dataclass(eq=False)
class Classifier:
    bounds: list  # lower, upper, lower, upper
    action: int
    k: int
    r: float
    timestamp: int
    error: float = 0.0
    fitness: float = 0.01
    set_size: float = 1.0
    experience: int = 0
    numerosity: int = 1
    tilings: ExplicitTilings = None

    def matches(self, state):
        return all(self.bounds[2 * i] <= x <= self.bounds[2 * i + 1] for i, x in enumerate(state))

    def rule(self):
        return self.action, self.k, self.r

    def contains(self, other):
        return self.matches(other.bounds[0::2]) and self.matches(other.bounds[1::2])


class PlainXcsf:
    """XCSF-RTC in 2-D as lists of objects. It draws its random numbers in the same order."""

    KS, RS = (1, 2, 4, 8, 16), (0.0125, 0.025, 0.05, 0.1)

    def __init__(self, settings, rng):
        self.p, self.rng, self.xcslib = settings, rng, settings.ga == "xcslib"
        self.population, self.match_set, self.action_set, self.time = [], [], [], 0
        self.events = collections.Counter()

    def perceive(self, state):
        self.match_set = [cl for cl in self.population if cl.matches(state)]
        while missing := sorted({0, 1, 2, 3} - {cl.action for cl in self.match_set}):
            self.cover(state, missing[0])
        self.predictions = []
        for action in range(4):
            advocates = [cl for cl in self.match_set if cl.action == action]
            weighted = sum(cl.tilings.predict(state) * cl.fitness for cl in advocates)
            self.predictions.append(weighted / sum(cl.fitness for cl in advocates))

    def cover(self, state, action):
        self.delete_down_to(self.p.population_size - 1)
        bounds = []
        for x in state:
            bounds.append(max(x - self.p.cover_range * self.rng.random(), 0))
            bounds.append(min(x + self.p.cover_range * self.rng.random(), 1))
        pairs = list(itertools.product(self.KS, self.RS))
        while math.prod(pair := pairs[self.rng.below(len(pairs))]) > 0.4001:
            pass
        self.add(Classifier(bounds, action, *pair, self.time))
        self.match_set.append(self.population[-1])

    def add(self, cl):
        cl.tilings = ExplicitTilings(cl.k, cl.r)
        self.population.append(cl)

    def take(self, action):
        self.action_set = [cl for cl in self.match_set if cl.action == action]

    def learn(self, state, reward, next_state, terminal, learning):
        if not terminal:
            if learning and self.xcslib:
                self.tick()
            self.perceive(next_state)
            reward += self.p.discount * max(self.predictions)
        self.update(state, reward)
        if learning and (terminal or not self.xcslib):
            self.tick()

    def tick(self):
        self.time += 1
        waited = sum((self.time - cl.timestamp) * cl.numerosity for cl in self.action_set)
        if waited > self.p.ga_every * sum(cl.numerosity for cl in self.action_set):
            self.breed()

    def update(self, state, target):
        p, size = self.p, sum(cl.numerosity for cl in self.action_set)
        accuracies = []
        for cl in self.action_set:
            cl.experience += 1
            rate = 1 / cl.experience if cl.experience < 1 / p.learning_rate else p.learning_rate
            error = target - cl.tilings.predict(state)
            cl.tilings.update(state, p.prediction_rate * error)
            cl.error += rate * (abs(error) - cl.error)
            cl.set_size += rate * (size - cl.set_size)
            excess = cl.error / p.error_threshold
            kappa = 1 if excess < 1 else p.accuracy_falloff * excess**-p.accuracy_power
            accuracies.append(kappa * cl.numerosity)
        for cl, accuracy in zip(self.action_set, accuracies, strict=True):
            cl.fitness += p.learning_rate * (accuracy / sum(accuracies) - cl.fitness)

    def spin(self, items, weights):
        point = self.rng.random() * sum(weights)
        return next(
            x for x, s in zip(items, itertools.accumulate(weights), strict=True) if s > point
        )

    def breed(self):
        p, rng = self.p, self.rng
        for cl in self.action_set:
            cl.timestamp = self.time
        parents = [self.spin(self.action_set, [cl.fitness for cl in self.action_set]) for _ in "ab"]
        a, b = children = [copy.copy(parent) for parent in parents]
        for child in children:
            child.fitness = 0.1 * child.fitness / (1 if self.xcslib else child.numerosity)
            child.bounds, child.numerosity = list(child.bounds), 1
            child.experience = int(self.xcslib)
        if rng.random() < p.crossover_rate:
            i, j = (rng.below(4), 4) if self.xcslib else sorted([rng.below(5), rng.below(5)])
            if self.xcslib:
                a.set_size = b.set_size = (a.set_size + b.set_size) / 2
            a.bounds[i:j], b.bounds[i:j] = b.bounds[i:j], a.bounds[i:j]
            a.error = b.error = (a.error + b.error) / 2
            a.fitness = b.fitness = (a.fitness + b.fitness) / 2
        for child, parent in zip(children, parents, strict=True):
            self.mutate(child, parent)
            self.insert(child, parents)
        self.delete_down_to(p.population_size)

    def mutate(self, child, parent):
        p, rng, bounds = self.p, self.rng, child.bounds
        for i in range(4):
            if rng.random() < p.mutation_rate:
                moved = bounds[i] + rng.uniform(-p.mutation_range, p.mutation_range)
                bounds[i] = min(max(moved, 0), 1)
        for i in 0, 2:
            empty = bounds[i] == bounds[i + 1]
            bounds[i : i + 2] = parent.bounds[i : i + 2] if empty else sorted(bounds[i : i + 2])
        if rng.random() < p.mutation_rate:
            child.action = (child.action + 1 + rng.below(3)) % 4
        for name, choices in ("k", self.KS), ("r", self.RS):
            if rng.random() < p.mutation_rate:
                old = getattr(child, name)
                new = old * (0.5, 2)[rng.below(2)]
                if new in choices and child.k * child.r * new / old < 0.4001:
                    setattr(child, name, choices[choices.index(new)])

    def insert(self, child, parents):
        p = self.p
        for cl in parents + self.action_set * self.xcslib:
            trusted = cl.experience > p.subsumption_experience and cl.error < p.error_threshold
            if trusted and cl.rule() == child.rule() and cl.contains(child):
                cl.numerosity += 1
                self.events["subsumed"] += 1
                return
        for cl in self.population:
            if cl.rule() == child.rule() and cl.bounds == child.bounds:
                cl.numerosity += 1
                self.events["duplicate"] += 1
                return
        self.add(child)

    def delete_down_to(self, size):
        while (count := sum(cl.numerosity for cl in self.population)) > size:
            mean = sum(cl.fitness for cl in self.population) / count
            votes = []
            for cl in self.population:
                votes.append(cl.set_size * cl.numerosity)
                each = cl.fitness / cl.numerosity
                if (
                    cl.experience > self.p.deletion_experience
                    and each < self.p.deletion_fraction * mean
                ):
                    votes[-1] *= mean / each
                    self.events["unfit"] += 1
            victim = self.spin(self.population, votes)
            victim.numerosity -= 1
            if victim.numerosity == 0:
                self.events["removed"] += 1
                self.population[self.population.index(victim)] = self.population[-1]
                self.population.pop()
                self.match_set = [cl for cl in self.match_set if cl is not victim]
                self.action_set = [cl for cl in self.action_set if cl is not victim]


class PlainGngQPlus:
    """Algorithm 2 with dictionaries, eager ageing and eager decay."""

    def __init__(self, settings, positions, actions, rng):
        self.p, self.actions, self.rng = settings, actions, rng
        self.neurons = [self.Neuron(list(w), [0.0] * actions, [0] * actions) for w in positions]
        self.ages, self.waited = {}, 0
        self.events = collections.Counter()

    @dataclass(eq=False)
    class Neuron:
        w: list
        q: list
        visits: list
        error: float = 0.0

    def nearest(self, state):
        return min(self.neurons, key=lambda n: math.dist(n.w, state))

    def start(self):
        self.traces, self.regional = collections.defaultdict(float), collections.defaultdict(list)

    def learn(self, state, action, reward, next_state):
        p, n1, n2 = self.p, self.nearest(state), self.nearest(next_state)
        policy = n1.q.index(max(n1.q))
        if n1.q[action] < max(n1.q) - p.tie_tolerance:
            self.traces.clear()
        n1.visits[action] += 1
        self.regional[n1].append(state)
        for n in self.neurons:
            n.error *= p.error_decay
        self.ages = {ends: age + (n1 in ends) for ends, age in self.ages.items()}
        if n1 is not n2:
            self.ages[frozenset((n1, n2))] = 0
        self.ages = {ends: age for ends, age in self.ages.items() if age <= p.max_age}
        delta = reward - n1.q[action] + p.discount * max(n2.q)
        self.traces[n1, action] += 1
        for (n, a), eligibility in self.traces.items():
            visits = n.visits[a] if p.own_rates else n1.visits[action]
            n.q[a] += delta * eligibility / visits**p.rate_decay
            self.traces[n, a] *= p.discount * p.trace_decay
        n1.error += n1.q.index(max(n1.q)) != policy

    def finish(self):
        p = self.p
        for n, states in self.regional.items():
            if n.error > p.move_threshold:
                centroid = [sum(column) / len(states) for column in zip(*states, strict=True)]
                n.w = [w + p.move_rate * (c - w) for w, c in zip(n.w, centroid, strict=True)]
        for place, n in reversed(list(enumerate(self.neurons))):
            if len(self.neurons) > 2 and not any(n in ends for ends in self.ages):
                self.neurons[place] = self.neurons[-1]
                self.neurons.pop()
                self.events["removed"] += 1
        self.waited += 1
        if self.waited >= p.insert_every:
            needed = sum(n.error for n in self.neurons) > len(self.neurons)
            if needed:
                self.clone(max(self.neurons, key=lambda n: n.error))
            if needed or p.forget_errors:
                self.waited = 0
                for n in self.neurons:
                    n.error = 0.0

    def clone(self, worst):
        new = copy.deepcopy(worst)
        if not self.p.inherit_visits:
            new.visits = [0] * self.actions
        for n in worst, new:
            n.w = [w + self.rng.uniform(-self.p.perturbation, self.p.perturbation) for w in n.w]
        for ends in [ends for ends in self.ages if worst in ends]:
            self.ages[ends - {worst} | {new}] = 0
        self.ages[frozenset((worst, new))] = 0
        self.neurons.append(new)
        self.events["cloned"] += 1
