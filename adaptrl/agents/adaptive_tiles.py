"""Adaptive tile coding (Whiteson, Taylor and Stone), with Q-learning.

It begins with one tile, and halves a tile whenever learning has stalled. Each tile also learns
values for the halves that each split would give, which tell where a split pays.
"""

import math
from typing import Any, ClassVar, Literal, NamedTuple

from adaptrl.core.agent import AgentSettings, compiled_agent, epsilon_greedy
from adaptrl.core.arrays import Array, State, zeros
from adaptrl.core.containers import Growing, growing
from adaptrl.core.env import Space
from adaptrl.core.jit import kernel
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Count, Fraction, Probability

REVISION = 1


@kernel
def half(tile: Any, axis: int, state: State) -> int:
    """The half of a tile in which a state lies along an axis: 0 for the lower, 1 for the upper."""
    return int(2 * state[axis] >= tile.lower[axis] + tile.upper[axis])


@compiled_agent
class AdaptiveTiles(NamedTuple):
    """Q-learning on the leaves of a binary tree of tiles."""

    tree: Growing  # a tile that was split has the number of its lower half in `halves`
    stalled: Array  # one number: updates since any tile's error last reached a new low
    patience: int  # p
    by_policy: bool
    width_power: int
    max_tiles: int
    learning_rate: float
    discount: float
    exploration: float

    def tile(self, state: State) -> Any:
        """The leaf that holds a state."""
        tile = self.tree.at(0)
        while tile.halves:
            tile = self.tree.at(tile.halves + half(tile, tile.axis, state))
        return tile

    def tiles(self) -> int:
        """The number of leaves."""
        return (self.tree.size() + 1) // 2

    def predict(self, state: State, values: Array) -> None:
        q = self.tile(state).q
        for action in range(len(values)):
            values[action] = q[action]

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        return epsilon_greedy(self.tile(state).q, self.exploration, learning, rng)

    def learn(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        """Update the tile and its possible halves, and split a tile if learning has stalled."""
        tile = self.tile(state)
        next_q = self.tile(next_state).q
        target = reward if terminal else reward + self.discount * next_q[next_q.argmax()]
        error: float = target - tile.q[action]
        tile.q[action] += self.learning_rate * error
        for axis in range(len(state)):
            q = tile.half_q[axis, half(tile, axis, state)]
            q[action] += self.learning_rate * (target - q[action])
            if self.by_policy:  # count how often the half would act otherwise
                if q.argmax() != tile.q.argmax():
                    tile.gains[axis] += 1
            else:
                low, high = tile.half_q[axis, 0], tile.half_q[axis, 1]
                tile.gains[axis] = abs(low[low.argmax()] - high[high.argmax()])
        if learning:
            self.stalled[0] = 0 if abs(error) < tile.lowest_error else self.stalled[0] + 1
            tile.lowest_error = min(tile.lowest_error, abs(error))
            if self.stalled[0] > self.patience and self.tiles() < self.max_tiles:
                self.stalled[0] = 0
                self.split()
        return error

    def split(self) -> None:
        """Halve the tile that gains most from a split, along its axis of highest gain.

        Wide tiles come first, or the much visited ones would be split without end.
        """
        parent, axis, highest = self.tree.at(0), 0, 0.0
        for n in range(self.tree.size()):
            tile = self.tree.at(n)
            if tile.halves:
                continue
            for i in range(len(tile.gains)):
                gain = tile.gains[i] * (tile.upper[i] - tile.lower[i]) ** self.width_power
                if gain > highest:
                    parent, axis, highest = tile, i, gain
        if highest > 0:
            self.halve(parent, axis)

    def halve(self, parent: Any, axis: int) -> None:
        """Add a tile's two halves to the tree, with the values that it has learned for them."""
        parent.axis = axis
        parent.halves = self.tree.size()
        for side in range(2):
            child = self.tree.add()
            child.lowest_error = math.inf
            for i in range(len(child.lower)):
                child.lower[i], child.upper[i] = parent.lower[i], parent.upper[i]
            inner_corner = child.lower if side else child.upper
            inner_corner[axis] = (parent.lower[axis] + parent.upper[axis]) / 2
            for action in range(len(child.q)):
                child.q[action] = parent.half_q[axis, side, action]
                child.half_q[:, :, action].fill(child.q[action])

    def measure(self, sizes: Array) -> None:
        sizes[0] = self.tiles()

    def indices_fit(self) -> bool:
        """Whether the tree is valid: halves come after their tile, so no search can loop."""
        tiles = self.tree.rows[: self.tree.size()]
        return len(tiles) > 0 and all(
            0 <= tile.axis < len(tile.lower)
            and (not tile.halves or n < tile.halves < len(tiles) - 1)
            for n, tile in enumerate(tiles)
        )


class Settings(AgentSettings):
    """The settings of adaptive tile coding, which conf/agent/adaptive_tiles.yaml explains."""

    patience: Count
    criterion: Literal["policy", "value"]
    max_tiles: Count
    learning_rate: Fraction
    discount: Probability
    exploration: Probability
    width_power: Count | None = None

    columns: ClassVar[dict[str, type]] = {"tiles": int}
    mixes_categories: ClassVar[bool] = True

    def memory(self, space: Space) -> tuple[float, str]:
        numbers = (2 * space.dims + 1) * space.actions + 3 * space.dims + 3
        return 4.0 * self.max_tiles * 8 * numbers, f"lower agent.max_tiles={self.max_tiles}"

    def build(self, space: Space, rng: Rng) -> AdaptiveTiles:
        per_axis = float, (space.dims,)
        tree = growing(
            lower=per_axis,
            upper=per_axis,
            gains=per_axis,  # of a split along each axis
            q=(float, (space.actions,)),
            half_q=(float, (space.dims, 2, space.actions)),  # of the halves along each axis
            lowest_error=float,
            axis=int,  # along which it was split
            halves=int,
        )
        root = tree.add()
        root.upper = 1.0
        root.lowest_error = math.inf
        return AdaptiveTiles(
            tree=tree,
            stalled=zeros(1, int),
            patience=self.patience,
            by_policy=self.criterion == "policy",
            width_power=self.width_power or 0,
            max_tiles=self.max_tiles,
            learning_rate=self.learning_rate,
            discount=self.discount,
            exploration=self.exploration,
        )
