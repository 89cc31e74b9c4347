"""Q(λ) on a uniform grid, the baseline of Baumann, Klerx and Kleine Büning (section 5.5.2)."""

import math
from typing import Annotated, ClassVar, NamedTuple

import numpy as np

from adaptrl.agents.q_lambda import BYTES_PER_PAIR, QLambda, QLambdaSettings
from adaptrl.core.agent import compiled_agent
from adaptrl.core.arrays import Array, Cell, State
from adaptrl.core.env import Space
from adaptrl.core.errors import UserError
from adaptrl.core.jit import copy_into
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Probability, Range

REVISION = 1


@compiled_agent
class GridQ(NamedTuple):
    """Q(λ) with one abstract state for each cell of a uniform grid."""

    table: QLambda
    bins: Cell  # along each axis
    densities: State  # bins per unit
    offsets: State  # the place of 0, counted in bins

    def region(self, state: State) -> int:
        """A state's cell. The first and the last bin of an axis take all that lies beyond them."""
        index = 0
        for i in range(len(state)):
            place = int(state[i] * self.densities[i] + self.offsets[i])
            index = index * self.bins[i] + min(max(place, 0), self.bins[i] - 1)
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
        view = self.table.see(self.region(state))
        next_view = self.table.see(self.region(next_state))
        return self.table.update(view, action, reward, next_view, terminal)


class Settings(QLambdaSettings):
    """The settings of `grid_q`, which conf/agent/grid_q.yaml explains."""

    bins: Annotated[int, Range(1, 1_000_000)]
    offset: Probability
    spans: tuple[Annotated[float, Range(1e-6, 1)], ...] | None = None

    on_divergence: ClassVar[str] = "lower agent.learning_rate or agent.trace_decay"

    def shape(self, space: Space) -> Cell:
        """The number of bins along each axis. Each category has a bin of its own."""
        return tuple(count or self.bins for count in space.counts)

    def check(self, space: Space) -> None:
        if self.spans is None:
            return
        if len(self.spans) != space.dims:
            raise UserError(
                f"agent.spans has {len(self.spans)} numbers, and the env {space.dims} axes; "
                "give one for each"
            )
        if any(count and span < 1 for count, span in zip(space.counts, self.spans, strict=True)):
            raise UserError("agent.spans narrows an axis of categories; give that axis 1")

    def memory(self, space: Space) -> tuple[float, str]:
        way_out = f"lower agent.bins={self.bins}, or take a tile coder, which hashes"
        return BYTES_PER_PAIR * space.actions * math.prod(self.shape(space)), way_out

    def build(self, space: Space, rng: Rng) -> GridQ:
        shape = self.shape(space)
        densities = np.divide(shape, self.spans or 1)
        offsets = (shape - densities) / 2 + np.where(space.counts, 0, self.offset)
        table = self.table(math.prod(shape), space.actions)
        return GridQ(table, shape, tuple(densities.tolist()), tuple(offsets.tolist()))
