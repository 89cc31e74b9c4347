"""One seed's tests, reduced to its measures and to curves of a few hundred points."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.core.metric import Metric, default_window, first_and_last

MEASURES = ("first", "last", "curve")
# Lanzi and Loiacono's curves average the last 10 test problems, and are sampled every 100.
SMOOTHING = 10
SAMPLE_EVERY = 100
MAX_POINTS = 200


@dataclass(frozen=True)
class Measures:
    episodes: int  # learning episodes, after any cut
    window: int
    scores: dict[str, float]  # by measure
    capped: dict[str, float]  # by measure: the share of its tests that ended at the cap
    sampled: Array  # the metric every SAMPLE_EVERY learning episodes
    learned: Array  # the learning episodes at each point of `curves`
    curves: dict[str, Array]  # the metric and each of the agent's own columns, for plots


def measure_seed(
    tests: Mapping[str, Array], metric: Metric, test_every: int, window: int | None = None
) -> Measures:
    """`tests` has `learned` in order, `terminated`, the metric, and the agent's own columns."""
    learned, values = tests["learned"], tests[metric]
    episodes = int(learned[-1])
    window = min(window or default_window(test_every, episodes), episodes)
    samples = _every(math.ceil(SAMPLE_EVERY / test_every) * test_every, episodes)

    def measured(column: Array) -> dict[str, float]:
        first, last = first_and_last(learned, column, window)
        curve = float(_trailing_means(learned, column, samples, SMOOTHING).mean())
        return {"first": first, "last": last, "curve": curve}

    stride = _stride(episodes, test_every)
    points = np.union1d(_every(stride, episodes), [episodes])
    curves = {metric.value: _trailing_means(learned, values, points, stride)}
    for name in (name for name in tests if name not in ("learned", "terminated", metric)):
        if np.isfinite(sizes := tests[name][_tests_until(learned, points) - 1]).all():
            curves[name] = sizes
    return Measures(
        episodes=episodes,
        window=window,
        scores=measured(values),
        capped=measured(1 - tests["terminated"]),
        sampled=_trailing_means(learned, values, samples, SMOOTHING),
        learned=points,
        curves=curves,
    )


def _stride(episodes: int, test_every: int) -> int:
    """The learning episodes between two plotted points: whole rounds, and few in a short run."""
    wanted = max(episodes / MAX_POINTS, min(SMOOTHING, episodes / SMOOTHING))
    return math.ceil(wanted / test_every) * test_every


def _every(step: int, episodes: int) -> Array:
    """The multiples of `step` in a run, or else its end."""
    return np.arange(min(step, episodes), episodes + 1, step)


def _tests_until(learned: Array, points: Array) -> Array:
    return np.maximum(np.searchsorted(learned, points, "right"), 1)


def _trailing_means(learned: Array, values: Array, points: Array, span: int) -> Array:
    """At each point, the mean of the tests that follow the last `span` learning episodes."""
    stops = _tests_until(learned, points)
    starts = np.searchsorted(learned, learned[stops - 1] - span, "right")
    totals = np.concatenate([[0], np.cumsum(values)])
    return np.asarray((totals[stops] - totals[starts]) / (stops - starts))
