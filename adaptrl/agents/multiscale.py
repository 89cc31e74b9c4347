"""`multiscale`: tile coding at all resolutions at once, scaled by the data, learned from replay.

docs/auto.md gives the whole picture. No constant here is a length or a reward, which is why
the same ones serve very different envs.
"""

import math
import re
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np

from adaptrl.agents.heads import new_head
from adaptrl.agents.random_tilings import MAX_WEIGHTS, RandomTilings, new_tilings
from adaptrl.agents.replay import NEXT_STATE, NOTHING, Replay, new_replay
from adaptrl.core.agent import AgentSettings, compiled_agent
from adaptrl.core.arrays import Array, Constant, State, records, resize, zeros
from adaptrl.core.env import MAX_DIMS, Space
from adaptrl.core.errors import UserError
from adaptrl.core.rng import Rng
from adaptrl.core.scale_review import MISFIT
from adaptrl.core.schema import Count, Fraction, Probability, Range

REVISION = 1

YOUTH = 10_000  # the steps over which the rate and the exploration begin to fall
FIRST_RESCALING = 1000  # in steps; later ones come whenever the step count has grown enough
SPAN_SDS, MIN_SD = 4.0, 1e-12  # an axis that varies less is taken to be constant
EARLY_STEPS = 1250  # over which early replay begins to fall
AVERAGING_GAP, GAPS = 100, 8  # the least steps between two averagings, and the most to a window
FIT_PASSES, FIT_STATES, FIT_RATE = 2, 100_000, 0.7
GRADIENT_SPANS = 0.09  # how far to each side of a state the value is compared
SD_STATES = 256


