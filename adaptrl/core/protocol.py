"""The settings that belong to neither env nor agent: the protocol, and those of the whole run."""

import dataclasses
import importlib.util
import math
from typing import Annotated, Literal, NamedTuple, Self

from adaptrl.core.env import EnvSettings
from adaptrl.core.errors import UserError
from adaptrl.core.schema import MAX_SEEDS, Count, Positive, Range, Schema, Whole

MAX_ROWS = 100_000_000
NEVER = 2**62

Steps = Annotated[int, Range(1, 10**12)]
Tests = Annotated[int, Range(0, 100_000)]


class Schedule(NamedTuple):
    """The protocol as the loop needs it. What it does not limit is `NEVER`."""

    tests: int  # in one round
    max_steps: int
    max_test_steps: int
    episodes: int = NEVER
    total_steps: int = NEVER
    test_every: int = NEVER
    test_every_steps: int = NEVER
    tests_by_steps: bool = False
    ends_at_budget: bool = False
    frozen_tests: bool = True
    continuing: bool = False
    skip_cycles: bool = False  # a frozen test that meets a state again will go round until the cap
    repeat_tests: bool = False  # frozen tests from one start are all alike
    stops_between_phases: bool = False  # so that Python can act before and after a round of tests


class ProtocolSettings(Schema):
    """How long a seed learns, and how often it is tested.

    A protocol with tests has either `test_every` or `test_every_steps`.
    """

    episodes: Annotated[int, Range(1, 10_000_000)] | None
    test_every: Count | None
    tests: Tests
    frozen_tests: bool
    max_steps: Count
    max_test_steps: Count
    total_steps: Steps | None = None
    test_every_steps: Steps | None = None
    continuing: bool = False

    def __post_init__(self) -> None:
        if not (self.episodes or self.total_steps):
            raise UserError("protocol.episodes has no value; give it one, or protocol.total_steps")
        if self.tests and not (self.test_every or self.test_every_steps):
            raise UserError(
                "protocol.test_every has no value; give it one, or protocol.test_every_steps, "
                "or write protocol.tests=0"
            )
        if self.least_rows > MAX_ROWS:
            key = "total_steps" if self.total_steps else "episodes"
            raise UserError(
                f"protocol.{key}={self.length} makes {self.least_rows:,} rows a seed, and the "
                f"limit is {MAX_ROWS:,}; {self.way_to_fewer_rows}"
            )

    @property
    def way_to_fewer_rows(self) -> str:
        """Advice for a run whose table of episodes would be too long."""
        if not self.tests:
            return "learn for less long"
        key = "test_every_steps" if self.test_every_steps else "test_every"
        return f"raise protocol.{key} or lower protocol.tests"

    @property
    def length(self) -> int:
        """The length of a seed: in steps if there is such a budget, else in learning episodes."""
        return self.total_steps or self.episodes or 0

    @property
    def ends_at_budget(self) -> bool:
        """Whether a budget of steps cuts the last episode short, rather than let it finish."""
        return bool(self.total_steps) and (self.continuing or not self.test_every)

    def rows(self, episodes: int, steps: int) -> int:
        """The rows, learning and test, of a seed that learned from so many episodes and steps."""
        if self.test_every_steps:
            return episodes + (1 + math.ceil(steps / self.test_every_steps)) * self.tests
        return episodes + math.ceil(episodes / (self.test_every or NEVER)) * self.tests

    @property
    def least_rows(self) -> int:
        """The fewest rows that a seed can have."""
        episodes = self.episodes or NEVER
        if self.total_steps:
            longest = float(self.max_steps)
            if self.test_every and not self.frozen_tests:  # such tests spend the budget too
                longest += self.max_test_steps * self.tests / self.test_every
            episodes = min(math.ceil(self.total_steps / longest), episodes)
        return self.rows(episodes, min(self.total_steps or NEVER, self.episodes or NEVER))

    def only_tests(self, count: int) -> Self:
        """This protocol with one round of `count` frozen tests, for an evaluation."""
        return dataclasses.replace(
            self,
            episodes=1,
            total_steps=None,
            test_every=1,
            test_every_steps=None,
            tests=count,
            frozen_tests=True,
            continuing=False,
        )

    def schedule(self, env: EnvSettings) -> Schedule:
        """This protocol for the loop, with the shortcuts in tests that the env allows."""
        tests_are_deterministic = self.frozen_tests and env.deterministic
        return Schedule(
            tests=self.tests,
            max_steps=self.max_steps,
            max_test_steps=self.max_test_steps,
            episodes=self.episodes or NEVER,
            total_steps=self.total_steps or NEVER,
            test_every=self.test_every or NEVER,
            test_every_steps=self.test_every_steps or NEVER,
            tests_by_steps=bool(self.test_every_steps),
            ends_at_budget=self.ends_at_budget,
            frozen_tests=self.frozen_tests,
            continuing=self.continuing,
            skip_cycles=tests_are_deterministic,
            repeat_tests=tests_are_deterministic and env.fixed_start(),
        )


class RunSettings(Schema):
    """The settings outside env, agent and protocol. Only `init` bears on a seed's result."""

    seeds: Annotated[int, Range(1, MAX_SEEDS)]
    first_seed: Whole
    workers: Annotated[int, Range(1, 4096)] | None
    out: str
    force: Literal[False, True, "stale"]
    checkpoint_every: Positive
    init: str | None = None
    tensorboard: bool = False
    reuse: bool = False

    def __post_init__(self) -> None:
        if not self.out.strip():
            raise UserError("out is empty; name a folder, such as out=runs")
        if self.tensorboard and not importlib.util.find_spec("tensorboard"):
            raise UserError(
                "tensorboard=true needs the extra `tensorboard`; "
                "in the checkout, run pip install '.[tensorboard]'"
            )
