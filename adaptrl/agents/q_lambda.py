"""Watkins's Q(λ) over abstract states (Baumann, Klerx and Kleine Büning, sections 4.1 and 4.2).

GNG-Q, GNG-Q+ and the grid baseline all learn with this table. They differ in how they aggregate.
"""

from typing import Any, NamedTuple, Self

from adaptrl.agents.thresholds import Threshold, new_threshold
from adaptrl.agents.traces import PerWeight, Traces, new_traces
from adaptrl.core.agent import AgentSettings, any_best_action, best_action, best_value
from adaptrl.core.arrays import Array, resize, zeros
from adaptrl.core.jit import compiled
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Fraction, NonNegative, Probability

TRACE_FLOOR = 1e-12
BYTES_PER_PAIR = 36  # of a region and an action: its value, visits, rate, trace and trace index
TIE_SHARE = 0.001  # of the smallest reward, if `tie_tolerance` is null

# A state as the table sees it: its values, the regions that they come from, and each one's share.
View = tuple[Array, Any, Any]


@compiled
class QLambda(NamedTuple):
    """A table of Q-vectors, one for each region of the state space, with its traces."""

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
    tie_tolerance: (
        Threshold  # values this close are tied; it may follow the rewards that it notices
    )
    cut_traces_first: bool
    own_rates: bool  # whether a traced pair learns at its own rate, or at the current pair's
    bootstrap_at_goal: bool  # true in the paper's algorithm as printed, though it is unusual

    def see(self, region: int) -> View:
        """The view of a state that lies in one region alone."""
        return self.q[region * self.actions : (region + 1) * self.actions], (region,), (1.0,)

    def policy(self, region: int) -> int:
        """The first of a region's best actions."""
        return best_action(self.see(region)[0])

    def choose(self, view: View, learning: bool, rng: Rng) -> int:
        """Choose an action: ε-greedily while learning, else greedily."""
        if learning and rng.random() < self.exploration:
            return rng.below(self.actions)
        if not self.random_ties:
            return best_action(view[0])
        return any_best_action(view[0], self.tie_tolerance.value(), rng)

    def update(
        self, view: View, action: int, reward: float, next_view: View, terminal: bool
    ) -> float:
        """One step of Q(λ). Returns the TD error."""
        values, regions, shares = view
        exploratory = values[action] < best_value(values) - self.tie_tolerance.value()
        self.tie_tolerance.notice(reward)
        if exploratory and self.cut_traces_first:
            self.traces.clear()

        error = reward - float(values[action])
        if self.bootstrap_at_goal or not terminal:
            error += self.discount * best_value(next_view[0])
        rate = 0.0
        for n in range(len(regions)):
            if shares[n] > 0:
                rate += shares[n] * self.visit(regions[n] * self.actions + action, shares[n])
        change = error if self.own_rates else error * rate
        self.traces.credit(self.q, change, self.rates, self.own_rates)

        if exploratory and not self.cut_traces_first:
            self.traces.clear()
        return error

    def visit(self, pair: int, share: float) -> float:
        """Add to a pair's visits and to its trace, and return its learning rate."""
        self.visits[pair] += share
        self.traces.set(pair, self.traces.eligibility[pair] + share)
        rate = max(self.visits[pair], 1.0) ** -self.rate_decay
        if self.rate_offset > 0:
            rate /= 1 + self.rate_offset * rate  # 1 / (offset + visits^ω)
        self.rates[pair] = self.learning_rate * rate
        return float(self.rates[pair])

    def copy_region(self, source: int, target: int, with_visits: bool) -> None:
        """Give region `target` the Q-vector of `source`, and either its visits or none."""
        for action in range(self.actions):
            old, new = source * self.actions + action, target * self.actions + action
            self.q[new] = self.q[old]
            self.visits[new] = self.visits[old] if with_visits else 0.0
            self.rates[new] = self.rates[old]

    def with_regions(self, regions: int) -> Self:
        """A copy with room for this many regions. Not compiled."""
        pairs = regions * self.actions
        # These name the axes that grow. The list of pairs with a trace has one spare place.
        return resize(self, weights=pairs, listed=pairs + 1)


class QLambdaSettings(AgentSettings):
    """The settings of Q(λ), which conf/agent/_q_lambda.yaml explains."""

    learning_rate: Fraction
    rate_decay: Probability
    discount: Probability
    trace_decay: Probability
    exploration: Probability
    random_ties: bool
    tie_tolerance: NonNegative | None
    cut_traces_first: bool
    own_rates: bool
    bootstrap_at_goal: bool
    rate_offset: NonNegative = 0.0

    def table(self, regions: int, actions: int) -> QLambda:
        """A new table of zeros."""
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
            tie_tolerance=new_threshold(self.tie_tolerance, TIE_SHARE),
            cut_traces_first=self.cut_traces_first,
            own_rates=self.own_rates,
            bootstrap_at_goal=self.bootstrap_at_goal,
        ).with_regions(regions)
