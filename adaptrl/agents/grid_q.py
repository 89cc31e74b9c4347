"""Q(λ) on a uniform grid, the baseline of Baumann, Klerx and Kleine Büning (section 5.5.2)."""

from typing import Annotated, ClassVar, NamedTuple

from adaptrl.agents.q_lambda import BYTES_PER_PAIR, QLambda, QLambdaSettings
from adaptrl.core.agent import compiled_agent
from adaptrl.core.arrays import Array, State
from adaptrl.core.env import Space
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Probability, Range

REVISION = 1


@compiled_agent
class GridQ(NamedTuple):
    table: QLambda
    bins: int
    offset: float

    def region(self, state: State) -> int:
        """A state's cell. `offset` moves all edges down: the first bin shrinks, the last grows."""
        index = 0
        for x in state:
            index = index * self.bins + min(int(x * self.bins + self.offset), self.bins - 1)
        return index

    def predict(self, state: State, values: Array) -> None:
        self.table.predict(self.region(state), values)

    def start(self, state: State, learning: bool, rng: Rng) -> None:
        self.table.traces.clear()

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        return self.table.choose(self.region(state), learning, rng)

    def learn(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        return self.table.update(
            self.region(state), action, reward, self.region(next_state), terminal
        )


class Settings(QLambdaSettings):
    bins: Annotated[int, Range(1, 1_000_000)]
    offset: Probability

    on_divergence: ClassVar[str] = "lower agent.learning_rate or agent.trace_decay"

    def memory(self, space: Space) -> tuple[float, str]:
        return (
            BYTES_PER_PAIR * space.actions * self.bins**space.dims,
            f"lower agent.bins={self.bins}",
        )

    def build(self, space: Space, rng: Rng) -> GridQ:
        return GridQ(self.table(self.bins**space.dims, space.actions), self.bins, self.offset)
