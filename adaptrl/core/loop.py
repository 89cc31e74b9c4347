"""The one episode loop, which serves every env and agent.

The loop can stop after any step and go on later, because all that it knows is in a `LoopState`.
Where those stops fall has no effect on the result.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from adaptrl.core.agent import best_action
from adaptrl.core.arrays import Array, Record, State, records, zeros
from adaptrl.core.containers import lacks_room
from adaptrl.core.env import ONGOING, TERMINAL, Env, Scale
from adaptrl.core.errors import DIVERGENCE, UserError
from adaptrl.core.jit import as_state, compiled, copy_into, kernel
from adaptrl.core.protocol import Schedule
from adaptrl.core.rng import Rng, stream

REVISION = 1  # of this loop, and of all else in `core` that it or an agent computes with

# Why `play` returned.
DONE, PAUSED, AGENT_FULL, ROWS_FULL, DIVERGED, BAD_ACTION, BAD_STEP, BAD_RESET = range(8)

AGENT_STREAM, LEARNING_STREAM, TEST_STREAM, EVALUATION_STREAM = range(4)


@compiled
class LoopState(NamedTuple):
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
            copy_into(self.landmark, state)
            now.landmark_steps, now.landmark_reward = row.steps, row.total_reward

    def has_learned_enough(self, schedule: Schedule) -> bool:
        now = self.clock[0]
        return bool(now.learned >= schedule.episodes or now.spent >= schedule.total_steps)

    def advance(self, schedule: Schedule) -> None:
        """Move on from the episode that has just ended."""
        now = self.clock[0]
        if now.tests_due == 0 or not schedule.frozen_tests:
            now.spent += self.rows[now.episode].steps
        now.episode += 1
        if now.tests_due == 0:
            now.learned += 1
            if now.learned % schedule.test_every == 0 or self.has_learned_enough(schedule):
                now.tests_due = schedule.tests
            return
        now.tests_due -= 1
        while schedule.repeat_tests and now.tests_due > 0:
            self.rows[now.episode] = self.rows[now.episode - 1]
            for column in range(self.sizes.shape[1]):
                self.sizes[now.episode, column] = self.sizes[now.episode - 1, column]
            now.episode += 1
            now.tests_due -= 1

    def played(self, episode: int | None = None) -> "LoopState":
        """This state without the rows after an episode, by default the one under way."""
        end = (self.clock[0].episode if episode is None else episode) + 1
        return self._replace(rows=self.rows[:end], sizes=self.sizes[:end])

    def indices_fit(self) -> bool:
        return self.clock[0].episode >= 0 and bool(np.isfinite(self.state).all())


def new_loop_state(seed: int, rows: int, columns: int, dims: int, actions: int) -> LoopState:
    return LoopState(
        rows=records(rows, total_reward=float, steps=np.int32, terminated=bool),
        sizes=zeros((rows, columns)),
        clock=records(
            1,
            episode=int,
            learned=int,  # episodes
            spent=int,  # the steps that were learned from, in whole episodes
            tests_due=int,
            landmark_steps=int,
            landmark_reward=float,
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
def needs_room(agent: Any) -> bool:
    return bool(agent.is_full()) or lacks_room(agent)


def play(
    schedule: Schedule, learning_env: Env, test_env: Env, scale: Scale, agent: Any, loop: LoopState,
    budget: int,
) -> int:  # fmt: skip
    """Play on for at most `budget` steps, and say why it stopped."""
    now, rng = loop.clock[0], loop.agent_rng
    while now.tests_due > 0 or not loop.has_learned_enough(schedule):
        if now.episode + max(now.tests_due, 1) > len(loop.rows):
            return ROWS_FULL
        row = loop.rows[now.episode]
        learning = now.tests_due == 0
        frozen = schedule.frozen_tests and not learning
        env = learning_env if learning else test_env
        cap = schedule.max_steps if learning else schedule.max_test_steps
        if budget <= 0:
            return PAUSED
        if not frozen and needs_room(agent):
            return AGENT_FULL

        state = as_state(loop.state, scale.low)
        if row.steps == 0:
            if learning:
                loop.env_rng.branch(loop.learning_root, now.learned, 0)
            else:
                loop.env_rng.branch(loop.test_root, now.learned, schedule.tests - now.tests_due)
            state = env.reset(loop.env_rng)
            if not math.isfinite(sum(state)):
                return BAD_RESET
            if not frozen:
                agent.start(scale.apply(state), learning, rng)
        seen = scale.apply(state)

        while True:
            if frozen:
                agent.predict(seen, loop.values)
                action = best_action(loop.values)
            else:
                action = agent.act(seen, learning, rng)
            if not 0 <= action < len(loop.values):
                return BAD_ACTION
            state, reward, ending = env.step(state, action, loop.env_rng)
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
                loop.skip_cycle(state, row, cap)
            over = ending != ONGOING or row.steps >= cap
            if over or budget <= 0 or (not frozen and needs_room(agent)):
                break

        copy_into(loop.state, state)
        if over:
            if not frozen:
                agent.finish(learning, rng)
            agent.measure(loop.sizes[now.episode])
            loop.advance(schedule)
    return DONE


def check_stop(why: int, loop: LoopState, on_divergence: str = "") -> None:
    """Raise a UserError if `play` stopped for a fault."""
    now = loop.clock[0]
    where = f"in learning episode {now.learned + 1}"
    if now.tests_due:
        where = f"in a test after learning episode {now.learned}" if now.learned else "in a test"
    if why == BAD_STEP:
        raise UserError(f"the env's step() gave a state or reward that is NaN or infinite {where}")
    if why == BAD_RESET:
        raise UserError(f"the env's reset() gave a state that is NaN or infinite {where}")
    if why == BAD_ACTION:
        raise UserError(f"the agent chose an action outside 0 to {len(loop.values) - 1} {where}")
    if why == DIVERGED:
        raise UserError(f"{DIVERGENCE} {where}; {on_divergence}")
