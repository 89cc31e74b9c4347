"""One seed of an algorithm with a loop of its own: building it, testing it and saving it."""

import contextlib
import copy
import importlib.metadata
import random
import sys
import time
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from adaptrl.config.code import machine_code
from adaptrl.config.job import Job
from adaptrl.core.algorithm import AlgorithmSettings
from adaptrl.core.arrays import Array, Arrays
from adaptrl.core.errors import DIVERGENCE, CannotResumeError, UserError, one_line
from adaptrl.core.global_rngs import LATE_TORCH, global_states, seeded, set_global_states
from adaptrl.core.loop import LoopState
from adaptrl.core.protocol import Schedule
from adaptrl.engine.algorithm_env import AlgorithmEnv, Stop, has_diverged
from adaptrl.engine.base_trainer import TURN_SECONDS, BaseTrainer, SavedAgent
from adaptrl.engine.drivers import Drivers, Outcome
from adaptrl.envs.gym.driver import Driver, episode_seed
from adaptrl.user.algorithms import (
    SAMPLE_STEPS,
    Sample,
    build_algorithm,
    restore_algorithm,
    save_algorithm,
)
from adaptrl.user.checks import new_policy
from adaptrl.user.light_copy import light_copy


def draw_start(loop: LoopState, schedule: Schedule, learning: bool, needs_seed: bool) -> int:
    """Give an episode its random numbers. A Gymnasium env takes them as the returned seed."""
    loop.branch_for_episode(schedule, learning)
    if not needs_seed:
        return 0
    return episode_seed(loop.env_rng if learning else loop.test_rng)


