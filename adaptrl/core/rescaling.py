"""Finding a scale for the axes that have no bounds, from the first states that an agent meets.

Until then the agent is not asked: actions are random. Afterwards the scale stays as it is, so what
the agent learns keeps its meaning. No later state is cut off: far ones are squashed into the ends
of the unit interval or, for an agent that needs no bounds, simply lie beyond it.

The first states may mislead, though. So `scale_review` replaces a scale that is far off.
"""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from adaptrl.core.actions import actions_of
from adaptrl.core.agent import AgentSettings, compiled_wrapper
from adaptrl.core.arrays import Array, State, records
from adaptrl.core.env import Space
from adaptrl.core.jit import kernel, put
from adaptrl.core.rng import Rng
from adaptrl.core.scale_review import Review, fills_window, new_review

REVISION = 2  # also of `scale_review` and `extremes`; only runs that find a scale record it

SPAN_SDS = 8.0  # the unit interval reaches four standard deviations to each side of the mean
TAIL = 0.2  # the share of it at each end that holds all farther states
LEAST_SD = 1e-3  # of an axis that has been constant, relative to its value or to 1
FAR = 1e6  # in units; this keeps a tile's number within an integer


@kernel
def squash(offset: float) -> float:
    """Map a distance from the middle into ±0.5. A near one stays, and a far one is compressed."""
    beyond = abs(offset) - (0.5 - TAIL)
    if beyond <= 0:
        return offset
    return math.copysign(0.5 - TAIL / (1 + math.log1p(beyond / TAIL)), offset)


def unsquash(offsets: Array) -> Array:
    """The inverse of `squash`, for an array."""
    with np.errstate(all="ignore"):
        beyond = TAIL * np.expm1(TAIL / np.maximum(0.5 - np.abs(offsets), 0) - 1)
    return np.where(beyond > 0, np.copysign(0.5 - TAIL + beyond, offsets), offsets)


@compiled_wrapper
class Rescaled(NamedTuple):
    """An agent that takes states in the env's units, and hands them on to another, scaled."""

    inner: Any
    axes: Array  # a record for each axis
    status: Array  # one record
    review: Review
    low: State
    high: State
    actions: Any  # `Choices` or `Reals`
    squashes: bool  # far states are squashed into the unit interval

    def scaled(self, state: State) -> State:
        """A state as the inner agent sees it, by the bounds or by the scale found so far."""
        for i in range(len(state)):
            axis, low, high = self.axes[i], self.low[i], self.high[i]
            x = min(max(state[i], low), high)
            if high - low < math.inf:
                state = put(state, i, (x - low) / (high - low))
                continue
            offset = (x - axis.middle) / axis.width if axis.width else 0.0
            offset = min(offset, FAR) if offset > -FAR else -FAR
            state = put(state, i, 0.5 + (squash(offset) if self.squashes else offset))
        return state

    def note(self, state: State) -> None:
        """Add a state to the statistics from which the scale is found and reviewed."""
        status = self.status[0]
        if not status.is_ready:
            status.states += 1
        self.review.window[0].states += 1
        for i in range(len(state)):
            axis = self.axes[i]
            x = min(max(state[i], self.low[i]), self.high[i])
            axis.least, axis.most = min(axis.least, x), max(axis.most, x)
            gap = x - axis.middle
            if self.high[i] - self.low[i] == math.inf:
                self.review.extremes.add(i, x)
            if not status.is_ready:  # Welford's method
                axis.middle += gap / status.states
                axis.squares += gap * (x - axis.middle)
            elif gap and not axis.width:  # while it was constant, any width gave the same
                axis.width = SPAN_SDS * max(abs(gap), LEAST_SD * max(abs(axis.middle), 1.0))

    def start(self, state: State, learning: bool, rng: Rng) -> None:
        self.note(state)
        self.status[0].has_started = False

    def act(self, state: State, learning: bool, rng: Rng) -> Any:
        """Act at random until the scale is found. From then on, ask the inner agent."""
        status = self.status[0]
        if not status.is_ready:
            if not fills_window(status.episodes, status.states):
                return self.actions.random(rng)
            for i in range(len(state)):
                self.axes[i].width = SPAN_SDS * math.sqrt(self.axes[i].squares / status.states)
            if self.review.is_due():
                self.review.mend(self.axes)
            status.is_ready = True
        seen = self.scaled(state)
        if not status.has_started:
            status.has_started = True
            self.inner.start(seen, learning, rng)
        return self.inner.act(seen, learning, rng)

    def learn(
        self,
        state: State,
        action: Any,
        reward: float,
        next_state: State,
        terminal: bool,
        learning: bool,
        rng: Rng,
    ) -> float:
        self.note(next_state)
        if not self.status[0].has_started:
            return 0.0
        seen, after = self.scaled(state), self.scaled(next_state)
        error = float(self.inner.learn(seen, action, reward, after, terminal, learning, rng))
        if self.review.is_due() and self.review.mend(self.axes):
            # Traces and match sets belong to the old scale, so the agent's episode ends here.
            self.inner.finish(learning, rng)
            self.inner.forget_states()
            self.status[0].has_started = False
        return error

    def finish(self, learning: bool, rng: Rng) -> None:
        self.status[0].episodes += 1
        self.review.window[0].episodes += 1
        if self.status[0].has_started:
            self.inner.finish(learning, rng)

    def predict(self, state: State, values: Array) -> None:
        self.inner.predict(self.scaled(state), values)

    def measure(self, sizes: Array) -> None:
        if self.status[0].is_ready:  # an agent may count on having made a step
            self.inner.measure(sizes)

    def indices_fit(self) -> bool:
        status = self.status[0]
        least_states = 1 if status["is_ready"] else 0
        return bool(status["states"] >= least_states)


