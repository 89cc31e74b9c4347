"""A seed's learning curve, and the measures that reduce it to one number.

A curve has a value for each measured episode, at the place where that episode ended: a count of
learning episodes or of steps. Its kinds differ in what lies between two places.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.core.metric import TEST, Metric, Scoring

MEASURES = ("first", "last", "curve", "area")
# Lanzi and Loiacono's curves average the last 10 test problems, and are sampled every 100.
SMOOTHING = 10
SAMPLE_EVERY = 100
MAX_POINTS = 200
STEP_POINTS = 50  # few, as one early episode may span several


class Spacing(NamedTuple):
    """The length, windows and intervals by which a run is measured, in episodes or in steps."""

    length: int
    window: int  # of `first` and `last`
    sample_every: int
    smoothing: int  # what a sample averages
    stride: int  # between two plotted points
    smooth: int = 0  # what a plotted point averages, if that is more than the stride
    start: int = 0  # where measures begin: by then, every seed of the comparison has had a test
    is_whole: bool = False  # the run ends at `length`, or with the episode that passes it

    @property
    def samples(self) -> Array:
        """The places that the measure `curve` averages."""
        places = _every(self.sample_every, self.length)
        return np.asarray(places[places >= self.start])


def by_episodes(episodes: int, test_every: int | None, window: int | None = None) -> Spacing:
    """The spacing along episodes: in whole rounds of tests, with few points in a short run.

    The default window is 100 episodes if each is tested, and else about an eighth of the run.
    `test_every` is None for tests by steps.
    """
    is_each_tested, test_every = test_every == 1, test_every or 1
    default = 100 if is_each_tested else max(episodes // 8 // test_every, 1) * test_every
    wanted = max(episodes / MAX_POINTS, min(SMOOTHING, episodes / SMOOTHING))
    every, stride = (math.ceil(n / test_every) * test_every for n in (SAMPLE_EVERY, wanted))
    return Spacing(episodes, min(window or default, episodes), every, SMOOTHING, stride)


def by_steps(steps: int, window: int | None = None) -> Spacing:
    """The spacing along steps. The default window is a tenth of the run."""
    tenth, stride = max(steps // 10, 1), math.ceil(steps / STEP_POINTS)
    return Spacing(steps, min(window or tenth, steps), tenth, stride, stride)


class Curve:
    """Values that each hold for the stretch since the one before, as learning episodes do."""

    def __init__(self, places: Array, values: Array) -> None:
        """`places` are sorted. Rows whose value is NaN or infinite are left out."""
        is_known = np.isfinite(values)
        self.places, self.values = places[is_known], values[is_known].astype(float)
        gaps = int(np.argmax(is_known)) if len(self.places) else 0  # before the first value
        self._origin = int(places[gaps - 1]) if gaps else 0

    def measures(self, spacing: Spacing) -> dict[str, float]:
        """Each of `MEASURES`. One that the curve cannot give is NaN."""
        found = dict.fromkeys(MEASURES, math.nan)
        if not len(self.places):
            return found
        spacing = spacing._replace(start=max(spacing.start, self.start))
        found |= {"first": self.first(spacing), "last": self.last(spacing)}
        if spacing.start < self.end(spacing) and len(spacing.samples):
            found["curve"] = float(self.smoothed(spacing.samples, spacing.smoothing).mean())
            found["area"] = self.mean_between(spacing.start, self.end(spacing))
        return found

    def first(self, spacing: Spacing) -> float:
        if spacing.start >= spacing.window:
            return math.nan
        return float(self.values[self.places <= max(spacing.window, self.places[0])].mean())

    def last(self, spacing: Spacing) -> float:
        start = min(spacing.length - spacing.window, self.places[-1] - 1)
        return float(self.values[self.places > start].mean())

    def mean_between(self, start: int, end: int) -> float:
        places, means = self.rounds()
        edges = np.concatenate([[start], np.clip(places[:-1], start, end), [end]])
        return _weighted(means, np.diff(edges))

    def beginning(self, end: int) -> Self:
        """This curve up to the first place after `end`."""
        following = min(int(np.searchsorted(self.places, end, "right")), len(self.places) - 1)
        is_kept = self.places <= self.places[following]
        return type(self)(self.places[is_kept], self.values[is_kept])

    @property
    def start(self) -> int:
        """The place from which this curve is known."""
        return self._origin

    def end(self, spacing: Spacing) -> int:
        """The place up to which it is known. Where a report cuts a run, its last value holds."""
        return min(int(self.places[-1]), spacing.length) if spacing.is_whole else spacing.length

    @property
    def first_point(self) -> int:
        """The place from which it is plotted."""
        return int(self.places[0])

    def points(self, spacing: Spacing) -> Array:
        """The places at which the curve is plotted."""
        return np.union1d(_every(spacing.stride, spacing.length), [spacing.length])

    def smoothed(self, points: Array, span: int) -> Array:
        """At each point, the mean of the values within `span` of the latest."""
        stops = self._counts_until(points)
        starts = np.searchsorted(self.places, self.places[stops - 1] - span, "right")
        totals = np.concatenate([[0], np.cumsum(self.values)])
        return np.asarray((totals[stops] - totals[starts]) / (stops - starts))

    def latest(self, points: Array) -> Array:
        """At each point, the latest single value, as is plotted of an agent's size."""
        return np.asarray(self.values[self._counts_until(points) - 1])

    def rounds(self) -> tuple[Array, Array]:
        """The distinct places, and the mean of the values at each."""
        starts = np.flatnonzero(np.diff(self.places, prepend=-1))
        counts = np.diff(starts, append=len(self.places))
        deviations = np.add.reduceat(self.values - self.values[0], starts)
        return self.places[starts], self.values[0] + deviations / counts

    def _counts_until(self, points: Array) -> Array:
        """How many values lie up to each point. An earlier point gets those of the first place."""
        return np.asarray(np.searchsorted(self.places, np.maximum(points, self.places[0]), "right"))


