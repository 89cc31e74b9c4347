"""Q-learning with tile coding, the baseline of Lanzi and Loiacono (section 2)."""

from typing import Annotated, NamedTuple

from adaptrl.agents.tiles import cell_index, cell_of, flat_index, spread, tile_cells
from adaptrl.core.agent import AgentSettings, best_value, compiled_agent, epsilon_greedy
from adaptrl.core.arrays import Array, Cell, State, zeros
from adaptrl.core.env import Space
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Count, Fraction, Probability, Range

REVISION = 1


@compiled_agent
class TileCoding(NamedTuple):
    tables: Array  # (actions, cells)
    values: Array
    shape: Cell
    cells_per_unit: float
    tile_cells: int
    learning_rate: float
    discount: float
    exploration: float

    def scratch(self) -> tuple[Array, ...]:
        return (self.values,)

    def predict(self, state: State, values: Array) -> None:
        index = flat_index(cell_of(state, self.cells_per_unit), self.shape)
        for action in range(len(values)):
            values[action] = self.tables[action, index]

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        self.predict(state, self.values)
        return epsilon_greedy(self.values, self.exploration, learning, rng)

    def learn(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        self.predict(next_state, self.values)
        target = reward if terminal else reward + self.discount * best_value(self.values)
        cell, table = cell_of(state, self.cells_per_unit), self.tables[action]
        error = target - float(table[flat_index(cell, self.shape)])
        spread(table, 0, self.shape, cell, self.tile_cells, self.learning_rate * error)
        return error


class Settings(AgentSettings):
    tilings: Count
    resolution: Annotated[float, Range(1e-6, 1)]
    learning_rate: Fraction
    discount: Probability
    exploration: Probability

    def side(self) -> int:
        return cell_index(1.0, 1 / self.resolution) + 1

    def check(self, space: Space) -> None:
        tile_cells(self.tilings, space.dims)

    def memory(self, space: Space) -> tuple[float, str]:
        return (
            8.0 * space.actions * self.side() ** space.dims,
            f"raise agent.resolution={self.resolution}",
        )

    def build(self, space: Space, rng: Rng) -> TileCoding:
        return TileCoding(
            tables=zeros((space.actions, self.side() ** space.dims)),
            values=zeros(space.actions),
            shape=(self.side(),) * space.dims,
            cells_per_unit=1 / self.resolution,
            tile_cells=tile_cells(self.tilings, space.dims),
            learning_rate=self.learning_rate,
            discount=self.discount,
            exploration=self.exploration,
        )
