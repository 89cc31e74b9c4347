"""The one episode loop, which serves every env and agent.

The loop can stop after any step and go on later, because all that it knows is in a `LoopState`.
Where those stops fall has no effect on the result.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from adaptrl.core.actions import Reals, actions_of
from adaptrl.core.arrays import Array, Record, State, records, zeros
from adaptrl.core.containers import lacks_room
from adaptrl.core.env import ONGOING, TERMINAL, TRUNCATED, Env, Scale, Space, record
from adaptrl.core.errors import DIVERGENCE, UserError
from adaptrl.core.jit import as_state, compiled, copy_into, kernel
from adaptrl.core.protocol import Schedule
from adaptrl.core.rng import Rng, stream

REVISION = 1  # of this loop, and of all else in `core` that it or an agent computes with

# Why `play` returned.
DONE, PAUSED, NEW_PHASE, AGENT_FULL, ROWS_FULL, DIVERGED, BAD_ACTION, BAD_STEP, BAD_RESET = range(9)

# The numbers of a seed's independent random streams.
AGENT_STREAM, LEARNING_STREAM, TEST_STREAM, EVALUATION_STREAM = range(4)


@compiled
class LoopState(NamedTuple):
    """One seed's results so far, and the episodes under way.

    Learning and tests each have their own, since a round of tests may interrupt an episode.
    """

    rows: Array  # one record an episode, in the order in which they ended
    sizes: Array  # (episodes, the agent's columns)
    clock: Array  # one record
    learning_row: Array  # one record, which joins `rows` when its episode ends
    state: Array  # of the learning episode under way
    test_state: Array
    landmark: Array  # an earlier state of this test, to recognise a cycle by
    actions: Any  # `Choices` or `Reals`
    values: Array  # the agent's latest prediction
    agent_rng: Rng
    env_rng: Rng  # a new branch for each episode, so that all agents meet the same starts
    test_rng: Rng  # the same, for tests
    learning_root: Rng  # what `env_rng` branches from
    test_root: Rng

    def skip_cycle(self, state: State, row: Record, cap: int) -> None:
        """If a frozen test is in a cycle, count all its laps up to the cap (Brent's method)."""
        now = self.clock[0]
        if row.steps > 1 and state == as_state(self.landmark, state):
            length = row.steps - now.landmark_steps
            laps = (cap - row.steps) // length
            row.total_reward += laps * (row.total_reward - now.landmark_reward)
            row.steps += laps * length
        elif row.steps & (row.steps - 1) == 0:  # a power of two
            copy_into(self.landmark, state)
            now.landmark_steps, now.landmark_reward = row.steps, row.total_reward

    def has_learned_enough(self, schedule: Schedule) -> bool:
        """Whether the budget of learning episodes, or that of steps, is used up."""
        now = self.clock[0]
        return bool(now.learned >= schedule.episodes or now.spent >= schedule.total_steps)

    def steps_learned(self) -> int:
        """The steps learned from so far, including those of the episode under way."""
        return int(self.clock[0].spent + self.learning_row[0].steps)

    def branch_for_episode(self, schedule: Schedule, learning: bool) -> None:
        """Give the env the random numbers of the episode that is about to begin."""
        now = self.clock[0]
        if learning:
            self.env_rng.branch(self.learning_root, now.learned, 0)
        else:
            moment = self.steps_learned() if schedule.tests_by_steps else now.learned
            self.test_rng.branch(self.test_root, moment, schedule.tests - now.tests_due)

    def step_limit(self, schedule: Schedule) -> int:
        """The length at which the episode under way is cut off, by its cap or by the budget."""
        if self.clock[0].tests_due > 0:
            return schedule.max_test_steps
        return self.learning_step_limit(schedule)

    def learning_step_limit(self, schedule: Schedule) -> int:
        """The `step_limit` of the learning episode under way, even while tests are due."""
        if schedule.ends_at_budget:
            return min(schedule.max_steps, int(schedule.total_steps - self.clock[0].spent))
        return schedule.max_steps

    def length_at_next_round(self, schedule: Schedule) -> int:
        """The length of the learning episode under way at which tests by steps are due next."""
        every = schedule.test_every_steps
        return int((self.steps_learned() // every + 1) * every - self.clock[0].spent)

    def is_round_due(self, schedule: Schedule) -> bool:
        """Whether the schedule has a round of tests at this point of learning."""
        if self.has_learned_enough(schedule):
            return True
        if schedule.tests_by_steps:
            return self.steps_learned() % schedule.test_every_steps == 0
        return bool(self.clock[0].learned % schedule.test_every == 0)

    def end_learning_episode(self, schedule: Schedule) -> None:
        """Append the learning episode's row, and begin a round of tests if one is due."""
        now = self.clock[0]
        row = self.learning_row[0]
        now.spent += row.steps
        now.learned += 1
        row.learned, row.spent = now.learned, now.spent
        self.rows[now.episode] = row
        row.steps, row.total_reward = 0, 0.0
        now.episode += 1
        if self.is_round_due(schedule):
            now.tests_due = schedule.tests

    def end_test(self, schedule: Schedule) -> None:
        """Complete the test's row. If all tests of a round are alike, copy it for the others."""
        now = self.clock[0]
        row = self.rows[now.episode]
        if not schedule.frozen_tests:
            now.spent += row.steps
        row.is_test, row.learned, row.spent = True, now.learned, self.steps_learned()
        now.episode += 1
        now.tests_due -= 1
        while schedule.repeat_tests and now.tests_due > 0:
            self.rows[now.episode] = self.rows[now.episode - 1]
            for column in range(self.sizes.shape[1]):
                self.sizes[now.episode, column] = self.sizes[now.episode - 1, column]
            now.episode += 1
            now.tests_due -= 1

    def place(self) -> str:
        """Where the seed is, in words for an error."""
        now = self.clock[0]
        if not now.tests_due:
            return f"in learning episode {now.learned + 1}"
        if self.learning_row[0].steps:
            return f"in a test after {self.steps_learned()} learning steps"
        return f"in a test after learning episode {now.learned}" if now.learned else "in a test"

    def up_to_episode(self, episode: int | None = None) -> "LoopState":
        """This state without the rows after an episode, by default the one under way."""
        if episode is None:
            episode = self.clock[0].episode
        end = episode + 1
        return self._replace(rows=self.rows[:end], sizes=self.sizes[:end])

    def indices_fit(self) -> bool:
        """Whether compiled code can safely go on from this state. See `Agent`."""
        is_finite = np.isfinite(self.state).all() and np.isfinite(self.test_state).all()
        return self.clock[0].episode >= 0 and bool(is_finite)


def _new_rows(count: int) -> Array:
    """Rows of episodes. `learned` and `spent` are the episodes and steps learned from by then."""
    return records(
        count,
        total_reward=float,
        spent=int,
        steps=np.int32,
        learned=np.int32,
        terminated=bool,
        is_test=bool,
    )


def new_loop_state(seed: int, rows: int, columns: int, space: Space) -> LoopState:
    """The state of a seed before its first step, with room for `rows` episodes."""
    dims = space.dims
    actions = actions_of(space)
    return LoopState(
        rows=_new_rows(rows),
        sizes=zeros((rows, columns)),
        clock=records(
            1,
            episode=int,  # the index of the next row
            learned=int,  # episodes
            spent=int,  # the steps that were learned from, in whole episodes
            tests_due=int,  # what is left of the round under way
            goes_on=bool,  # the next row of a continuing task needs no reset
            landmark_steps=int,
            landmark_reward=float,
        ),
        learning_row=_new_rows(1),
        state=zeros(dims),
        test_state=zeros(dims),
        landmark=zeros(dims),
        actions=actions,
        values=zeros(actions.prediction_size()),
        agent_rng=stream(seed, AGENT_STREAM),
        env_rng=Rng(zeros(4, np.uint64)),
        test_rng=Rng(zeros(4, np.uint64)),
        learning_root=stream(seed, LEARNING_STREAM),
        test_root=stream(seed, TEST_STREAM),
    )


@kernel
def needs_room(agent: Any) -> bool:
    """Whether an agent, or a `Growing` array in it, must be enlarged before the next step."""
    return bool(agent.is_full()) or lacks_room(agent)


def play(
    schedule: Schedule,
    learning_env: Env,
    test_env: Env,
    scale: Scale,
    agent: Any,
    loop: LoopState,
    budget: int,
) -> int:
    """Play on for at most `budget` steps. Returns why it stopped, such as DONE or PAUSED."""
    now = loop.clock[0]
    rng = loop.agent_rng
    began_learning = now.tests_due == 0
    while now.tests_due > 0 or not loop.has_learned_enough(schedule):
        if now.episode + max(now.tests_due, 1) > len(loop.rows):
            return ROWS_FULL
        learning = now.tests_due == 0
        frozen = schedule.frozen_tests and not learning
        continuing = schedule.continuing and learning
        if budget <= 0:
            return PAUSED
        if schedule.stops_between_phases and learning != began_learning:
            return NEW_PHASE
        if not frozen and needs_room(agent):
            return AGENT_FULL

        if learning:
            env, env_rng, stored_state = learning_env, loop.env_rng, loop.state
            row = loop.learning_row[0]
        else:
            env, env_rng, stored_state = test_env, loop.test_rng, loop.test_state
            row = loop.rows[now.episode]
        cap = loop.step_limit(schedule)
        stop = min(cap, loop.length_at_next_round(schedule)) if learning else cap
        state = as_state(stored_state, scale.low)
        if row.steps == 0 and not (continuing and now.goes_on):
            loop.branch_for_episode(schedule, learning)
            state = env.reset(env_rng)
            if not math.isfinite(sum(state)):
                return BAD_RESET
            if not frozen:
                agent.start(scale.apply(state), learning, rng)
        seen = scale.apply(state)

        while True:
            if frozen:
                agent.predict(seen, loop.values)
                action = loop.actions.greedy(loop.values)
            else:
                action = agent.act(seen, learning, rng)
            if not loop.actions.allows(action):
                return BAD_ACTION
            state, reward, ending = env.step(state, action, env_rng)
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
            if continuing and ending == TRUNCATED:  # a continuing task has no time limit
                ending = ONGOING
            if ending != ONGOING or row.steps >= stop or budget <= 0:
                break
            if not frozen and needs_room(agent):
                break

        copy_into(stored_state, state)
        if ending == ONGOING and row.steps < cap:
            if row.steps == stop:
                now.tests_due = schedule.tests
            continue
        if learning:
            is_last = now.learned + 1 >= schedule.episodes
            is_last |= loop.steps_learned() >= schedule.total_steps
            now.goes_on = continuing and not terminal and not is_last
        if not (frozen or now.goes_on):
            agent.finish(learning, rng)
        columns = loop.sizes[now.episode]
        agent.measure(columns[: record(env, columns)])
        if learning:
            loop.end_learning_episode(schedule)
        else:
            loop.end_test(schedule)
    return DONE


def check_stop(why: int, loop: LoopState, on_divergence: str = "") -> None:
    """Raise a UserError if `why`, the result of `play`, is a fault."""
    where = loop.place()
    if why == BAD_STEP:
        raise UserError(f"the env's step() gave a state or reward that is NaN or infinite {where}")
    if why == BAD_RESET:
        raise UserError(f"the env's reset() gave a state that is NaN or infinite {where}")
    if why == BAD_ACTION and isinstance(loop.actions, Reals):  # the action is NaN
        why = DIVERGED
    if why == BAD_ACTION:
        raise UserError(f"the agent chose an action outside 0 to {len(loop.values) - 1} {where}")
    if why == DIVERGED:
        raise UserError(f"{DIVERGENCE} {where}; {on_divergence}")