class AlgorithmTrainer(BaseTrainer):
    """Calls the algorithm's `train` once. Its turns are taken within the env that it steps."""

    def __init__(self, job: Job, seed: int, stored: Arrays | None = None) -> None:
        """Given the arrays of a `stored` agent, it plays that, and otherwise a new one."""
        super().__init__(job, seed)
        self.code = job.code["agent"]
        self.next_turn = 0.0
        self.drivers = Drivers(self)
        self.learning, self.testing = self.drivers.learning, self.drivers.testing
        self._go_on: Callable[[], bool] = lambda: True
        self._began = self._test_seconds = 0.0  # in CPU time
        self._is_held = False  # whether the env of the next round of tests is ready
        self._is_copied = bool(self.code.source)  # ours are known to leave no mark in a test
        self.schedule = self.schedule._replace(repeat_tests=False)  # a policy may be random
        self._draw_start = machine_code(draw_start, (self.loop, self.schedule, True, True), [])
        self.env = AlgorithmEnv(self, self.learning, seed)
        settings = cast(AlgorithmSettings, job.agent)
        with self.code.running():
            if stored is None:
                self.algorithm, self._generators = build_algorithm(
                    settings, self.code.text, self.env, seed
                )
            else:
                self.algorithm = restore_algorithm(settings, self.code.text, self.env, seed, stored)
                self._generators = {}

    def compile(self, announce: Callable[[], None] = lambda: None) -> None:
        """Do nothing. The machine code was fetched earlier, since `build` may reset the env."""

    def run(self, go_on: Callable[[], bool] = lambda: True) -> bool:
        self._go_on = go_on
        self._began = time.process_time()
        had_torch = "torch" in sys.modules
        # Unseeded generators that `train` makes must not repeat those of `build`.
        entropy = random.Random(f"train {self.seed}")
        try:
            with self.code.running(), seeded(self.seed, entropy, self._generators):
                if not self.loop.has_learned_enough(self.schedule):
                    self.env.run_train(self.algorithm.train)
                self.play_tests()
        except Stop:
            return False
        finally:
            self.cpu_seconds = time.process_time() - self._began
        if "torch" in sys.modules and not had_torch:
            raise UserError(LATE_TORCH)
        self._resize(self.clock.episode)
        return True

    def header(self) -> dict[str, Any]:
        """The usual metadata, with the versions of the algorithm's libraries."""
        names = cast(AlgorithmSettings, self.job.agent).libraries
        versions = {name: importlib.metadata.version(name) for name in names}
        return super().header() | {
            "algorithm": True,
            "libraries": versions,
            "test_seconds": round(self._test_seconds, 6),
        }

    def take_turn(self) -> None:
        self.cpu_seconds = time.process_time() - self._began
        if not self._go_on():
            raise Stop
        self.next_turn = time.monotonic() + TURN_SECONDS

    def begin_episode(self, driver: Driver) -> tuple[Any, dict[str, Any]]:
        learning = driver is self.learning
        seed = self._draw_start(self.loop, self.schedule, learning, self.job.env.in_python)
        # A user's env gets the global generators seeded, which must not reach the algorithm.
        generators = global_states() if driver.is_users and learning else None
        start = self.drivers.reset(driver, seed)
        if generators:
            set_global_states(generators)
        return start

    def fill_learning_columns(self, row: int) -> None:
        self._fill_columns(row, self.algorithm, self.learning)

    def _fill_columns(self, row: int, algorithm: Any, driver: Driver) -> None:
        """Make room for a row, and give it the algorithm's columns and the env's."""
        self.make_room(row + 1)
        if count := len(self.job.agent.columns):
            self._measure(algorithm, self.loop.sizes[row, :count], may_fail=driver is self.testing)
        if driver.keys:
            driver.record()
            self.loop.sizes[row, count:] = driver.recorded

    def _measure(self, algorithm: Any, sizes: Array, may_fail: bool) -> None:
        """Fill in the algorithm's columns. Before its first step, it may have nothing to report."""
        try:
            algorithm.measure(sizes)
        except Exception:
            if not may_fail or self.loop.steps_learned():
                raise
            sizes.fill(np.nan)

    def blame(self, error: Exception, action: Any) -> BaseException:
        if has_diverged(action):
            return UserError(f"{DIVERGENCE} {self.loop.place()}; {self.job.agent.on_divergence}")
        return Driver.blame(self.drivers.env_name, "step", error)

    def hold_test_env(self) -> None:
        self.drivers.hold_test_env()
        self._is_held = True

    def play_tests(self) -> None:
        """Play the tests that are due, with new generators and a copy of a user's algorithm."""
        if not self.clock.tests_due:
            return
        if not self._is_held:
            self.hold_test_env()
        self._is_held = False
        began = time.process_time()
        moment = random.Random(f"tests {self.seed} {self.loop.steps_learned()}")
        with seeded(moment.getrandbits(32)):
            algorithm = self._for_tests()
            while self.clock.tests_due:
                outcome = self._play_test(algorithm, self.schedule.max_test_steps)
                self._fill_columns(self.clock.episode, algorithm, self.testing)
                row = self.loop.rows[self.clock.episode]
                row.steps, row.total_reward, row.terminated = outcome
                self.loop.end_test(self.schedule)
        self._test_seconds += time.process_time() - began

    def _for_tests(self) -> Any:
        """The algorithm that tests play: a copy of a user's, as long as it can be copied."""
        if self._is_copied:
            try:
                return light_copy(self.algorithm)
            except Exception as error:  # copying runs anyone's code
                self._is_copied = False
                self.warnings.append(
                    f"{self.job.names['agent']} cannot be copied ({one_line(error)[:200]}), so "
                    "tests play the algorithm itself, and its policy must change nothing in it"
                )
        return self.algorithm

    def _play_test(self, algorithm: Any, cap: int, seen: Sample | None = None) -> Outcome:
        """Play one test episode. Given `seen`, append each observation and its info to that."""
        policy = new_policy(algorithm)

        def act(observation: Any, info: dict[str, Any]) -> Any:
            if seen is not None:
                seen.append(copy.deepcopy((observation, info)))
            elif time.monotonic() >= self.next_turn:
                self.take_turn()
            return policy(observation, info)

        return self.drivers.play_test(act, self.begin_episode(self.testing), cap, self.blame)

    def saved_agent(self) -> SavedAgent:
        """The algorithm's arrays. A few steps of a test give observations to check them on."""
        header = {"snapshot": False, "plain": False}
        seen = Sample()
        with self.code.running(), seeded(self.seed):
            with contextlib.suppress(Exception):  # a run without tests may have a stub of a policy
                self.hold_test_env()
                self._play_test(self._for_tests(), SAMPLE_STEPS, seen)
            try:
                arrays = save_algorithm(self.algorithm, bool(self.code.source), self.env, seen)
            except CannotResumeError as error:
                return SavedAgent({}, header | {"can_predict": False}, str(error))
        return SavedAgent(arrays, header | {"can_predict": True})
