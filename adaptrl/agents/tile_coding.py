"""Q-learning with tile coding, the baseline of Lanzi and Loiacono (section 2).

Their tilings form a grid, which needs a bounded box of few dimensions. In any other space, as
many tilings of equally wide tiles are staggered, as in CMAC.
"""

import re
from typing import Annotated, Any, NamedTuple

import numpy as np

from adaptrl.agents.staggered.layout import MAX_WEIGHTS, Layout, Tiling
from adaptrl.agents.staggered.settings import LayoutSettings
from adaptrl.agents.tiles import cell_index, cell_of, flat_index, spread, tile_cells
from adaptrl.core.agent import best_value, compiled_agent, epsilon_greedy
from adaptrl.core.arrays import Array, Cell, State, zeros
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Count, Fraction, Probability, Range

REVISION = 1


@compiled
class Grid(NamedTuple):
    """The paper's grid of tilings, as one table for each action (see `tiles`)."""

    tables: Array  # (actions, cells)
    shape: Cell
    cells_per_unit: float
    tile_cells: int

    def predict(self, state: State, values: Array) -> None:
        index = flat_index(cell_of(state, self.cells_per_unit), self.shape)
        for action in range(len(values)):
            values[action] = self.tables[action, index]

    def update(self, state: State, action: int, target: float, rate: float) -> float:
        """Move an action's value in a state towards a target. Returns the error before."""
        cell, table = cell_of(state, self.cells_per_unit), self.tables[action]
        error = target - float(table[flat_index(cell, self.shape)])
        spread(table, 0, self.shape, cell, self.tile_cells, rate * error)
        return error


@compiled
class Staggered(NamedTuple):
    """Staggered tilings with a weight for each tile and action. It has the methods of `Grid`."""

    weights: Array  # flat: (slot, action)
    layout: Layout
    active: Array  # for each tiling, where the weights of the state's tile begin
    actions: int

    def scratch(self) -> tuple[Array, ...]:
        return (self.active,)

    def predict(self, state: State, values: Array) -> None:
        self.layout.find(state, self.active, self.actions)
        for action in range(len(values)):
            values[action] = self.value(action)

    def value(self, action: int) -> float:
        """An action's value in the state whose tiles are `active`."""
        value = 0.0
        for first in self.active:
            value += self.weights[first + action]
        return value

    def update(self, state: State, action: int, target: float, rate: float) -> float:
        self.layout.find(state, self.active, self.actions)
        error = target - self.value(action)
        for first in self.active:
            self.weights[first + action] += rate * error / len(self.active)
        return error


@compiled_agent
class TileCoding(NamedTuple):
    """One-step Q-learning with ε-greedy actions, on either kind of tilings."""

    approximator: Any  # a Grid, or Staggered
    values: Array
    learning_rate: float
    discount: float
    exploration: float
    acts_before_update: bool

    def scratch(self) -> tuple[Array, ...]:
        return (self.values,)

    def predict(self, state: State, values: Array) -> None:
        self.approximator.predict(state, values)

    def start(self, state: State, learning: bool, rng: Rng) -> None:
        self.predict(state, self.values)

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        if not self.acts_before_update:  # else the values stand from the last step's target
            self.predict(state, self.values)
        return epsilon_greedy(self.values, self.exploration, learning, rng)

    def learn(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        self.predict(next_state, self.values)
        target = reward if terminal else reward + self.discount * best_value(self.values)
        return float(self.approximator.update(state, action, target, self.learning_rate))


class Settings(LayoutSettings):
    """The settings of `tile_coding`, which conf/agent/tile_coding.yaml explains."""

    tilings: Count
    resolution: Annotated[float, Range(1e-6, 1)]
    learning_rate: Fraction
    discount: Probability
    exploration: Probability
    acts_before_update: bool = False

    def side(self) -> int:
        """The number of cells along each axis of the grid."""
        return cell_index(1.0, 1 / self.resolution) + 1

    def staggered(self, space: Space) -> Tiling | None:
        """The staggered tilings to use in a space, or None if the paper's grid suits it."""
        is_box = not (space.categories or any(self.space_for_agent(space).unbounded))
        if is_box and not (self.axes or self.max_weights):
            return None
        continuous_axes = min(space.counts.count(0), self.axes or space.dims)
        width = self.resolution * self.tilings ** (1 / max(continuous_axes, 1))
        return Tiling(self.tilings, 1 / width, self.axes, self.max_weights)

    def check(self, space: Space) -> None:
        if not self.staggered(space):
            tile_cells(self.tilings, space.dims)

    def memory(self, space: Space) -> tuple[float, str]:
        tiling = self.staggered(space)
        slots = tiling.slots(self.space_for_agent(space)) if tiling else self.side() ** space.dims
        way_out = (
            f"raise agent.resolution={self.resolution}, "
            f"or hash the tiles with agent.max_weights={MAX_WEIGHTS}"
        )
        return 8.0 * space.actions * slots, way_out

    def build(self, space: Space, rng: Rng) -> TileCoding:
        actions, dims = space.actions, space.dims
        if tiling := self.staggered(space):
            layout = tiling.layout(space, rng)
            active = zeros(self.tilings, np.int64)
            tiles: Any = Staggered(zeros(layout.slots * actions), layout, active, actions)
        else:
            shape = (self.side(),) * dims
            tables = zeros((actions, self.side() ** dims))
            tiles = Grid(tables, shape, 1 / self.resolution, tile_cells(self.tilings, dims))
        return TileCoding(
            approximator=tiles,
            values=zeros(actions),
            learning_rate=self.learning_rate,
            discount=self.discount,
            exploration=self.exploration,
            acts_before_update=self.acts_before_update,
        )

    def upgraded_arrays(self, arrays: dict[str, Array]) -> dict[str, Array]:
        former = r"^(inner\.)?tables$"
        return {re.sub(former, r"\1approximator.tables", path): arrays[path] for path in arrays}
