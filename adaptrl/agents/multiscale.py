"""`multiscale`: tile coding at all resolutions at once, scaled by the data, learned from replay.

docs/auto.md gives the whole picture. No constant here is a length or a reward, which is why
the same ones serve very different envs.
"""

import math
import re
from typing import Annotated, ClassVar, NamedTuple

import numpy as np

from adaptrl.agents.random_tilings import MAX_WEIGHTS, RandomTilings, new_tilings
from adaptrl.agents.replay import NEXT_STATE, NOTHING, Replay, new_replay
from adaptrl.core.agent import AgentSettings, any_best_action, best_value, compiled_agent
from adaptrl.core.arrays import Array, State, records, resize, within, zeros
from adaptrl.core.env import Space
from adaptrl.core.errors import UserError
from adaptrl.core.rng import Rng
from adaptrl.core.scale_review import MISFIT
from adaptrl.core.schema import Count, Fraction, Probability, Range

REVISION = 1

YOUTH = 10_000  # the steps over which the rate and the exploration begin to fall
FIRST_RESCALING = 1000  # in steps; later ones come whenever the step count has doubled
SPAN_SDS, MIN_SD = 4.0, 1e-12  # an axis that varies less is taken to be constant
EARLY_STEPS = 1250  # over which early replay begins to fall
AVERAGING_GAP, GAPS = 100, 8  # the least steps between two averagings, and the most to a window
FIT_PASSES, FIT_STATES, FIT_RATE = 2, 100_000, 0.7