class RewardRate(Curve):
    """The reward a step of a continuing task. A row counts by its steps, in every measure."""

    @property
    def first_point(self) -> int:
        return self.start

    def first(self, spacing: Spacing) -> float:
        return self.mean_between(0, spacing.window)

    def last(self, spacing: Spacing) -> float:
        return self.mean_between(spacing.length - spacing.window, spacing.length)

    def smoothed(self, points: Array, span: int) -> Array:
        return np.array([self.mean_between(max(point - span, 0), point) for point in points])


class Rounds(Curve):
    """Tests after every so many episodes, along episodes. As in the papers, rounds are averaged."""

    def first(self, spacing: Spacing) -> float:
        return super().first(spacing) if self.places[0] <= spacing.window else math.nan


class Interpolated(Curve):
    """Rounds of tests, joined by straight lines. Nothing is known before the first round.

    Its last round may lie past the run's measured length, as the far end of a line.
    """

    @property
    def start(self) -> int:
        return int(self.places[0])

    def end(self, spacing: Spacing) -> int:
        return min(int(self.places[-1]), spacing.length)

    def first(self, spacing: Spacing) -> float:
        if spacing.start >= spacing.window:
            return math.nan
        return self.mean_between(spacing.start, spacing.window)

    def last(self, spacing: Spacing) -> float:
        end = math.inf if spacing.is_whole else spacing.length
        is_within = (self.places > spacing.length - spacing.window) & (self.places <= end)
        if is_within.any():
            return float(self.values[is_within].mean())
        return float(np.interp(spacing.length, *self.rounds()))

    def mean_between(self, start: int, end: int) -> float:
        places, means = self.rounds()
        corners = np.concatenate([[start], places[(places > start) & (places < end)], [end]])
        heights = np.interp(corners, places, means)
        return _weighted((heights[:-1] + heights[1:]) / 2, np.diff(corners))

    def points(self, spacing: Spacing) -> Array:
        return np.union1d(super().points(spacing), [0])

    def smoothed(self, points: Array, span: int) -> Array:
        places, _ = self.rounds()
        return np.asarray(np.interp(points, places, super().smoothed(places, span)))


def kind_of_curve(scoring: Scoring, follows_rounds: bool) -> type[Curve]:
    """`follows_rounds`: the axis counts episodes, and tests come after every so many of them."""
    if scoring.phase == TEST:
        return Rounds if follows_rounds else Interpolated
    return RewardRate if scoring.metric == Metric.RATE else Curve


def _every(step: int, length: int) -> Array:
    """The multiples of `step` in a run, or else its end."""
    return np.arange(min(step, length), length + 1, step)


def _weighted(values: Array, weights: Array) -> float:
    """A weighted mean that is exact for equal values."""
    return float(values[0] + (values - values[0]) @ weights / weights.sum())
