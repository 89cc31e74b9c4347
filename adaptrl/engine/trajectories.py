"""Sample episodes under a fixed policy: frozen tests of the one loop, run as plain Python."""

import contextlib
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, cast

import numpy as np

from adaptrl.core import signals
from adaptrl.core.actions import actions_of
from adaptrl.core.agent import Hooks
from adaptrl.core.arrays import Array, Arrays, State
from adaptrl.core.env import Env, EnvSettings, Space
from adaptrl.core.global_rngs import globals_kept
from adaptrl.core.loop import PAUSED, check_stop, new_loop_state, play
from adaptrl.core.protocol import Schedule
from adaptrl.core.rng import Rng, stream
from adaptrl.envs.gym.wrappers import freeze_statistics

EPISODES = 12
MAX_STEPS = 5000
TURN_STEPS = 20

Policy = Callable[[State], Any]  # it gives an action


class Trajectory(NamedTuple):
    """The states of one episode, from its start to its end, and how it went."""

    states: Array
    total_reward: float
    terminated: bool


class _Recorder(Hooks):
    """Plays both env and agent for the loop, in order to record states and apply a policy."""

    def __init__(self, env: Env, policy: Policy) -> None:
        self.env, self.policy = env, policy
        self.episodes: list[list[State]] = []

    def reset(self, rng: Rng) -> State:
        self.episodes.append([self.env.reset(rng)])
        return self.episodes[-1][0]

    def step(self, state: State, action: Any, rng: Rng) -> tuple[State, float, int]:
        outcome = self.env.step(state, self.policy(state), rng)
        self.episodes[-1].append(outcome[0])
        return outcome

    def predict(self, state: State, values: Array) -> None:
        """The loop's choice plays no part, as `step` asks the policy."""


def random_policy(space: Space) -> Policy:
    """A policy that acts at random, with the same draws each time that it is made."""
    actions = actions_of(space)
    rng = stream(0)
    return lambda _: actions.random(rng)


def trajectories(
    env: EnvSettings,
    policy: Policy,
    cap: int,
    count: int = EPISODES,
    seed: int = 0,
    statistics: Arrays | None = None,
) -> list[Trajectory]:
    """Play episodes from starts that are the same for every policy.

    `seed` makes the env, and its wrappers keep any `statistics` that learning has gathered.
    """
    if env.has_one_episode():  # all episodes would be alike
        count = 1
    *_, paths = trajectories_so_far(env, policy, min(cap, MAX_STEPS), count, seed, statistics)
    return paths


def trajectories_so_far(
    env: EnvSettings,
    policy: Policy,
    cap: int,
    count: int,
    seed: int = 0,
    statistics: Arrays | None = None,
) -> Generator[list[Trajectory], None, None]:
    """Play `count` episodes, and give those that have ended after every few steps."""
    schedule = Schedule(tests=count, max_steps=0, max_test_steps=cap, episodes=0)
    space = env.space()
    paths: list[Trajectory] = []
    loop = new_loop_state(seed=0, rows=count, columns=0, space=space)
    loop.clock[0].tests_due = count
    with globals_kept(), signals.interruptible(), contextlib.ExitStack() as stack:
        recorder = _Recorder(env.build_for(seed), policy)
        stack.callback(env.close, recorder.env)
        if statistics:
            env.load_statistics((recorder.env, recorder.env), statistics)
            freeze_statistics(cast(Any, recorder.env).call.driver.env)
        why = PAUSED
        while why == PAUSED:
            why = play(schedule, recorder, recorder, space.scale(), recorder, loop, TURN_STEPS)
            env.check_health(recorder.env)
            check_stop(why, loop)
            for n in range(len(paths), loop.clock[0].episode):
                states = np.array(recorder.episodes[n], float)
                row = loop.rows[n]
                paths.append(Trajectory(states, row.total_reward, bool(row.terminated)))
            yield paths
