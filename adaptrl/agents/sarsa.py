"""Linear Sarsa(λ), over any features. CMAC and the Fourier basis both learn with it."""

import math
from typing import NamedTuple, Protocol

from adaptrl.core.agent import AgentSettings, compiled_agent, epsilon_greedy
from adaptrl.core.arrays import Array, State, records, within, zeros
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Fraction, Probability


class Approximator(Protocol):
    """A linear value function with traces. It keeps the features of the state seen last."""

    def see(self, state: State, values: Array) -> None:
        """Compute a state's features, and from them each action's value."""

    def value(self, action: int) -> float:
        """An action's value in the state seen last."""

    def mark(self, action: int) -> None:
        """Make the weights of an action in the state seen last eligible."""

    def credit(self, change: float) -> None:
        """Move the eligible weights, and decay the traces."""

    def forget(self) -> None:
        """Clear the traces."""


@compiled_agent
class Sarsa(NamedTuple):
    """Sarsa(λ) with ε-greedy actions. `learn` chooses the next action, and `act` returns it."""

    approximator: Approximator
    values: Array
    pending: Array  # one record: the action already chosen for the state seen last, and its value
    learning_rate: float
    discount: float
    exploration: float

    def scratch(self) -> tuple[Array, ...]:
        return self.values, self.pending

    def indices_fit(self) -> bool:
        return within(self.pending["action"], 0, len(self.values) - 1)

    def predict(self, state: State, values: Array) -> None:
        self.approximator.see(state, values)
        self.values[0] = math.nan  # tells `act` that its state is no longer the one seen last

    def start(self, state: State, learning: bool, rng: Rng) -> None:
        self.approximator.forget()
        self.choose(state, learning, rng)

    def choose(self, state: State, learning: bool, rng: Rng) -> None:
        """Choose the action for a state, and keep it as `pending`."""
        self.approximator.see(state, self.values)
        self.pending[0].action = epsilon_greedy(self.values, self.exploration, learning, rng)

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        pending = self.pending[0]
        if math.isnan(self.values[0]):
            self.approximator.see(state, self.values)
        # Taken afresh, as the last update came after the choice.
        pending.value = self.approximator.value(pending.action)
        self.approximator.mark(pending.action)
        return int(pending.action)

    def learn(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        error = reward - float(self.pending[0].value)
        if not terminal:
            self.choose(next_state, learning, rng)
            error += self.discount * self.values[self.pending[0].action]
        self.approximator.credit(self.learning_rate * error)
        return error


class SarsaSettings(AgentSettings):
    """The settings that `cmac` and `fourier` share."""

    learning_rate: Fraction
    discount: Probability
    trace_decay: Probability
    exploration: Probability

    def sarsa(self, features: Approximator, actions: int) -> Sarsa:
        """A new agent that learns on these features."""
        values, pending = zeros(actions), records(1, action=int, value=float)
        return Sarsa(features, values, pending, self.learning_rate, self.discount, self.exploration)
