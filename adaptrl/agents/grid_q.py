"""Q(λ) on a uniform grid, the baseline of Baumann, Klerx and Kleine Büning (section 5.5.2)."""

import math
from typing import Annotated, ClassVar, NamedTuple

from adaptrl.agents.q_lambda import BYTES_PER_PAIR, QLambda, QLambdaSettings
from adaptrl.core.agent import compiled_agent
from adaptrl.core.arrays import Array, Cell, State
from adaptrl.core.env import Space
from adaptrl.core.jit import copy_into
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Probability, Range

REVISION = 1


@compiled_agent
class GridQ(NamedTuple):
    table: QLambda
    bins: Cell  # along each axis
    offsets: State

    def region(self, state: State) -> int:
        """A state's cell. An offset moves all edges down: the first bin shrinks, the last grows."""
        index = 0
        for i in range(len(state)):
            bins = self.bins[i]
            index = index * bins + min(int(state[i] * bins + self.offsets[i]), bins - 1)
        return index

    def predict(self, state: State, values: Array) -> None:
        copy_into(values, self.table.see(self.region(state))[0])

    def start(self, state: State, learning: bool, rng: Rng) -> None:
        self.table.traces.clear()

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        return self.table.choose(self.table.see(self.region(state)), learning, rng)

    def learn(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        view, onward = self.table.see(self.region(state)), self.table.see(self.region(next_state))
        return self.table.update(view, action, reward, onward, terminal)


class Settings(QLambdaSettings):
    bins: Annotated[int, Range(1, 1_000_000)]
    offset: Probability

    on_divergence: ClassVar[str] = "lower agent.learning_rate or agent.trace_decay"

    def shape(self, space: Space) -> Cell:
        return tuple(count or self.bins for count in space.counts)

    def memory(self, space: Space) -> tuple[float, str]:
        way_out = f"lower agent.bins={self.bins}, or take a tile coder, which hashes"
        return BYTES_PER_PAIR * space.actions * math.prod(self.shape(space)), way_out

    def build(self, space: Space, rng: Rng) -> GridQ:
        shape, offsets = self.shape(space), tuple(0.0 if n else self.offset for n in space.counts)
        return GridQ(self.table(math.prod(shape), space.actions), shape, offsets)
