"""Constant, linear and quadratic predictors, trained by NLMS or by recursive least squares.

Lanzi, Loiacono, Wilson and Goldberg introduced them in "Extending XCSF beyond linear
approximation" and "Generalization in the XCSF classifier system".
"""

import math
from typing import NamedTuple

from adaptrl.core.arrays import Array, State, zeros
from adaptrl.core.jit import compiled


@compiled
class Polynomial(NamedTuple):
    """The terms x of a state: x₀; from degree 1 each sᵢ; from degree 2 each sᵢ·sⱼ with i ≤ j."""

    x: Array
    degree: int
    constant_input: float  # x₀

    def scratch(self) -> tuple[Array, ...]:
        return (self.x,)

    def expand(self, state: State) -> None:
        """Set x to the terms of `state`."""
        x = self.x
        x[0] = self.constant_input
        if self.degree >= 1:
            for i in range(len(state)):
                x[1 + i] = state[i]
        if self.degree == 2:
            n = 1 + len(state)
            for i in range(len(state)):
                for j in range(i, len(state)):
                    x[n] = state[i] * state[j]
                    n += 1

    def value(self, weights: Array, state: State) -> float:
        """The dot product of the weights with the terms of `state`."""
        if self.degree == 1:  # the default, which gains 6% by not going through x
            value = weights[0] * self.constant_input
            for i in range(len(state)):
                value += weights[1 + i] * state[i]
            return float(value)
        self.expand(state)
        x = self.x
        value = 0.0
        for i in range(len(x)):
            value += weights[i] * x[i]
        return float(value)


def polynomial(degree: int, dims: int, constant_input: float) -> Polynomial:
    """A `Polynomial` with room for all its terms in `dims` dimensions."""
    return Polynomial(zeros(math.comb(dims + degree, degree)), degree, constant_input)


@compiled
class Nlms(NamedTuple):
    """Normalised least mean squares, which is Wilson's modified delta rule. A row holds weights."""

    polynomial: Polynomial
    rate: float  # η

    def size(self) -> int:
        return len(self.polynomial.x)

    def start(self, row: Array) -> None:
        pass

    def predict(self, row: Array, state: State) -> float:
        return self.polynomial.value(row, state)

    def update(self, row: Array, state: State, error: float) -> None:
        self.polynomial.expand(state)
        x = self.polynomial.x
        norm = 0.0
        for i in range(len(x)):
            norm += x[i] * x[i]
        correction = self.rate / norm * error
        for i in range(len(x)):
            row[i] += correction * x[i]


@compiled
class Rls(NamedTuple):
    """Recursive least squares. A row holds the weights, and then their covariance matrix V."""

    polynomial: Polynomial
    gain: Array  # V·x
    variance: float  # δ: V starts as δ·I
    drift: float  # added to V's diagonal after each update, as in a Kalman filter

    def scratch(self) -> tuple[Array, ...]:
        return (self.gain,)

    def size(self) -> int:
        return len(self.gain) * (1 + len(self.gain))

    def start(self, row: Array) -> None:
        n = len(self.gain)
        for i in range(n):
            for j in range(n):
                row[n + i * n + j] = self.variance if i == j else 0.0

    def predict(self, row: Array, state: State) -> float:
        return self.polynomial.value(row, state)

    def update(self, row: Array, state: State, error: float) -> None:
        self.polynomial.expand(state)
        x, gain = self.polynomial.x, self.gain
        n = len(gain)
        covariance = row[n:]
        denominator = 1.0  # 1 + xᵀ·V·x
        for i in range(n):
            gain[i] = 0.0
            for j in range(n):
                gain[i] += covariance[i * n + j] * x[j]
            denominator += gain[i] * x[i]
        shrinkage = 1 / denominator
        for i in range(n):
            row[i] += gain[i] * shrinkage * error
            for j in range(n):
                covariance[i * n + j] -= gain[i] * gain[j] * shrinkage
            covariance[i * n + i] += self.drift
