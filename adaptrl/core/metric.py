"""What a seed is scored by: which of its episodes, and which of their columns."""

from collections.abc import Iterable
from typing import ClassVar, NamedTuple

import numpy as np

from adaptrl.core.arrays import Array

BASE_COLUMNS = ("seed", "episode", "phase", "learned", "steps", "total_reward", "terminated")
STEPS_SO_FAR = "run.total_steps"  # a column of runs that are tested by steps
HIGHER_IS_BETTER = ("total_reward", "reward_per_step", "terminated")
SUCCESS = ("is_success", "success")
TEST, LEARN = "test", "learn"
PHASES = (TEST, LEARN)


class Metric(str):
    """The column that tests are scored by: an env's steps or return, or any that a report names."""

    STEPS: ClassVar["Metric"]
    RETURN: ClassVar["Metric"]
    RATE: ClassVar["Metric"]  # no stored column: a row's return, divided by its steps

    @property
    def noun(self) -> str:
        """The metric's name in running text, such as "return"."""
        if self.is_success:
            return "success rate"
        return "return" if self == Metric.RETURN else self.replace("_", " ")

    @property
    def sign(self) -> int:
        """1 if higher is better, and -1 if lower is, as for steps and an agent's sizes."""
        return 1 if self in HIGHER_IS_BETTER or self.is_success else -1

    @property
    def is_success(self) -> bool:
        """Whether it is a flag by which envs report success, so that its mean is a rate."""
        return self in SUCCESS

    def describe_recent(self, scores: Iterable[float | None]) -> str:
        """The mean of running seeds' scores, as in "recent steps 12.5". Empty if none has one."""
        numbers = [score for score in scores if score is not None]
        if not numbers:
            return ""
        mean = sum(numbers) / len(numbers)
        decimals = 1 if abs(mean) >= 10 else 3
        return f"recent {self.noun} {mean:.{decimals}f}"

    def sentence(self, episode: str = "test") -> str:
        """A sentence for captions: what is measured of each `episode`, and which way is better."""
        if self == Metric.RATE:
            return "Reward per step; higher is better."
        if self.is_success:
            return f"The share of {episode}s that ended with {self}; higher is better."
        if self not in ENV_METRICS:
            order = "highest" if self.sign > 0 else "lowest"
            return f"The column {self}, after each {episode}; the {order} ranks first."
        better = "higher" if self.sign > 0 else "fewer"
        return f"{self.noun.title()} per {episode}; {better} is better."


Metric.STEPS = Metric("steps")
Metric.RETURN = Metric("total_reward")
Metric.RATE = Metric("reward_per_step")
ENV_METRICS = (Metric.STEPS, Metric.RETURN)


class Scoring(NamedTuple):
    """The phase whose episodes are measured, and the column that is."""

    phase: str
    metric: Metric


def default_scoring(tests: int, continuing: bool, env_metric: str, phase: str = "") -> Scoring:
    """How a protocol's runs are scored. A `phase` that is given wins."""
    if not phase:
        phase = LEARN if continuing or not tests else TEST
    if continuing and phase == LEARN:
        return Scoring(phase, Metric.RATE)
    return Scoring(phase, Metric(env_metric))


# What to say of diverged seeds, by whether `diverged_score` gives them a score.
COUNTED_AT_CAP = "Diverged seeds count as at the step cap."
NO_MEAN = "Diverged seeds have no score, so there is no mean."


def diverged_score(metric: str, cap: int) -> float | None:
    """The score of a seed that diverged: the cap if the metric is steps, and else None.

    No other metric has a worst value. A setting with such a seed then has no mean, and ranks last.
    """
    return float(cap) if metric == Metric.STEPS else None


class Optimum(NamedTuple):
    """The least possible mean number of steps over the start states."""

    steps: float
    exact: bool = True


def steps_learned(steps: Array, is_test: Array, frozen_tests: bool) -> Array:
    """For each episode, the steps that the agent had learned from when it ended."""
    return np.cumsum(np.where(is_test & frozen_tests, 0, steps), dtype=np.int64)
