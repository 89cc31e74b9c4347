"""CMAC: Sarsa(λ) with replacing traces on explicit tilings (Sutton 1996)."""

import itertools
import math
from typing import Annotated, NamedTuple

import numpy as np

from adaptrl.agents.sarsa import Sarsa, SarsaSettings
from adaptrl.agents.tiles import ALMOST_ONE
from adaptrl.agents.traces import Traces, new_traces
from adaptrl.core.arrays import Array, Constant, State, within, zeros
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Fraction, Range

REVISION = 1


@compiled
class Tilings(NamedTuple):
    weights: Array  # flat: (tiling, tile, action)
    offsets: Constant  # (tilings, dims), in tile widths
    active: Array  # for each tiling, where the weights of the state's tile begin
    traces: Traces
    tiles: int  # to a unit of length; an offset tiling needs one more to cover it
    actions: int

    def scratch(self) -> tuple[Array, ...]:
        return (self.active,)

    def indices_fit(self) -> bool:
        return within(self.active, 0, len(self.weights) - self.actions)

    def see(self, state: State, values: Array) -> None:
        for tiling in range(len(self.active)):
            tile = tiling
            for i in range(len(state)):
                place = min(state[i], ALMOST_ONE) * self.tiles + self.offsets[tiling, i]
                tile = tile * (self.tiles + 1) + int(place)
            self.active[tiling] = tile * len(values)
        for action in range(len(values)):
            values[action] = self.value(action)

    def value(self, action: int) -> float:
        value = 0.0
        for tiling in range(len(self.active)):
            value += self.weights[self.active[tiling] + np.uint32(action)]
        return value

    def mark(self, action: int) -> None:
        for tiling in range(len(self.active)):
            self.traces.set(self.active[tiling] + np.uint32(action), 1.0)

    def credit(self, change: float) -> None:
        self.traces.credit(self.weights, change / len(self.active), self.weights, False)

    def forget(self) -> None:
        self.traces.clear()


class Settings(SarsaSettings):
    tilings: Annotated[int, Range(1, 100_000)]
    tiles: Annotated[int, Range(1, 1_000_000)]
    min_trace: Fraction

    def weights(self, space: Space) -> int:
        return int(self.tilings * (self.tiles + 1) ** space.dims * space.actions)

    def memory(self, space: Space) -> tuple[float, str]:
        way_out = f"lower agent.tiles={self.tiles} or agent.tilings={self.tilings}"
        return 20 * self.weights(space), way_out

    def build(self, space: Space, rng: Rng) -> Sarsa:
        # Asymmetric offsets: the odd numbers, in units of 1 / tilings. One that shares a factor
        # with the number of tilings would give its axis fewer distinct offsets.
        usable = (n for n in itertools.count(1, 2) if math.gcd(n, self.tilings) == 1)
        odd = list(itertools.islice(usable, space.dims))
        tilings = Tilings(
            weights=zeros(self.weights(space)),
            offsets=np.outer(np.arange(self.tilings), odd) % self.tilings / self.tilings,
            active=zeros(self.tilings, np.uint32),
            traces=new_traces(
                self.weights(space), self.discount * self.trace_decay, self.min_trace
            ),
            tiles=self.tiles,
            actions=space.actions,
        )
        return self.sarsa(tilings, space.actions)