@compiled_agent
class Multiscale(NamedTuple):
    learner: RandomTilings
    average: RandomTilings  # the same tilings, with a moving average of the learner's weights
    memory: Replay
    status: Array  # one record
    values: Array  # one for each action, as is `changes`
    changes: Array
    widest: State  # each axis's largest span
    coarsest: float
    finest: float
    rescale: bool
    replay: int
    replay_episodes: bool
    sharing: float
    learning_rate: float
    rate_decay: float
    discount: float
    trace_decay: float
    exploration: float
    longest_repeat: int
    favour_rare: bool
    early_replay: int
    averaging: float
    correction: float
    short_repeat: int

    def predict(self, state: State, values: Array) -> None:
        (self.average if self.window() else self.learner).see(state, values)

    def window(self) -> int:
        """About how many steps the average covers, or 0 if it has not begun."""
        return int(self.averaging * (self.status[0].steps // AVERAGING_GAP)) * AVERAGING_GAP

    def start(self, state: State, learning: bool, rng: Rng) -> None:
        self.memory.add(state)
        self.status[0].episode_steps = self.status[0].repeats = 0

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        """Act greedily; while learning, now and then hold a random action for a random time."""
        status = self.status[0]
        if learning and not status.repeats and rng.random() < self.exploration * self.decay():
            # Long holds find a goal that is hard to reach, but spoil episodes that go well.
            has_ended = self.memory.has_ended_before(status.episode_steps)
            longest = self.short_repeat if has_ended else self.longest_repeat
            status.repeats = min(int(1.0 / (1.0 - rng.random())), longest)
            status.action = rng.below(len(self.values))
        if status.repeats:
            status.repeats -= 1
            return int(status.action)
        self.learner.see(state, self.values)
        return any_best_action(self.values, 0.0, rng)

    def decay(self) -> float:
        return float((1.0 + self.status[0].steps / YOUTH) ** -self.rate_decay)

    def learn(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        status = self.status[0]
        status.steps += 1
        status.episode_steps += 1
        self.memory.add_step(action, reward, next_state, terminal)
        if self.favour_rare:
            self.learner.visit(state)
        errors = self.learn_backwards(0, 1)
        sweeps = max(1, round(self.early_replay / (status.steps + EARLY_STEPS)))
        for _ in range(sweeps if self.replay else 0):  # the square favours recent steps
            errors += self.learn_backwards(int(rng.random() ** 2 * self.memory.size()), self.replay)
        gap = AVERAGING_GAP * (1 + self.window() // (GAPS * AVERAGING_GAP))
        if self.window() and status.steps % gap == 0:
            self.average.follow(self.learner, gap / self.window())
        if self.rescale and learning and status.steps >= status.next_rescaling:
            status.next_rescaling = 2 * status.steps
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
        values, rate = self.values, self.learning_rate * self.decay()
        errors = onward = 0.0  # the λ-return from the state that came next
        for age in range(newest, min(newest + count + 1, self.memory.size())):
            step = self.memory.step(age)
            self.learner.see(self.memory.state(age, self.widest), values)
            if age == newest or step.followed_by == NOTHING:
                onward = best_value(values)
                continue
            target = step.reward + (self.discount * onward if step.followed_by == NEXT_STATE else 0)
            error = target - values[step.action]
            # Most of an error is about the state, and not about the action taken in it.
            for action in range(len(values)):
                self.changes[action] = rate * error * (1 if action == step.action else self.sharing)
                values[action] += self.changes[action]
            self.learner.add(self.changes)
            # Earlier steps are not to take all the blame for a worse action than the best.
            best = best_value(values)
            target += self.correction * (best - values[step.action])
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
        new.draw(self.coarsest, self.finest, rng)
        for _ in range(FIT_PASSES * min(memory.size(), FIT_STATES)):
            state = memory.state(rng.below(memory.size()), self.widest)
            old.see(state, self.changes)
            new.see(state, self.values)
            for action in range(len(self.values)):
                self.changes[action] = FIT_RATE * (self.changes[action] - self.values[action])
            new.add(self.changes)
        for age in range(memory.size() if self.favour_rare else 0):  # the fit had equal shares
            new.visit(memory.state(age, self.widest))
        self.average.follow(new, 1.0)

    def is_full(self) -> bool:
        return self.memory.is_full()

    def with_capacity(self, spare: bool) -> "Multiscale":
        size = self.memory.size()
        return resize(self, states=min(2 * size + 1024, self.memory.limit) if spare else size)

    def scratch(self) -> tuple[Array, ...]:
        return self.values, self.changes

    def indices_fit(self) -> bool:
        last, status = len(self.values) - 1, self.status[0]
        actions_fit = within(self.memory.steps["action"], 0, last) and 0 <= status.action <= last
        return actions_fit and 0 <= status.episode_steps <= status.steps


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

    leaves_cube: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.coarsest > self.finest:
            raise UserError(
                f"agent.coarsest={self.coarsest:g} is above agent.finest={self.finest:g}; swap them"
            )

    def idle_settings(self) -> dict[str, str]:
        idle = {} if self.replay else {"early_replay": "agent.replay is 0"}
        if (self.short_repeat or 0) > self.longest_repeat:
            idle["short_repeat"] = "it is above agent.longest_repeat"
        return idle

    def memory(self, space: Space) -> tuple[float, str]:
        # While the memory grows, the old one is still there. Visits add a byte to each weight.
        states = 2 * self.transitions * 8 * (space.dims + 2)
        return states + 2 * 5 * MAX_WEIGHTS, "lower agent.transitions"

    def upgraded_arrays(self, arrays: dict[str, Array]) -> dict[str, Array]:
        found = {re.sub(r"^(watched\.)?former", r"\1average", p): arrays[p] for p in arrays}
        for part in [path.removesuffix("active") for path in found if path.endswith(".active")]:
            slots = len(found[f"{part}weights"]) // len(found[f"{part}sums"])
            found.setdefault(f"{part}visits", zeros(slots, np.float32))
            found.setdefault(f"{part}slots", zeros(self.tilings, np.uint32))
            found.setdefault(f"{part}shares", zeros(self.tilings, np.float32))
        return found

    def build(self, space: Space, rng: Rng) -> Multiscale:
        learner, average = (new_tilings(self.tilings, space) for _ in range(2))
        learner.draw(self.coarsest, self.finest, rng)
        status = records(
            1,
            steps=int,
            episode_steps=int,
            next_rescaling=int,  # in steps
            repeats=int,  # the steps for which `action` is still held
            action=int,
        )
        status[0].next_rescaling = FIRST_RESCALING
        widest = tuple(math.inf if is_open else 1.0 for is_open in space.unbounded)
        own = {name: value for name, value in vars(self).items() if name in Multiscale._fields}
        own["short_repeat"] = min(self.short_repeat or self.longest_repeat, self.longest_repeat)
        return Multiscale(
            learner, average, new_replay(space.dims, self.transitions), status,
            zeros(space.actions), zeros(space.actions), widest, **own,
        ).with_capacity(spare=True)  # fmt: skip