@compiled_agent
class Multiscale(NamedTuple):
    learner: RandomTilings
    average: RandomTilings  # the same tilings, with a moving average of the learner's weights
    head: Any  # `ActionValues` or `Parabolas`
    memory: Replay
    status: Array  # one record
    values: Array  # the sums of the weights of a state's tiles; `changes` is as long
    changes: Array
    widest: Constant  # each axis's largest span
    coarsest: float
    finest: float
    rescale: bool
    replay: int
    replay_episodes: bool
    learning_rate: float
    rate_decay: float
    discount: float
    trace_decay: float
    longest_repeat: int
    early_replay: int
    averaging: float
    correction: float
    short_repeat: int
    sweeps: int
    recency: float
    growth: float

    def predict(self, state: State, values: Array) -> None:
        (self.average if self.window() else self.learner).see(state, self.values)
        self.head.predict(self.values, values)

    def window(self) -> int:
        """About how many steps the average covers, or 0 if it has not begun."""
        return int(self.averaging * (self.status[0].steps // AVERAGING_GAP)) * AVERAGING_GAP

    def start(self, state: State, learning: bool, rng: Rng) -> None:
        self.memory.add(state)
        self.status[0].episode_steps = 0
        for axis in range(len(self.head.holds)):
            self.head.holds[axis].repeats = 0

    def act(self, state: State, learning: bool, rng: Rng) -> Any:
        """Act greedily; while learning, now and then hold a random action for a random time."""
        # Long holds find a goal that is hard to reach, but spoil episodes that go well.
        has_ended = self.memory.has_ended_before(self.status[0].episode_steps)
        longest = self.short_repeat if has_ended else self.longest_repeat
        self.learner.see(state, self.values)
        return self.head.act(self.values, learning, self.decay(), longest, rng)

    def decay(self) -> float:
        return float((1.0 + self.status[0].steps / YOUTH) ** -self.rate_decay)

    def learn(
        self, state: State, action: Any, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        status = self.status[0]
        status.steps += 1
        status.episode_steps += 1
        self.head.remember(self.memory.add_step(reward, next_state, terminal), action)
        if self.learner.favour_rare:
            self.learner.visit(self.memory.states[self.memory.row(1)])
        errors = self.learn_backwards(0, 1)
        sweeps = max(self.sweeps, round(self.early_replay / (status.steps + EARLY_STEPS)))
        for _ in range(sweeps if self.replay else 0):
            age = int(rng.random() ** self.recency * self.memory.size())
            errors += self.learn_backwards(age, self.replay)
        gap = AVERAGING_GAP * (1 + self.window() // (GAPS * AVERAGING_GAP))
        if self.window() and status.steps % gap == 0:
            self.average.follow(self.learner, gap / self.window())
        if self.rescale and learning and status.steps >= status.next_rescaling:
            status.next_rescaling = math.ceil(self.growth * status.steps)
            self.fit_to_data(rng)
        return errors

    def finish(self, learning: bool, rng: Rng) -> None:
        if self.replay_episodes:
            self.learn_backwards(0, self.status[0].episode_steps)

    def forget_states(self) -> None:
        """Empty the memory. Put off the next fit, as one on few states would lose the values."""
        status = self.status[0]
        self.memory.clear()
        status.next_rescaling = max(2 * status.steps, FIRST_RESCALING)

    def learn_backwards(self, newest: int, count: int) -> float:
        """Peng's Q(λ) on the `count` steps before the state of age `newest`. Sums the errors."""
        head, values, rate = self.head, self.values, self.learning_rate * self.decay()
        errors = onward = 0.0  # the λ-return from the state that came next
        for age in range(newest, min(newest + count + 1, self.memory.size())):
            step = self.memory.step(age)
            self.learner.see(self.memory.states[self.memory.row(age)], values)
            if age == newest or step.followed_by == NOTHING:
                onward = head.best(values)
                continue
            target = step.reward + (self.discount * onward if step.followed_by == NEXT_STATE else 0)
            error = head.share_error(values, step, target, rate, self.changes)
            for n in range(len(values)):
                values[n] += self.changes[n]
            self.learner.add(self.changes)
            best = head.best(values)
            if self.correction:  # earlier steps are not to take all the blame for a worse action
                target += self.correction * (best - head.value(values, step))
            onward = self.trace_decay * target + (1 - self.trace_decay) * best
            errors += error
        return errors

    def fit_to_data(self, rng: Rng) -> None:
        """Draw tilings over the spans of the remembered states, and teach them the old values."""
        new, old, memory = self.learner, self.average, self.memory
        if not self.window():
            old.follow(new, 1.0)
        for axis in range(len(new.span)):
            # Only an unbounded axis has farther states. A few would stretch all of its tiles.
            new.centre[axis], sd = memory.mean_and_sd(axis, MISFIT)
            new.span[axis] = min(SPAN_SDS * sd, self.widest[axis]) if sd > MIN_SD else 1.0
        if new.directions.cuts:
            self.find_directions(rng)
        new.draw(self.coarsest, self.finest, rng)
        for _ in range(FIT_PASSES * min(memory.size(), FIT_STATES)):
            state = memory.states[memory.random_row(memory.size(), rng)]
            old.see(state, self.changes)
            new.see(state, self.values)
            for n in range(len(self.values)):
                self.changes[n] = FIT_RATE * (self.changes[n] - self.values[n])
            new.add(self.changes)
        if new.favour_rare:  # only now, so that the fit had equal shares
            for row in range(memory.size()):
                new.visit(memory.states[row])
        self.average.follow(new, 1.0)

    def find_directions(self, rng: Rng) -> None:
        """Give the learner directions from the gradients of the averaged value."""
        new, directions = self.learner, self.learner.directions
        for n in range(len(directions.places)):
            state = self.memory.states[self.recent_row(rng)]
            for axis in range(len(state)):
                reach = 0.0 if new.counts[axis] else GRADIENT_SPANS * new.span[axis]
                above = self.value_beside(state, axis, reach)
                below = self.value_beside(state, axis, -reach)
                directions.vectors[axis, n] = above - below
        directions.choose(rng)
        for n in range(len(directions.places)):
            sd = self.sd_along(n, rng)
            directions.stretch(n, 1 / (SPAN_SDS * sd) if sd > MIN_SD else 1.0)

    def recent_row(self, rng: Rng) -> int:
        """The row of a random state from the later half of the memory."""
        return self.memory.random_row((self.memory.size() + 1) // 2, rng)

    def value_beside(self, state: Array, axis: int, distance: float) -> float:
        """The averaged value at a distance from a state, along an axis."""
        x = state[axis]
        state[axis] += distance
        self.average.see(state, self.values)
        state[axis] = x
        return float(self.head.best(self.values))

    def sd_along(self, direction: int, rng: Rng) -> float:
        """The standard deviation of recent states along one of the learner's directions."""
        own, total, squares = self.learner, 0.0, 0.0
        for _ in range(SD_STATES):
            state, place = self.memory.states[self.recent_row(rng)], 0.0
            for axis in range(len(state)):
                place += own.spans(axis, state[axis]) * own.directions.vectors[axis, direction]
            total, squares = total + place, squares + place**2
        return math.sqrt(max(squares / SD_STATES - (total / SD_STATES) ** 2, 0.0))

    def is_full(self) -> bool:
        return self.memory.is_full()

    def with_capacity(self, spare: bool) -> "Multiscale":
        size = self.memory.size()
        return resize(self, states=min(2 * size + 1024, self.memory.limit) if spare else size)

    def scratch(self) -> tuple[Array, ...]:
        return self.values, self.changes

    def indices_fit(self) -> bool:
        head, status = self.head, self.status[0]
        actions_fit = head.allows(self.memory.steps["action"]) and head.allows(head.holds["action"])
        return bool(actions_fit and 0 <= status.episode_steps <= status.steps)


class Settings(AgentSettings):
    tilings: Annotated[int, Range(1, 1024)]
    coarsest: Annotated[float, Range(0, 64)]
    finest: Annotated[float, Range(0, 64)]
    rescale: bool
    replay: Annotated[int, Range(0, 10_000)]
    replay_episodes: bool
    transitions: Annotated[int, Range(2, 10**9)]
    sharing: Annotated[float, Range(0, 0.99)]
    learning_rate: Fraction
    rate_decay: Probability
    discount: Probability
    trace_decay: Probability
    exploration: Probability
    longest_repeat: Count
    favour_rare: bool = False
    early_replay: Annotated[int, Range(0, 10**7)] = 0
    averaging: Probability = 0.0
    correction: Probability = 0.0
    short_repeat: Count | None = None
    sweeps: Annotated[int, Range(1, 1000)] = 1
    recency: Annotated[float, Range(1, 100)] = 2.0
    growth: Annotated[float, Range(1.05, 1000)] = 2.0
    directions: Annotated[int, Range(0, 32)] = 0
    focus: Probability = 0.0
    peak_rate: Fraction = 0.04
    noise: Annotated[float, Range(0, 10)] = 0.33
    persistence: Annotated[float, Range(0, 0.999)] = 0.0

    leaves_cube: ClassVar[bool] = True
    takes_real_actions: ClassVar[bool] = True
    max_dims: ClassVar[int] = MAX_DIMS

    def __post_init__(self) -> None:
        if self.coarsest > self.finest:
            raise UserError(
                f"agent.coarsest={self.coarsest:g} is above agent.finest={self.finest:g}; swap them"
            )

    def idle_settings(self, space: Space) -> dict[str, str]:
        idle: dict[str, str] = {}
        if not self.replay:
            idle |= dict.fromkeys(("early_replay", "sweeps", "recency"), "agent.replay is 0")
        if (self.short_repeat or 0) > self.longest_repeat:
            idle["short_repeat"] = "it is above agent.longest_repeat"
        if not self.rescale:
            idle |= dict.fromkeys(("growth", "focus"), "agent.rescale is false")
        if not self.directions:
            idle["focus"] = "agent.directions is 0"
        if space.has_real_actions:
            idle["sharing"] = "the actions are real numbers"
        else:
            real_only = "peak_rate", "noise", "persistence"
            idle |= dict.fromkeys(real_only, "the actions are not real numbers")
        return idle

    def memory(self, space: Space) -> tuple[float, str]:
        # While the memory grows, the old one is still there. Visits add a byte to each weight.
        numbers = space.dims + 2 + space.actions * space.has_real_actions
        return 2 * self.transitions * 8 * numbers + 2 * 5 * MAX_WEIGHTS, "lower agent.transitions"

    def upgraded_arrays(self, arrays: dict[str, Array]) -> dict[str, Array]:
        found = {re.sub(r"^(inner\.)?former", r"\1average", p): arrays[p] for p in arrays}
        found = {re.sub(r"status\.(repeats|action)$", r"head.holds.\1", p): found[p] for p in found}
        for part in [path.removesuffix("active") for path in found if path.endswith(".active")]:
            slots = len(found[f"{part}weights"]) // len(found[f"{part}sums"])
            dims = len(found[f"{part}span"])
            found.setdefault(f"{part}visits", zeros(slots, np.float32))
            found.setdefault(f"{part}slots", zeros(self.tilings, np.uint32))
            found.setdefault(f"{part}shares", zeros(self.tilings, np.float32))
            found.setdefault(f"{part}directions.vectors", zeros((dims, 0), np.float32))
            found.setdefault(f"{part}directions.relevance", zeros(dims))
            found.setdefault(f"{part}directions.places", zeros(0, np.float32))
        return found

    def build(self, space: Space, rng: Rng) -> Multiscale:
        head = new_head(
            space, self.sharing, self.exploration, self.peak_rate, self.noise, self.persistence
        )
        learner, average = (
            new_tilings(
                self.tilings, space, head.size(), self.favour_rare, self.directions, self.focus
            )
            for _ in range(2)
        )
        if self.directions:  # with no gradient yet, all are single axes
            learner.directions.choose(rng)
        learner.draw(self.coarsest, self.finest, rng)
        status = records(1, steps=int, episode_steps=int, next_rescaling=int)
        status[0].next_rescaling = FIRST_RESCALING
        widest = np.where(space.unbounded, math.inf, 1.0)
        own = {name: value for name, value in vars(self).items() if name in Multiscale._fields}
        own["short_repeat"] = min(self.short_repeat or self.longest_repeat, self.longest_repeat)
        return Multiscale(
            learner, average, head, new_replay(space, self.transitions), status,
            zeros(head.size()), zeros(head.size()), widest, **own,
        ).with_capacity(spare=True)  # fmt: skip
