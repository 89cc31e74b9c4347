"""VQQL (Fernández and Borrajo): explore, quantise the states by Lloyd's algorithm, then Q-learn."""

import math
from typing import ClassVar, NamedTuple

from adaptrl.core.agent import AgentSettings, compiled_agent, epsilon_greedy
from adaptrl.core.arrays import Array, State, zeros
from adaptrl.core.env import Space
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Count, Fraction, Probability

REVISION = 1


@compiled_agent
class Vqql(NamedTuple):
    """Q-learning with one abstract state for each codeword of a vector quantiser."""

    samples: Array  # (states, dimensions)
    codebook: Array  # (codewords, dimensions)
    sums: Array  # of the samples nearest to each codeword, and their count in the last column
    gaps: Array  # from each sample to its nearest codeword, squared
    q: Array  # (codewords, actions)
    time: Array  # one number: learning steps, until the codebook is final
    spread: bool
    iterations: int
    learning_rate: float
    discount: float
    exploration: float

    def scratch(self) -> tuple[Array, ...]:
        return self.sums, self.gaps

    def is_ready(self) -> bool:
        """Whether the codebook is final, so that Q-learning has begun."""
        return bool(self.time[0] >= len(self.samples) + self.iterations)

    def squared_distance(self, word: int, state: State | Array) -> float:
        distance = 0.0
        for i in range(len(state)):
            gap = self.codebook[word, i] - state[i]
            distance += gap * gap
        return distance

    def nearest(self, state: State | Array) -> int:
        """The codeword nearest to a state."""
        winner, least = 0, math.inf
        for word in range(len(self.codebook)):
            distance = self.squared_distance(word, state)
            if distance < least:
                winner, least = word, distance
        return winner

    def predict(self, state: State, values: Array) -> None:
        q = self.q[self.nearest(state)]
        for action in range(len(values)):
            values[action] = q[action]

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        """Act ε-greedily. Until the codebook is final all values are 0, so actions are random."""
        return epsilon_greedy(self.q[self.nearest(state)], self.exploration, learning, rng)

    def learn(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        if not self.is_ready():
            if learning:
                self.prepare(state)
            return 0.0
        q, next_q = self.q[self.nearest(state)], self.q[self.nearest(next_state)]
        target = reward if terminal else reward + self.discount * next_q[next_q.argmax()]
        error: float = target - q[action]
        q[action] += self.learning_rate * error
        return error

    def prepare(self, state: State) -> None:
        """Collect a sample or, with enough, run one Lloyd iteration, so that no step is long."""
        time, words = self.time[0], len(self.codebook)
        if time < len(self.samples):
            for i in range(len(state)):
                self.samples[time, i] = state[i]
                # Codewords begin at states that are evenly spaced in time.
                self.codebook[time * words // len(self.samples), i] = state[i]
        else:
            if self.spread and time == len(self.samples):
                self.spread_out()
            self.lloyd()
        self.time[0] += 1

    def spread_out(self) -> None:
        """Put each codeword on the sample that is farthest from those before it.

        Else they crowd where a random walk lingers, and leave wide regions where it is rare.
        """
        self.gaps.fill(math.inf)
        for word in range(len(self.codebook)):
            farthest = self.samples[self.gaps.argmax()]
            for i in range(len(farthest)):
                self.codebook[word, i] = farthest[i]
            for n in range(len(self.samples)):
                self.gaps[n] = min(self.gaps[n], self.squared_distance(word, self.samples[n]))

    def lloyd(self) -> None:
        """Move each codeword to the centroid of the samples nearest to it."""
        self.sums.fill(0.0)
        for n in range(len(self.samples)):
            sums = self.sums[self.nearest(self.samples[n])]
            sums[-1] += 1
            for i in range(len(sums) - 1):
                sums[i] += self.samples[n, i]
        for word in range(len(self.codebook)):
            count = self.sums[word, -1]
            if count:
                for i in range(self.codebook.shape[1]):
                    self.codebook[word, i] = self.sums[word, i] / count

    def measure(self, sizes: Array) -> None:
        sizes[0] = len(self.codebook) if self.is_ready() else 0

    def indices_fit(self) -> bool:
        return bool(self.time[0] >= 0)


class Settings(AgentSettings):
    """The settings of VQQL, which conf/agent/vqql.yaml explains."""

    codewords: Count
    samples_per_codeword: Count
    iterations: Count
    learning_rate: Fraction
    discount: Probability
    exploration: Probability
    spread: bool = False

    columns: ClassVar[dict[str, type]] = {"codewords": int}
    mixes_categories: ClassVar[bool] = True

    def memory(self, space: Space) -> tuple[float, str]:
        numbers = (self.samples_per_codeword + 3) * (space.dims + 1) + space.actions
        return 8.0 * self.codewords * numbers, "lower agent.codewords or agent.samples_per_codeword"

    def build(self, space: Space, rng: Rng) -> Vqql:
        words, dims = self.codewords, space.dims
        samples = words * self.samples_per_codeword
        return Vqql(
            samples=zeros((samples, dims)),
            codebook=zeros((words, dims)),
            sums=zeros((words, dims + 1)),
            gaps=zeros(samples),
            q=zeros((words, space.actions)),
            time=zeros(1, int),
            spread=self.spread,
            iterations=self.iterations,
            learning_rate=self.learning_rate,
            discount=self.discount,
            exploration=self.exploration,
        )

    def upgraded_arrays(self, arrays: dict[str, Array]) -> dict[str, Array]:
        gaps = zeros(self.codewords * self.samples_per_codeword)
        return {"gaps": gaps, "inner.gaps": gaps} | arrays
