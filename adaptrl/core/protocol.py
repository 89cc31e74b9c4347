"""The schedule of learning and testing."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.core.env import EnvSettings
from adaptrl.core.errors import UserError
from adaptrl.core.metric import default_window
from adaptrl.core.schema import Count, Range, Schema, values

MAX_ROWS = 100_000_000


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


class ProtocolSettings(Schema):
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

    @property
    def window(self) -> int:
        return default_window(self.test_every, self.episodes)

    def timeline(self) -> tuple[Array, Array]:
        """For each row: is it a test, and how many learning episodes have ended with it?"""
        rounds = math.ceil(self.episodes / self.test_every)
        lengths = np.tile([self.test_every, self.tests], rounds)
        lengths[-2] = self.episodes - (rounds - 1) * self.test_every
        is_test = np.repeat(np.tile([False, True], rounds), lengths)
        return is_test, np.cumsum(~is_test)

    def position(self, row: int) -> tuple[int, int]:
        """Before a row: the learning episodes that have ended, and the tests that are due."""
        rounds, within = divmod(row, self.test_every + self.tests)
        length = min(self.test_every, self.episodes - rounds * self.test_every)
        learned = rounds * self.test_every + min(within, length)
        return learned, length + self.tests - within if within >= length > 0 else 0

    def schedule(self, env: EnvSettings) -> Schedule:
        predictable = self.frozen_tests and env.deterministic
        return Schedule(
            **values(self), skip_cycles=predictable, repeat_tests=predictable and env.fixed_start()
        )
