"""CMAC: Sarsa(λ) with replacing traces on explicit tilings (Sutton 1996)."""

from typing import Annotated, NamedTuple

import numpy as np

from adaptrl.agents.sarsa import Sarsa, SarsaSettings
from adaptrl.agents.staggered.layout import MAX_WEIGHTS, Layout, Tiling
from adaptrl.agents.staggered.settings import LayoutSettings
from adaptrl.agents.traces import Traces, new_traces
from adaptrl.core.arrays import Array, State, within, zeros
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Fraction, Range

REVISION = 1


@compiled
class Tilings(NamedTuple):
    """Staggered tilings with replacing traces, as an `Approximator` for `Sarsa`."""

    weights: Array  # flat: (slot, action)
    layout: Layout
    active: Array  # for each tiling, where the weights of the state's tile begin
    traces: Traces
    actions: int

    def scratch(self) -> tuple[Array, ...]:
        return (self.active,)

    def indices_fit(self) -> bool:
        return within(self.active, 0, len(self.weights) - self.actions)

    def see(self, state: State, values: Array) -> None:
        self.layout.find(state, self.active, len(values))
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


class Settings(SarsaSettings, LayoutSettings):
    """The settings of `cmac`, which conf/agent/cmac.yaml explains."""

    tilings: Annotated[int, Range(1, 100_000)]
    tiles: Annotated[int, Range(1, 1_000_000)]
    min_trace: Fraction

    @property
    def tiling(self) -> Tiling:
        return Tiling(self.tilings, self.tiles, self.axes, self.max_weights)

    def memory(self, space: Space) -> tuple[float, str]:
        way_out = (
            f"lower agent.tiles={self.tiles} or agent.tilings={self.tilings}, "
            f"or hash the tiles with agent.max_weights={MAX_WEIGHTS}"
        )
        return 20 * self.tiling.slots(self.space_for_agent(space)) * space.actions, way_out

    def build(self, space: Space, rng: Rng) -> Sarsa:
        layout = self.tiling.layout(space, rng)
        weights = layout.slots * space.actions
        traces = new_traces(weights, self.discount * self.trace_decay, self.min_trace)
        active = zeros(self.tilings, np.uint32)
        return self.sarsa(
            Tilings(zeros(weights), layout, active, traces, space.actions), space.actions
        )
