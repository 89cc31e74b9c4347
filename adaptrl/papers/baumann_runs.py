"""The runs of Baumann, Klerx and Kleine Büning, and what their figures and claims measure.

A run is named by its overrides, as `Results.run` takes them.
"""

import math
from typing import NamedTuple

import numpy as np

from adaptrl.analysis.runs import Run
from adaptrl.core.arrays import Array

TORQUES = (1, 2, 5)
DYNAMICS = ("sutton", "rl_library")
LIKELY_DYNAMICS = "rl_library"  # our guess at the paper's, since it comes closer at torque 1
INSERTION_INTERVALS = (10, 20, 30, 40, 50)  # the values of λ_insert

# The comparison of section 5.4.
GNG_Q = "env=continuous_world agent=gng_q agent.discount=0.95 agent.exploration=0.05"
GNG_Q_PLUS = "env=continuous_world agent=gng_q_plus agent.discount=0.95 agent.exploration=0.05"


class Sweep(NamedTuple):
    """The values of a setting that section 5.3 tries, and those that it finds best."""

    setting: str
    symbol: str
    values: tuple[float, ...]
    best: tuple[float, ...]


SWEEPS = [
    Sweep("exploration", "ε", (0.01, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4), (0.01, 0.05)),
    Sweep("move_rate", "ε_b", (0.01, 0.025, 0.05), (0.05,)),
    Sweep("rate_decay", "ω", (0.51, 0.55, 0.6, 0.65, 0.7), (0.55, 0.6, 0.65)),
]


def with_setting(setting: str, value: float) -> str:
    """The run of GNG-Q+ in the 2-D world with one setting changed."""
    return f"env=continuous_world agent=gng_q_plus agent.{setting}={value}"


def in_world(agent: str, dims: int) -> str:
    """An agent's run in the continuous world of `dims` dimensions."""
    return f"env=continuous_world env.dims={dims} agent={agent}"


def on_acrobot(agent: str, torque: int, dynamics: str = LIKELY_DYNAMICS) -> str:
    """An agent's run on the acrobot."""
    return f"env=acrobot agent={agent} env.torque={torque} env.dynamics={dynamics}"


def _during(episodes: Array, start: float, stop: float) -> Array:
    """A mask of the episodes in (start, stop], or of the last one if none is in that span."""
    inside = (start < episodes) & (episodes <= stop)
    return inside if inside.any() else episodes == episodes[-1]


def steps_during(run: Run, start: float, stop: float = math.inf) -> Array:
    """Each seed's mean steps over a span of episodes."""
    return np.asarray(run.curves()[:, _during(run.points, start, stop)].mean(axis=1))


def oscillation(run: Run, start: float | None = None) -> Array:
    """Each finished seed's sd over its rounds of tests after episode `start`.

    By default, it is over the window of the measure `last`.
    """
    if start is None:
        start = run.length - run.window
    is_finished = [not seed.diverged for seed in run.seeds]
    rounds = run.sampled()[is_finished]
    episodes = run.seeds[0].spacing.sample_every * np.arange(1, rounds.shape[1] + 1)
    return np.asarray(rounds[:, _during(episodes, start, math.inf)].std(axis=1))


def settling(run: Run) -> Array:
    """The last episode at which each seed's curve is above twice the optimum, or 0."""
    assert run.optimum
    return np.asarray(np.where(run.curves() > 2 * run.optimum, run.points, 0).max(axis=1))


def neurons(run: Run) -> Array:
    """The number of neurons that each finished seed ends with."""
    return run.curves("neurons")[:, -1]
