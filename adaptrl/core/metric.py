"""What a test is scored by, and the measures `first` and `last`: one number a seed."""

import enum
from typing import NamedTuple

import numpy as np

from adaptrl.core.arrays import Array


class Metric(enum.StrEnum):
    """Its value is the name of its column."""

    STEPS = "steps"
    RETURN = "total_reward"

    @property
    def noun(self) -> str:
        return self.name.lower()

    @property
    def sign(self) -> int:
        """Times this, more is better."""
        return -1 if self is Metric.STEPS else 1

    @property
    def sentence(self) -> str:
        return f"{self.noun.title()} per test; {'higher' if self.sign > 0 else 'fewer'} is better."


class Optimum(NamedTuple):
    """The least possible mean number of steps over the start states."""

    steps: float
    exact: bool = True


def default_window(test_every: int, episodes: int) -> int:
    """In learning episodes: 100 if each is tested, else an eighth of the run in whole rounds."""
    if test_every == 1:
        return min(100, episodes)
    return min(max(episodes // 8 // test_every, 1) * test_every, episodes)


def first_and_last(learned: Array, values: Array, window: int) -> tuple[float, float]:
    """The mean of the tests that follow the first, and the last, `window` learning episodes."""
    first = learned <= max(window, learned[0])
    last = learned > learned[-1] - window
    return float(np.mean(values[first])), float(np.mean(values[last]))
