"""A seed's envs as Python plays them: with their own observations and actions."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from adaptrl.core.algorithm import Policy
from adaptrl.core.errors import UserError
from adaptrl.core.global_rngs import seeded
from adaptrl.engine.base_trainer import BaseTrainer
from adaptrl.envs.gym.compiled_env import CompiledEnv
from adaptrl.envs.gym.driver import Driver, Tester

Start = tuple[Any, dict[str, Any]]  # an episode's first observation, and its info
Blame = Callable[[Exception, Any], BaseException]  # words an error of `step`, given the action


class Outcome(NamedTuple):
    """How one episode went."""

    steps: int
    total_reward: float
    terminated: bool


class Drivers:
    """The env on which a trainer's agent learns, and that on which it is tested."""

    def __init__(self, trainer: BaseTrainer) -> None:
        job = trainer.job
        self._arrays = trainer.env_arrays
        self._seed = trainer.seed
        self.env_name = f"env.id={job.env.aliases()[0]}" if job.env.in_python else "the env"
        self.learning: Driver
        self.testing: Driver
        if job.env.in_python:
            self.learning, self.testing = (cast(Any, env).call.driver for env in trainer.envs)
        else:
            envs = self._arrays.envs_with_held_tests() if self._arrays else trainer.envs
            rngs = trainer.loop.env_rng, trainer.loop.test_rng
            self.learning, self.testing = (
                Driver(CompiledEnv(job.space, env, rng), job.space, is_users=False)
                for env, rng in zip(envs, rngs, strict=True)
            )

    def hold_test_env(self) -> None:
        """Let the next tests meet the env as learning has left it by now."""
        if self._arrays:
            self._arrays.hold()
        if isinstance(self.testing, Tester):
            with seeded(self._seed):  # copying a generator draws from the entropy for new ones
                try:
                    self.testing.hold()
                except Exception as error:
                    raise Driver.blame(self.env_name, "reset", error) from error

    def reset(self, driver: Driver, seed: int) -> Start:
        """Begin an episode on `learning` or on `testing`."""
        try:
            return driver.reset_env(seed)
        except Exception as error:
            raise Driver.blame(self.env_name, "reset", error) from error

    def play_test(self, policy: Policy, start: Start, cap: int, blame: Blame) -> Outcome:
        """Play the test episode that has begun with `start` to its end, or for `cap` steps."""
        observation, info = start
        total_reward = 0.0
        for steps in range(1, cap + 1):  # noqa: B007
            action = policy(observation, info)
            try:
                observation, reward, terminated, truncated, info = self.testing.step_env(action)
                check_reward(reward)
            except Exception as error:
                raise blame(error, action) from error
            total_reward += reward
            if terminated or truncated:
                break
        return Outcome(steps, total_reward, terminated)


def check_reward(reward: float) -> None:
    """Raise if a reward is NaN or infinite."""
    if not math.isfinite(reward):
        raise UserError("the reward is NaN or infinite")
