"""The env that an algorithm is given. It keeps the seed's schedule from within that loop.

It does for an algorithm what `core.loop.play` does for other agents, by the same rules: those of
`LoopState`. Whatever is due after a step waits for the algorithm's next one, by when it has
learned from the last.
"""

import copy
import sys
import time
from typing import Any, NamedTuple, NoReturn, Protocol

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from adaptrl.config.code import machine_code
from adaptrl.core.errors import UserError
from adaptrl.core.loop import LoopState
from adaptrl.core.protocol import NEVER, Schedule
from adaptrl.engine.drivers import check_reward
from adaptrl.envs.gym.driver import Driver
from adaptrl.user.processes import abort
from adaptrl.user.stand_in import ONLY_IN_TRAIN, StandIn

Step = tuple[Any, float, bool, bool, dict[str, Any]]
SWALLOWED = (
    "train() caught the exception by which the env ends it; "
    "let that pass, by writing `except Exception:` for `except:` or `except BaseException:`"
)
MAX_STOPS = 100  # raised in vain, before the process is ended


class Stop(BaseException):
    """Ends an algorithm's `train`. It is no `Exception`, so that ordinary handlers let it pass."""


class Standing(NamedTuple):
    """Where a seed is in its schedule."""

    row: int  # the number of the next row
    has_learned_enough: bool
    has_tests_due: bool
    step_limit: int  # the length at which the learning episode under way is cut off
    next_round: int  # its length at the next round of tests by steps


def advance(
    loop: LoopState,
    schedule: Schedule,
    steps: int,
    total_reward: float,
    terminated: bool,
    is_ended: bool,
) -> tuple[int, bool, bool, int, int]:
    """Note how far the learning episode has come, and return the fields of a `Standing`."""
    clock, row = loop.clock[0], loop.learning_row[0]
    has_moved = steps > row.steps
    row.steps, row.total_reward, row.terminated = steps, total_reward, terminated
    if is_ended:
        loop.end_learning_episode(schedule)
    elif has_moved and loop.steps_learned() % schedule.test_every_steps == 0:
        clock.tests_due = schedule.tests
    return (
        clock.episode,
        loop.has_learned_enough(schedule),
        clock.tests_due > 0,
        loop.learning_step_limit(schedule),
        loop.length_at_next_round(schedule),
    )


class Host(Protocol):
    """What the env needs of the seed's trainer."""

    loop: LoopState
    schedule: Schedule
    next_turn: float  # the time at which to call `take_turn`

    def take_turn(self) -> None:
        """Let the runner show progress. Raises `Stop` if the seed is to end."""

    def begin_episode(self, driver: Driver) -> tuple[Any, dict[str, Any]]:
        """Reset an env to the start that is due."""

    def fill_learning_columns(self, row: int) -> None:
        """Make room for the row of a learning episode that has ended, and measure its columns."""

    def hold_test_env(self) -> None:
        """Let the tests that are due meet the env as it is now, even after it has been reset."""

    def play_tests(self) -> None:
        """Play the tests that are due."""

    def blame(self, error: Exception, action: Any) -> BaseException:
        """An error in the env's `step`, in words for the user."""


class AlgorithmEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The task's env, under the protocol: it picks the starts, and ends `train` at the budget."""

    def __init__(self, host: Host, driver: Driver, seed: int) -> None:
        super().__init__(driver.env)
        # Spaces of its own, since the task's are seeded anew for each episode.
        self.observation_space = copy.deepcopy(driver.env.observation_space)
        self.action_space = copy.deepcopy(driver.env.action_space)
        self.observation_space.seed(seed)
        self.action_space.seed(seed)
        self._host, self._driver = host, driver
        self._is_continuing = host.schedule.continuing
        self._cap = host.schedule.max_steps
        self._is_training = self._is_testing = False
        self._start: tuple[Any, dict[str, Any]] | None = None  # of the latest episode
        self._is_at_start = False
        self._needs_reset = True
        # The row under way. Python's numbers are quicker than the loop's record.
        self._steps = 0
        self._total_reward = 0.0
        self._terminated = False
        self._pause_at = 0  # the length of that row at which something is due
        self._stops = 0  # how often it has raised `Stop`
        self._fault: BaseException | None = None
        self._advance = machine_code(advance, (host.loop, host.schedule, 0, 0.0, False, False), [])
        self._note()

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy and pickle as a stand-in that cannot be played, as it could keep no schedule."""
        spec = self.unwrapped.spec  # which may hold any data, and so is not copied whole
        if spec:
            spec = EnvSpec(spec.id, max_episode_steps=self._cap)
        return StandIn, (self.observation_space, self.action_space, spec, self.progress)

    @property
    def progress(self) -> float:
        """The share of the run that is done, from 0 to 1, whether episodes or steps limit it."""
        clock, schedule = self._host.loop.clock[0], self._host.schedule
        by_steps = (int(clock["spent"]) + self._steps) / schedule.total_steps
        by_episodes = int(clock["learned"]) / schedule.episodes
        return min(max(by_steps, by_episodes), 1.0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin the next episode, whose start follows from the run's seed and not from `seed`."""
        if self._start and isinstance(sys.exception(), Stop):  # as in a `finally` of the loop
            return self._start
        self._check_call()
        try:
            if options:
                raise UserError("env.reset takes no options, as all agents meet the same starts")
            if self._is_continuing and not (self._needs_reset or self._is_at_start):
                raise UserError("a continuing task is reset only after it has terminated")
            self._end_row()
            # Some loops reset before they learn from the last step. So only `step` tests or stops.
            is_over = self._start and self._standing.has_learned_enough
            if not (self._is_at_start or is_over):
                if self._standing.has_tests_due:
                    self._host.hold_test_env()
                self._start = self._host.begin_episode(self._driver)
        except BaseException as error:
            self._stop(error)
        self._is_at_start = True
        self._needs_reset = False
        self._pause_at = 0
        assert self._start
        return self._start

    def step(self, action: Any) -> Step:
        """Play the tests that are due, then take the step. Raises `Stop` once the run is over."""
        if self._steps >= self._pause_at or time.monotonic() >= self._host.next_turn:
            self._catch_up()
        try:
            observation, reward, terminated, truncated, info = self._driver.step_env(action)
            check_reward(reward)
        except Exception as error:
            self._stop(self._host.blame(error, action))
        self._steps += 1
        self._total_reward += reward
        self._terminated = terminated
        truncated = not self._is_continuing and (truncated or self._steps >= self._cap)
        if terminated or truncated:
            self._needs_reset = True
            self._pause_at = 0
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        """Nothing happens: the last tests are still to come, and the runner closes the env."""

    def run_train(self, train: Any) -> None:
        """Call `train(steps)`, and bring the rows up to where it has ended."""
        self._is_training = True
        try:
            train(most_steps(self._host.schedule))
            is_swallowed = self._stops > 0
        except Stop:
            is_swallowed = self._stops > 1
        except Exception:
            if not self._fault:  # else that is the cause
                raise
        finally:
            self._is_training = False
        if self._fault:
            raise self._fault
        if is_swallowed:
            raise UserError(SWALLOWED)
        self._bring_up_to_date()
        if not self._standing.has_learned_enough:
            taken = self._host.loop.steps_learned()
            raise UserError(
                f"train() returned after {taken:,} steps, {self.progress:.0%} of the run; "
                "let it go on until it has taken `steps` steps, or until the env ends it. "
                "A vector env must be synchronous, and have autoreset_mode=SameStep"
            )

    def _catch_up(self) -> None:
        """Before a step: do what is due, and work out when something will be due again."""
        self._check_call()
        try:
            if not self._is_training:
                raise UserError(ONLY_IN_TRAIN)
            self._bring_up_to_date()
            if not self._standing.has_learned_enough:
                self._prepare_step()
                return
        except BaseException as error:
            self._stop(error)
        self._stop(None)

    def _prepare_step(self) -> None:
        if self._needs_reset:
            raise UserError("env.step was called where no episode is under way; call env.reset")
        self._play_tests()
        if time.monotonic() >= self._host.next_turn:
            self._host.take_turn()
        self._is_at_start = False
        self._pause_at = min(self._standing.step_limit, self._standing.next_round)

    def _bring_up_to_date(self) -> None:
        """Hand the row under way to the loop's state, and end it if its episode is over."""
        if self._needs_reset or self._steps >= self._standing.step_limit:
            self._end_row()
        else:
            self._note()

    def _end_row(self) -> None:
        if self._steps:
            self._host.fill_learning_columns(self._standing.row)
            self._note(is_ended=True)
            self._steps, self._total_reward = 0, 0.0

    def _note(self, is_ended: bool = False) -> None:
        """Hand the row under way to the loop's state, and learn where the seed now stands."""
        row = self._steps, self._total_reward, self._terminated
        self._standing = Standing(
            *self._advance(self._host.loop, self._host.schedule, *row, is_ended)
        )

    def _play_tests(self) -> None:
        if self._standing.has_tests_due:
            self._pause_at = 0
            self._is_testing = True
            self._host.play_tests()
            self._is_testing = False
            self._note()

    def _check_call(self) -> None:
        """Refuse a call that comes after a `Stop`, or from within a test."""
        if self._stops:
            self._stop(None)
        if self._is_testing:
            raise UserError(ONLY_IN_TRAIN)

    def _stop(self, fault: BaseException | None) -> NoReturn:
        """End `train`. A fault is kept for afterwards, since the algorithm might catch it."""
        if not self._is_training:
            raise fault or UserError(ONLY_IN_TRAIN)
        self._fault = self._fault or fault
        self._pause_at = 0
        self._stops += 1
        if self._stops > MAX_STOPS:
            abort(UserError(SWALLOWED))
        raise Stop


def most_steps(schedule: Schedule) -> int:
    """The most steps that a seed can learn from."""
    by_episodes = min(schedule.episodes * schedule.max_steps, NEVER)
    if schedule.ends_at_budget:
        return min(schedule.total_steps, by_episodes)
    return min(schedule.total_steps + schedule.max_steps - 1, by_episodes)


def has_diverged(action: Any) -> bool:
    """Whether an action holds NaN or infinity."""
    try:
        numbers = np.asarray(action)
    except (TypeError, ValueError, RuntimeError):  # it is no array of numbers
        return False
    return numbers.dtype.kind == "f" and not np.isfinite(numbers).all()