def rescaled(agent: Any, settings: AgentSettings, space: Space) -> Any:
    """Wrap an agent in `Rescaled` if the space has an unbounded axis. Otherwise return it."""
    if not any(space.unbounded):
        return agent
    axes = records(
        space.dims,
        middle=float,  # the value that maps to 0.5; at first, the mean of the states
        squares=float,  # the sum of squared deviations from that mean
        width=float,  # the length of the unit interval; 0 until the axis has varied
        least=float,  # the range of all states so far
        most=float,
    )
    axes["least"], axes["most"] = math.inf, -math.inf
    status = records(1, states=int, episodes=int, is_ready=bool, has_started=bool)
    return Rescaled(
        inner=agent,
        axes=axes,
        status=status,
        review=new_review(space.dims),
        low=tuple(map(float, space.low)),
        high=tuple(map(float, space.high)),
        actions=actions_of(space),
        squashes=not settings.leaves_cube,
    )


@dataclass(frozen=True)
class FoundSpace(Space):
    """A space with the scale that an agent has found. It reaches as far as the states have."""

    middles: Any = field(default=None, compare=False)  # arrays, with an entry for each axis
    lengths: Any = field(default=None, compare=False)
    is_squashed: Any = field(default=None, compare=False)

    @property
    def widths(self) -> Array:
        return np.asarray(self.lengths)

    def from_unit(self, points: Array) -> Array:
        offsets = np.where(self.is_squashed, unsquash(points - 0.5), points - 0.5)
        return np.asarray(self.middles + offsets * self.lengths)

    def to_unit(self, states: Array) -> Array:
        offsets = (states - self.middles) / self.lengths
        return np.asarray(0.5 + np.where(self.is_squashed, np.vectorize(squash)(offsets), offsets))


def found_space(agent: Any, space: Space) -> Space:
    """The space in which to draw or list an agent's parts: with the scale that it has found."""
    if not isinstance(agent, Rescaled):
        return space
    axes = agent.axes
    is_unbounded = np.array(space.unbounded)
    found_widths = np.where(axes["width"] > 0, axes["width"], 1.0)
    lengths = np.where(is_unbounded, found_widths, space.widths)
    finite_low = np.where(is_unbounded, 0, space.low)
    middles = np.where(is_unbounded, axes["middle"], finite_low + lengths / 2)
    # An unbounded axis covers its unit interval and all states so far, within any one bound.
    least = np.minimum(middles - lengths / 2, axes["least"])
    most = np.maximum(middles + lengths / 2, axes["most"])
    low = np.where(is_unbounded, np.maximum(least, space.low), space.low)
    high = np.where(is_unbounded, np.minimum(most, space.high), space.high)
    fields: Any = vars(space) | {"low": tuple(low.tolist()), "high": tuple(high.tolist())}
    is_squashed = is_unbounded & agent.squashes
    return FoundSpace(**fields, middles=middles, lengths=lengths, is_squashed=is_squashed)
