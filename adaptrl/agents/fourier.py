"""Sarsa(λ) on the Fourier basis (Konidaris, Osentoski and Thomas).

There is a feature cos(π c·s) for every vector c of whole numbers from 0 to `order`.
"""

import math
from typing import Annotated, ClassVar, NamedTuple

import numpy as np

from adaptrl.agents.sarsa import Sarsa, SarsaSettings
from adaptrl.core.arrays import Array, Constant, State, resized, zeros
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled
from adaptrl.core.jit.simd import WIDTH, load, ramp, store, total
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Range
from adaptrl.core.trigonometry import sine_and_cosine

REVISION = 1

TINY = 1e-200  # added to decaying traces to keep them off denormals, which some CPUs crawl through


@compiled
class FourierBasis(NamedTuple):
    """The Fourier features of the latest state, with each action's weights and traces.

    Features are in the order of c, its first entry running fastest. Rows end in zero padding.
    """

    weights: Array  # (actions, features)
    traces: Array  # the same shape
    cosines: Array  # the features
    sines: Array
    rates: Constant  # 1 / ‖c‖
    order: int
    decay: float  # γλ

    def scratch(self) -> tuple[Array, ...]:
        return self.traces, self.cosines, self.sines

    def see(self, state: State, values: Array) -> None:
        # Raising c[i] by one turns each angle by π·s[i], so one sine and cosine an axis suffice.
        cosines, sines = self.cosines, self.sines
        filled = 1  # the features of the axes so far
        cosines[0], sines[0] = 1.0, 0.0
        for x in state:
            sine, cosine = sine_and_cosine(math.pi * x)
            for first in range(0, filled, WIDTH):
                count = filled - first
                real, imaginary = load(cosines, first, count), load(sines, first, count)
                for c in range(1, self.order + 1):
                    real, imaginary = (
                        real * cosine - imaginary * sine,
                        real * sine + imaginary * cosine,
                    )
                    store(cosines, first + c * filled, count, real)
                    store(sines, first + c * filled, count, imaginary)
            filled *= self.order + 1
        for action in range(len(values)):
            values[action] = self.value(action)

    def value(self, action: int) -> float:
        sums = ramp(0.0, 0.0)
        for at in range(0, len(self.cosines), WIDTH):
            sums = sums + load(self.weights[action], at, WIDTH) * load(self.cosines, at, WIDTH)
        return total(sums)

    def mark(self, action: int) -> None:
        traces = self.traces[action]
        for at in range(0, len(traces), WIDTH):
            store(traces, at, WIDTH, load(traces, at, WIDTH) + load(self.cosines, at, WIDTH))

    def credit(self, change: float) -> None:
        for action in range(len(self.weights)):
            weights, traces = self.weights[action], self.traces[action]
            for at in range(0, len(traces), WIDTH):
                trace, rate = load(traces, at, WIDTH), load(self.rates, at, WIDTH)
                store(weights, at, WIDTH, load(weights, at, WIDTH) + trace * rate * change)
                store(traces, at, WIDTH, trace * self.decay + TINY)

    def forget(self) -> None:
        self.traces.fill(0.0)


class Settings(SarsaSettings):
    """The settings of `fourier`, which conf/agent/fourier.yaml explains."""

    order: Annotated[int, Range(1, 10_000)]

    mixes_categories: ClassVar[bool] = True

    def memory(self, space: Space) -> tuple[float, str]:
        arrays = 2 * space.actions + 5
        return 8 * arrays * (self.order + 1) ** space.dims, f"lower agent.order={self.order}"

    def build(self, space: Space, rng: Rng) -> Sarsa:
        squares = np.zeros(1)  # ‖c‖² of each feature
        for _ in range(space.dims):
            squares = np.add.outer(np.arange(self.order + 1) ** 2, squares).ravel()
        padded = math.ceil(len(squares) / WIDTH) * WIDTH
        basis = FourierBasis(
            weights=zeros((space.actions, padded)),
            traces=zeros((space.actions, padded)),
            cosines=zeros(padded),
            sines=zeros(padded),
            rates=resized(1 / np.sqrt(np.maximum(squares, 1)), padded),
            order=self.order,
            decay=self.discount * self.trace_decay,
        )
        return self.sarsa(basis, space.actions)
