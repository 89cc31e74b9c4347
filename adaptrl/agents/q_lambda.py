"""Watkins's Q(λ) over abstract states (Baumann, Klerx and Kleine Büning, sections 4.1 and 4.2).

GNG-Q, GNG-Q+ and the grid baseline all learn with this table. They differ in how they aggregate.
"""

from typing import NamedTuple, Self

from adaptrl.agents.traces import PerWeight, Traces, new_traces
from adaptrl.core.agent import AgentSettings, any_best_action, best_action, best_value
from adaptrl.core.arrays import Array, resize, zeros
from adaptrl.core.jit import compiled
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Fraction, NonNegative, Probability

TRACE_FLOOR = 1e-12
BYTES_PER_PAIR = 36


@compiled
class QLambda(NamedTuple):
    q: PerWeight  # flat: region · actions + action
    visits: PerWeight
    rates: PerWeight  # each pair's learning rate at its latest visit
    traces: Traces
    actions: int
    learning_rate: float
    rate_decay: float  # ω
    rate_offset: float
    discount: float
    exploration: float
    random_ties: bool
    tie_tolerance: float
    cut_traces_first: bool
    own_rates: bool
    bootstrap_at_goal: bool

    def predict(self, region: int, values: Array) -> None:
        for action in range(self.actions):
            values[action] = self.q[region * self.actions + action]

    def policy(self, region: int) -> int:
        return best_action(self.q[region * self.actions : (region + 1) * self.actions])

    def choose(self, region: int, learning: bool, rng: Rng) -> int:
        """Choose an action: ε-greedily while learning, else greedily."""
        if learning and rng.random() < self.exploration:
            return rng.below(self.actions)
        if not self.random_ties:
            return self.policy(region)
        values = self.q[region * self.actions : (region + 1) * self.actions]
        return any_best_action(values, self.tie_tolerance, rng)

    def update(
        self, region: int, action: int, reward: float, successor: int, terminal: bool
    ) -> float:
        """One step of Q(λ). Returns the TD error."""
        actions, pair = self.actions, region * self.actions + action
        best = best_value(self.q[region * actions : (region + 1) * actions])
        exploratory = self.q[pair] < best - self.tie_tolerance
        if exploratory and self.cut_traces_first:
            self.traces.clear()

        self.visits[pair] += 1.0
        rate = self.visits[pair] ** -self.rate_decay
        if self.rate_offset > 0:
            rate /= 1 + self.rate_offset * rate  # 1 / (offset + visits^ω)
        self.rates[pair] = self.learning_rate * rate
        error = reward - float(self.q[pair])
        if self.bootstrap_at_goal or not terminal:
            error += self.discount * best_value(
                self.q[successor * actions : (successor + 1) * actions]
            )
        self.traces.set(pair, self.traces.eligibility[pair] + 1.0)
        change = error if self.own_rates else error * self.rates[pair]
        self.traces.credit(self.q, change, self.rates, self.own_rates)

        if exploratory and not self.cut_traces_first:
            self.traces.clear()
        return error

    def copy_region(self, source: int, target: int, with_visits: bool) -> None:
        for action in range(self.actions):
            old, new = source * self.actions + action, target * self.actions + action
            self.q[new] = self.q[old]
            self.visits[new] = self.visits[old] if with_visits else 0.0
            self.rates[new] = self.rates[old]

    def with_regions(self, regions: int) -> Self:
        return resize(self, weights=regions * self.actions, listed=regions * self.actions + 1)


class QLambdaSettings(AgentSettings):
    learning_rate: Fraction
    rate_decay: Probability
    discount: Probability
    trace_decay: Probability
    exploration: Probability
    random_ties: bool
    tie_tolerance: NonNegative
    cut_traces_first: bool
    own_rates: bool
    bootstrap_at_goal: bool
    rate_offset: NonNegative = 0.0

    def table(self, regions: int, actions: int) -> QLambda:
        return QLambda(
            q=zeros(0),
            visits=zeros(0),
            rates=zeros(0),
            traces=new_traces(0, self.discount * self.trace_decay, TRACE_FLOOR),
            actions=actions,
            learning_rate=self.learning_rate,
            rate_decay=self.rate_decay,
            rate_offset=self.rate_offset,
            discount=self.discount,
            exploration=self.exploration,
            random_ties=self.random_ties,
            tie_tolerance=self.tie_tolerance,
            cut_traces_first=self.cut_traces_first,
            own_rates=self.own_rates,
            bootstrap_at_goal=self.bootstrap_at_goal,
        ).with_regions(regions)
