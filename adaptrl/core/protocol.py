"""The settings that belong to neither env nor agent: the protocol, and those of the whole run."""

import dataclasses
import importlib.util
import math
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.core.env import EnvSettings
from adaptrl.core.errors import UserError
from adaptrl.core.metric import default_window, step_window
from adaptrl.core.schema import MAX_SEEDS, Count, Positive, Range, Schema, Whole, values

MAX_ROWS = 100_000_000
NEVER = 2**62


class Schedule(NamedTuple):
    """The protocol as the loop needs it."""

    episodes: int
    total_steps: int
    test_every: int
    tests: int
    max_steps: int
    max_test_steps: int
    frozen_tests: bool
    skip_cycles: bool  # a frozen test that meets a state again will go round until the cap
    repeat_tests: bool  # frozen tests from one start are all alike


class ProtocolSettings(Schema):
    """How long a seed learns, and how often it is tested."""

    episodes: Annotated[int, Range(1, 10_000_000)] | None
    test_every: Count
    tests: Annotated[int, Range(1, 100_000)]
    frozen_tests: bool
    max_steps: Count
    max_test_steps: Count
    total_steps: Annotated[int, Range(1, 10**12)] | None = None

    def __post_init__(self) -> None:
        if not (self.episodes or self.total_steps):
            raise UserError("protocol.episodes has no value; give it one, or protocol.total_steps")
        if self.least_rows > MAX_ROWS:
            key = "total_steps" if self.total_steps else "episodes"
            raise UserError(
                f"protocol.{key}={self.length} makes {self.least_rows:,} rows a seed, and the "
                f"limit is {MAX_ROWS:,}; raise protocol.test_every or lower protocol.tests"
            )

    @property
    def length(self) -> int:
        """The length of a seed: in steps if there is such a budget, else in learning episodes."""
        return self.total_steps or self.episodes or 0

    @property
    def window(self) -> int:
        """The span of the measures `first` and `last`, in the unit of `length`."""
        if self.total_steps:
            return step_window(self.total_steps)
        return default_window(self.test_every, self.length)

    def rows(self, episodes: int) -> int:
        """The rows, learning and test, of a seed with this many learning episodes."""
        return episodes + math.ceil(episodes / self.test_every) * self.tests

    @property
    def least_rows(self) -> int:
        """The fewest rows that a seed can have. Without a budget of steps, it has just so many."""
        if not self.total_steps:
            return self.rows(self.length)
        tested = 0 if self.frozen_tests else self.max_test_steps * self.tests / self.test_every
        fewest = math.ceil(self.total_steps / (self.max_steps + tested))
        return self.rows(min(fewest, self.episodes or NEVER))

    def timeline(self, episodes: int) -> tuple[Array, Array]:
        """For each row: is it a test, and how many learning episodes have ended with it?"""
        rounds = math.ceil(episodes / self.test_every)
        lengths = np.tile([self.test_every, self.tests], rounds)
        lengths[-2] = episodes - (rounds - 1) * self.test_every
        is_test = np.repeat(np.tile([False, True], rounds), lengths)
        return is_test, np.cumsum(~is_test)

    def position(self, row: int, episodes: int) -> tuple[int, int]:
        """Before a row: the learning episodes that have ended, and the tests that are due."""
        rounds, within = divmod(row, self.test_every + self.tests)
        length = min(self.test_every, episodes - rounds * self.test_every)
        learned = rounds * self.test_every + min(within, length)
        return learned, length + self.tests - within if within >= length > 0 else 0

    def only_tests(self, count: int) -> Self:
        """This protocol with one round of `count` frozen tests, for an evaluation."""
        return dataclasses.replace(
            self, episodes=1, total_steps=None, tests=count, frozen_tests=True
        )

    def schedule(self, env: EnvSettings) -> Schedule:
        predictable = self.frozen_tests and env.deterministic
        own = {key: NEVER if value is None else value for key, value in values(self).items()}
        return Schedule(
            **own,  # type: ignore[arg-type]
            skip_cycles=predictable,
            repeat_tests=predictable and env.fixed_start(),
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
