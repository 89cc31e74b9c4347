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

DECAY_STEPS = 10_000  # the time scale on which α and ε decay
EARLY_STEPS = 1250  # the time scale on which early replay decays
AVERAGING_GAP = 100  # the least number of steps between two updates of the averaged weights
UPDATES_PER_WINDOW = 8  # the gap grows so that a window has at most this many updates

FIRST_RESCALING = 1000  # in steps; later ones come whenever the step count has grown enough
SPAN_SDS = 4.0  # an axis's span, in standard deviations of the remembered states
MIN_SD = 1e-12  # an axis that varies less is taken to be constant
FIT_PASSES = 2  # new tilings are fitted with this many updates for each remembered state,
FIT_STATES = 100_000  # counting at most this many states
FIT_RATE = 0.7
GRADIENT_SPANS = 0.09  # the step of a central difference, in spans
SD_STATES = 256  # the sample size for the standard deviation along a direction


@compiled_agent
class Multiscale(NamedTuple):
    """Q(λ) from replay, on random tilings that are redrawn to fit the states seen."""

    learner: RandomTilings
    average: RandomTilings  # the same tilings, with a moving average of the learner's weights
    head: Any  # `ActionValues` or `Parabolas`
    memory: Replay
    status: Array  # one record
    values: Array  # the summed weights of a state's tiles
    changes: Array  # what an update adds to `values`
    widest: Constant  # the upper limit of each axis's span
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
        tilings = self.average if self.window() else self.learner
        tilings.see(state, self.values)
        self.head.predict(self.values, values)

    def window(self) -> int:
        """About how many steps the averaged weights cover, or 0 before averaging begins."""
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
        """The factor by which α and ε have decayed so far."""
        return float((1.0 + self.status[0].steps / DECAY_STEPS) ** -self.rate_decay)

    def learn(
        self, state: State, action: Any, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        """Remember the step and learn from it; then replay, average and rescale as due."""
        status = self.status[0]
        status.steps += 1
        status.episode_steps += 1
        step = self.memory.add_step(reward, next_state, terminal)
        self.head.remember(step, action)
        if self.learner.favour_rare:
            self.learner.visit(self.memory.states[self.memory.row(1)])
        errors = self.learn_backwards(0, 1)
        if self.replay:
            sweeps = max(self.sweeps, round(self.early_replay / (status.steps + EARLY_STEPS)))
            for _ in range(sweeps):
                age = int(rng.random() ** self.recency * self.memory.size())
                errors += self.learn_backwards(age, self.replay)
        gap = AVERAGING_GAP * (1 + self.window() // (UPDATES_PER_WINDOW * AVERAGING_GAP))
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
        """Replay the `count` steps before the state of age `newest`, latest first.

        The targets are the λ-returns of Peng's Q(λ). Returns the sum of the TD errors.
        """
        head, values = self.head, self.values
        rate = self.learning_rate * self.decay()
        errors = 0.0
        next_return = 0.0  # the λ-return from the state that came next
        for age in range(newest, min(newest + count + 1, self.memory.size())):
            step = self.memory.step(age)
            self.learner.see(self.memory.states[self.memory.row(age)], values)
            if age == newest or step.followed_by == NOTHING:
                next_return = head.best(values)
                continue
            future = self.discount * next_return if step.followed_by == NEXT_STATE else 0.0
            target = step.reward + future
            error = head.share_error(values, step, target, rate, self.changes)
            for n in range(len(values)):
                values[n] += self.changes[n]
            self.learner.add(self.changes)
            best = head.best(values)
            if self.correction:  # earlier steps are not to take all the blame for a worse action
                target += self.correction * (best - head.value(values, step))
            next_return = self.trace_decay * target + (1 - self.trace_decay) * best
            errors += error
        return errors

    def fit_to_data(self, rng: Rng) -> None:
        """Rescale: draw tilings that span the remembered states, and fit them to the old values."""
        learner, memory = self.learner, self.memory
        if not self.window():  # `average` keeps the old values while the learner is redrawn
            self.average.follow(learner, 1.0)
        for axis in range(len(learner.span)):
            # A few outliers on an unbounded axis would stretch all of its tiles.
            mean, sd = memory.mean_and_sd(axis, MISFIT)
            learner.centre[axis] = mean
            learner.span[axis] = min(SPAN_SDS * sd, self.widest[axis]) if sd > MIN_SD else 1.0
        if learner.directions.cuts:
            self.find_directions(rng)
        learner.draw(self.coarsest, self.finest, rng)
        self.fit_to_average(rng)
        if learner.favour_rare:  # only now, so that the fit had equal shares
            for row in range(memory.size()):
                learner.visit(memory.states[row])
        self.average.follow(learner, 1.0)

    def fit_to_average(self, rng: Rng) -> None:
        """Move the learner's values towards the averaged ones, at random remembered states."""
        memory = self.memory
        for _ in range(FIT_PASSES * min(memory.size(), FIT_STATES)):
            state = memory.states[memory.random_row(memory.size(), rng)]
            self.average.see(state, self.changes)
            self.learner.see(state, self.values)
            for n in range(len(self.values)):
                self.changes[n] = FIT_RATE * (self.changes[n] - self.values[n])
            self.learner.add(self.changes)

    def find_directions(self, rng: Rng) -> None:
        """Give the learner directions from the gradients of the averaged value."""
        learner, directions = self.learner, self.learner.directions
        for n in range(len(directions.places)):
            state = self.memory.states[self.recent_row(rng)]
            for axis in range(len(state)):
                distance = 0.0 if learner.counts[axis] else GRADIENT_SPANS * learner.span[axis]
                above = self.shifted_value(state, axis, distance)
                below = self.shifted_value(state, axis, -distance)
                directions.vectors[axis, n] = above - below
        directions.choose(rng)
        for n in range(len(directions.places)):
            sd = self.sd_along(n, rng)
            directions.stretch(n, 1 / (SPAN_SDS * sd) if sd > MIN_SD else 1.0)

    def recent_row(self, rng: Rng) -> int:
        """The row of a random state from the later half of the memory."""
        return self.memory.random_row((self.memory.size() + 1) // 2, rng)

    def shifted_value(self, state: Array, axis: int, distance: float) -> float:
        """The best averaged value at a state that is shifted by `distance` along an axis."""
        original = state[axis]
        state[axis] += distance
        self.average.see(state, self.values)
        state[axis] = original
        return float(self.head.best(self.values))

    def sd_along(self, direction: int, rng: Rng) -> float:
        """The standard deviation of recent states along one of the learner's directions."""
        vectors = self.learner.directions.vectors
        total = squares = 0.0
        for _ in range(SD_STATES):
            state = self.memory.states[self.recent_row(rng)]
            projection = 0.0
            for axis in range(len(state)):
                projection += self.learner.spans(axis, state[axis]) * vectors[axis, direction]
            total += projection
            squares += projection**2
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
    """The settings of `multiscale`, which conf/agent/multiscale.yaml explains."""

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
        numbers = space.dims + 2
        if space.has_real_actions:
            numbers += space.actions
        return 2 * self.transitions * 8 * numbers + 2 * 5 * MAX_WEIGHTS, "lower agent.transitions"

    def upgraded_arrays(self, arrays: dict[str, Array]) -> dict[str, Array]:
        upgraded = {}
        for path, array in arrays.items():
            path = re.sub(r"^(inner\.)?former", r"\1average", path)
            path = re.sub(r"status\.(repeats|action)$", r"head.holds.\1", path)
            upgraded[path] = array
        prefixes = [path.removesuffix("active") for path in upgraded if path.endswith(".active")]
        for prefix in prefixes:  # of the learner's tilings, and of the averaged ones
            slots = len(upgraded[f"{prefix}weights"]) // len(upgraded[f"{prefix}sums"])
            dims = len(upgraded[f"{prefix}span"])
            upgraded.setdefault(f"{prefix}visits", zeros(slots, np.float32))
            upgraded.setdefault(f"{prefix}slots", zeros(self.tilings, np.uint32))
            upgraded.setdefault(f"{prefix}shares", zeros(self.tilings, np.float32))
            upgraded.setdefault(f"{prefix}directions.vectors", zeros((dims, 0), np.float32))
            upgraded.setdefault(f"{prefix}directions.relevance", zeros(dims))
            upgraded.setdefault(f"{prefix}directions.places", zeros(0, np.float32))
        return upgraded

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
        settings = {name: value for name, value in vars(self).items() if name in Multiscale._fields}
        settings["short_repeat"] = min(
            self.short_repeat or self.longest_repeat, self.longest_repeat
        )
        return Multiscale(
            learner=learner,
            average=average,
            head=head,
            memory=new_replay(space, self.transitions),
            status=status,
            values=zeros(head.size()),
            changes=zeros(head.size()),
            widest=np.where(space.unbounded, math.inf, 1.0),
            **settings,
        ).with_capacity(spare=True)
