"""One seed's tests, reduced to its measures and to curves of a few hundred points."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.core.metric import PLACE, Metric, default_window, first_and_last, step_window

MEASURES = ("first", "last", "curve", "area")
# Lanzi and Loiacono's curves average the last 10 test problems, and are sampled every 100.
SMOOTHING = 10
SAMPLE_EVERY = 100
MAX_POINTS = 200
STEP_POINTS = 50  # few, as one early episode may span several


class Spacing(NamedTuple):
    """The length, windows and intervals by which a run is measured, in episodes or in steps."""

    length: int
    window: int
    sample_every: int
    smoothing: int
    stride: int  # between two plotted points
    is_centred: bool = False  # whether a round of tests stands for both sides of it
    smooth: int = 0  # what a plotted point averages, if that is more than the stride


def by_episodes(episodes: int, test_every: int, window: int | None = None) -> Spacing:
    """The spacing along episodes: in whole rounds of tests, with few points in a short run."""
    window = min(window or default_window(test_every, episodes), episodes)
    wanted = max(episodes / MAX_POINTS, min(SMOOTHING, episodes / SMOOTHING))
    every, stride = (math.ceil(n / test_every) * test_every for n in (SAMPLE_EVERY, wanted))
    return Spacing(episodes, window, every, SMOOTHING, stride)


def by_steps(steps: int, window: int | None = None, is_centred: bool = False) -> Spacing:
    tenth, stride = step_window(steps), math.ceil(steps / STEP_POINTS)
    return Spacing(steps, min(window or tenth, steps), tenth, stride, stride, is_centred)


@dataclass(frozen=True)
class Measures:
    """One seed's scores and curves."""

    spacing: Spacing
    scores: dict[str, float]  # by measure
    capped: dict[str, float]  # by measure: the share of its tests that ended at the cap
    sampled: Array  # the metric at every `spacing.sample_every`
    begins: float  # where its first test lies
    points: Array  # where each point of `curves` lies
    curves: dict[str, Array]  # the metric and each of the agent's own columns, for plots


def measure_seed(tests: Mapping[str, Array], metric: Metric, spacing: Spacing) -> Measures:
    """Measure a seed. `tests` has `PLACE` (sorted), `terminated`, the metric and agent columns."""
    x, values, length = tests[PLACE], tests[metric], spacing.length
    samples = _every(spacing.sample_every, length)
    shares = _shares(x, length, spacing.is_centred)

    def measured(column: Array) -> dict[str, float]:
        first, last = first_and_last(x, column, spacing.window, length)
        curve = float(_trailing_means(x, column, samples, spacing.smoothing).mean())
        area = float(column[0] + (column - column[0]) @ shares)  # exact for a flat curve
        return {"first": first, "last": last, "curve": curve, "area": area}

    points = np.union1d(_every(spacing.stride, length), [length])
    span = max(spacing.stride, spacing.smooth)
    curves = {str(metric): _trailing_means(x, values, points, span)}
    for name in (name for name in tests if name not in (PLACE, "terminated", metric)):
        if np.isfinite(sizes := tests[name][_tests_until(x, points) - 1]).all():
            curves[name] = sizes
    return Measures(
        spacing=spacing,
        scores=measured(values),
        capped=measured(1 - tests["terminated"]),
        sampled=_trailing_means(x, values, samples, spacing.smoothing),
        begins=x[0],
        points=points,
        curves=curves,
    )


def _shares(x: Array, length: int, is_centred: bool) -> Array:
    """The share of the run that each test stands for. A round of tests covers the time since the
    round before it or, if centred, the time that is nearest to it."""
    starts = np.flatnonzero(np.diff(x, prepend=-1))
    counts = np.diff(starts, append=len(x))
    rounds = x[starts]
    ends = (rounds[:-1] + rounds[1:]) / 2 if is_centred else rounds[:-1]
    spans = np.diff(np.append(ends, length), prepend=0)
    return np.repeat(spans / counts / length, counts)


def _every(step: int, length: int) -> Array:
    """The multiples of `step` in a run, or else its end."""
    return np.arange(min(step, length), length + 1, step)


def _tests_until(x: Array, points: Array) -> Array:
    """How many tests were made up to each point. An earlier point gets the first round."""
    return np.asarray(np.searchsorted(x, np.maximum(points, x[0]), "right"))


def _trailing_means(x: Array, values: Array, points: Array, span: int) -> Array:
    """At each point, the mean of the tests within `span` of the latest."""
    stops = _tests_until(x, points)
    starts = np.searchsorted(x, x[stops - 1] - span, "right")
    totals = np.concatenate([[0], np.cumsum(values)])
    return np.asarray((totals[stops] - totals[starts]) / (stops - starts))
