"""The schedule of learning and testing, and the one episode loop that serves every env and agent.

The loop can stop after any step and go on later, because all that it knows is in a `Game`.
Where those stops fall has no effect on the result.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from adaptrl.agents.base import best_action
from adaptrl.envs.base import ONGOING, TERMINAL, Env, EnvSettings, Scale
from adaptrl.errors import UserError
from adaptrl.jit import Array, Record, State, as_state, compiled, kernel, records, zeros
from adaptrl.rng import Rng, stream
from adaptrl.settings.schema import Count, Range, Schema

MAX_ROWS = 100_000_000

# Why `play` returned.
DONE, PAUSED, AGENT_FULL, DIVERGED, BAD_ACTION, BAD_STEP = range(6)

AGENT_STREAM, LEARNING_STREAM, TEST_STREAM = range(3)


class Schedule(NamedTuple):
    """The protocol as the loop needs it."""

    episodes: int
    test_every: int
    tests: int
    max_steps: int
    max_test_steps: int
    frozen_tests: bool
    skip_cycles: bool  # a frozen test that meets a state again will go round until the cap
    repeat_tests: bool  # frozen tests from one start are all alike


class Settings(Schema):
    episodes: Annotated[int, Range(1, 10_000_000)]
    test_every: Count
    tests: Annotated[int, Range(1, 100_000)]
    frozen_tests: bool
    max_steps: Count
    max_test_steps: Count

    def __post_init__(self) -> None:
        if self.rows > MAX_ROWS:
            raise UserError(
                f"protocol.episodes={self.episodes} makes {self.rows:,} rows a seed, and the limit "
                f"is {MAX_ROWS:,}; raise protocol.test_every or lower protocol.tests"
            )

    @property
    def rows(self) -> int:
        """Episodes of both phases. A last, shorter round of learning is tested too."""
        return self.episodes + math.ceil(self.episodes / self.test_every) * self.tests

    def timeline(self) -> tuple[Array, Array]:
        """For each row: is it a test, and how many learning episodes have ended with it?"""
        rounds = math.ceil(self.episodes / self.test_every)
        lengths = np.tile([self.test_every, self.tests], rounds)
        lengths[-2] = self.episodes - (rounds - 1) * self.test_every
        is_test = np.repeat(np.tile([False, True], rounds), lengths)
        return is_test, np.cumsum(~is_test)

    def schedule(self, env: EnvSettings) -> Schedule:
        predictable = self.frozen_tests and env.deterministic
        return Schedule(
            self.episodes, self.test_every, self.tests, self.max_steps, self.max_test_steps,
            self.frozen_tests, predictable, predictable and env.fixed_start(),
        )  # fmt: skip


@compiled
class Game(NamedTuple):
    """One seed's results so far, and the episode under way."""

    rows: Array  # one record an episode
    sizes: Array  # (episodes, the agent's columns)
    clock: Array  # one record
    state: Array
    landmark: Array  # an earlier state of this test, to recognise a cycle by
    values: Array
    agent_rng: Rng
    env_rng: Rng  # a new branch for each episode, so that all agents meet the same starts
    learning_root: Rng
    test_root: Rng

    def skip_cycle(self, state: State, row: Record, cap: int) -> None:
        """Brent's cycle detection; on finding one, count all whole rounds up to the cap."""
        now = self.clock[0]
        if row.steps > 1 and state == as_state(self.landmark, state):
            length = row.steps - now.landmark_steps
            rounds = (cap - row.steps) // length
            row.total_reward += rounds * (row.total_reward - now.landmark_reward)
            row.steps += rounds * length
        elif row.steps & (row.steps - 1) == 0:
            keep(self.landmark, state)
            now.landmark_steps, now.landmark_reward = row.steps, row.total_reward

    def advance(self, schedule: Schedule) -> None:
        """Move on from the episode that has just ended."""
        now = self.clock[0]
        now.episode += 1
        if now.tests_due == 0:
            now.learned += 1
            if now.learned % schedule.test_every == 0 or now.learned == schedule.episodes:
                now.tests_due = schedule.tests
            return
        now.tests_due -= 1
        while schedule.repeat_tests and now.tests_due > 0:
            self.rows[now.episode] = self.rows[now.episode - 1]
            for column in range(self.sizes.shape[1]):
                self.sizes[now.episode, column] = self.sizes[now.episode - 1, column]
            now.episode += 1
            now.tests_due -= 1


def new_game(seed: int, rows: int, columns: int, dims: int, actions: int) -> Game:
    return Game(
        rows=records(rows, total_reward=float, steps=np.int32, terminated=bool),
        sizes=zeros((rows, columns)),
        clock=records(
            1, episode=int, learned=int, tests_due=int, landmark_steps=int, landmark_reward=float
        ),
        state=zeros(dims),
        landmark=zeros(dims),
        values=zeros(actions),
        agent_rng=stream(seed, AGENT_STREAM),
        env_rng=Rng(zeros(4, np.uint64)),
        learning_root=stream(seed, LEARNING_STREAM),
        test_root=stream(seed, TEST_STREAM),
    )


@kernel
def keep(array: Array, state: State) -> None:
    for i in range(len(state)):
        array[i] = state[i]


def play(
    schedule: Schedule, learning_env: Env, test_env: Env, scale: Scale, agent: Any, game: Game,
    budget: int,
) -> int:  # fmt: skip
    """Play on for at most `budget` steps, and say why it stopped."""
    now, rng = game.clock[0], game.agent_rng
    while now.episode < len(game.rows):
        row = game.rows[now.episode]
        learning = now.tests_due == 0
        frozen = schedule.frozen_tests and not learning
        env = learning_env if learning else test_env
        cap = schedule.max_steps if learning else schedule.max_test_steps
        if budget <= 0:
            return PAUSED
        if agent.is_full():
            return AGENT_FULL

        state = as_state(game.state, scale.low)
        if row.steps == 0:
            if learning:
                game.env_rng.branch(game.learning_root, now.learned, 0)
            else:
                game.env_rng.branch(game.test_root, now.learned, schedule.tests - now.tests_due)
            state = env.reset(game.env_rng)
            if not frozen:
                agent.start(scale.apply(state), learning, rng)
        seen = scale.apply(state)

        while True:
            if frozen:
                agent.predict(seen, game.values)
                action = best_action(game.values)
            else:
                action = agent.act(seen, learning, rng)
            if not 0 <= action < len(game.values):
                return BAD_ACTION
            state, reward, ending = env.step(state, action, game.env_rng)
            if not math.isfinite(reward + sum(state)):
                return BAD_STEP
            previous, seen = seen, scale.apply(state)
            row.steps += 1
            row.total_reward += reward
            row.terminated = terminal = ending == TERMINAL
            budget -= 1
            if not frozen:
                error = agent.learn(previous, action, reward, seen, terminal, learning, rng)
                if not math.isfinite(error):
                    return DIVERGED
            elif schedule.skip_cycles and not terminal:
                game.skip_cycle(state, row, cap)
            over = ending != ONGOING or row.steps >= cap
            if over or budget <= 0 or agent.is_full():
                break

        keep(game.state, state)
        if over:
            if not frozen:
                agent.finish(learning, rng)
            agent.measure(game.sizes[now.episode])
            game.advance(schedule)
    return DONE
