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
MAX_POINTS = 200  # of a plot along episodes
STEP_POINTS = 50  # of a plot along steps; few, as one early episode may span several


class Spacing(NamedTuple):
    """The length, windows and intervals by which a run is measured, in episodes or in steps."""

    length: int
    window: int  # of `first` and `last`
    sample_every: int  # between two samples of the measure `curve`
    smoothing: int  # the span that a sample averages
    stride: int  # between two plotted points
    smooth: int = 0  # the span that a plotted point averages, if it is more than the stride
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
    period = test_every or 1
    default_window = 100 if test_every == 1 else max(episodes // 8 // period, 1) * period
    least_stride = max(episodes / MAX_POINTS, min(SMOOTHING, episodes / SMOOTHING))
    return Spacing(
        length=episodes,
        window=min(window or default_window, episodes),
        sample_every=math.ceil(SAMPLE_EVERY / period) * period,
        smoothing=SMOOTHING,
        stride=math.ceil(least_stride / period) * period,
    )


def by_steps(steps: int, window: int | None = None) -> Spacing:
    """The spacing along steps. The default window is a tenth of the run."""
    tenth = max(steps // 10, 1)
    stride = math.ceil(steps / STEP_POINTS)
    return Spacing(steps, min(window or tenth, steps), tenth, stride, stride)


class Curve:
    """A curve whose values each hold since the place before, as those of learning episodes do."""

    def __init__(self, places: Array, values: Array) -> None:
        """`places` are sorted. Rows whose value is NaN or infinite are left out."""
        is_known = np.isfinite(values)
        self.places, self.values = places[is_known], values[is_known].astype(float)
        leading_gaps = int(np.argmax(is_known)) if len(self.places) else 0
        self._origin = int(places[leading_gaps - 1]) if leading_gaps else 0

    def measures(self, spacing: Spacing) -> dict[str, float]:
        """The value of each of `MEASURES`, by name. One that the curve cannot give is NaN."""
        scores = dict.fromkeys(MEASURES, math.nan)
        if not len(self.places):
            return scores
        spacing = spacing._replace(start=max(spacing.start, self.start))
        scores |= {"first": self.first(spacing), "last": self.last(spacing)}
        if spacing.start < self.end(spacing) and len(spacing.samples):
            scores["curve"] = float(self.smoothed(spacing.samples, spacing.smoothing).mean())
            scores["area"] = self.mean_between(spacing.start, self.end(spacing))
        return scores

    def first(self, spacing: Spacing) -> float:
        """The mean over the run's first window. NaN if measures begin after that window."""
        if spacing.start >= spacing.window:
            return math.nan
        return float(self.values[self.places <= max(spacing.window, self.places[0])].mean())

    def last(self, spacing: Spacing) -> float:
        """The mean over the run's last window, or at the last place if the window is empty."""
        start = min(spacing.length - spacing.window, self.places[-1] - 1)
        return float(self.values[self.places > start].mean())

    def mean_between(self, start: int, end: int) -> float:
        """The area under the curve between two places, divided by their distance."""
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
        """The place up to which this curve is known. In a cut run, its last value holds on."""
        return min(int(self.places[-1]), spacing.length) if spacing.is_whole else spacing.length

    @property
    def first_point(self) -> int:
        """The place from which this curve is plotted."""
        return int(self.places[0])

    def points(self, spacing: Spacing) -> Array:
        """The places at which the curve is plotted."""
        return np.union1d(_every(spacing.stride, spacing.length), [spacing.length])

    def smoothed(self, points: Array, span: int) -> Array:
        """At each point, the mean of the values within `span` of the latest value by then."""
        stops = self._counts_until(points)
        starts = np.searchsorted(self.places, self.places[stops - 1] - span, "right")
        totals = np.concatenate([[0], np.cumsum(self.values)])
        return np.asarray((totals[stops] - totals[starts]) / (stops - starts))

    def latest(self, points: Array) -> Array:
        """At each point, the latest single value. Plots of an agent's size use it."""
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
    """The reward per step of a continuing task. Every measure weighs a row by its steps."""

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
    """Rounds of tests after every so many episodes, which are averaged as in the papers."""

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
    """The class of curve that suits a run's scoring.

    `follows_rounds` says that the axis counts episodes, and tests come after every so many of them.
    """
    if scoring.phase == TEST:
        return Rounds if follows_rounds else Interpolated
    return RewardRate if scoring.metric == Metric.RATE else Curve


def _every(step: int, length: int) -> Array:
    """The multiples of `step` in a run, or else its end."""
    return np.arange(min(step, length), length + 1, step)


def _weighted(values: Array, weights: Array) -> float:
    """A weighted mean that is exact for equal values."""
    return float(values[0] + (values - values[0]) @ weights / weights.sum())
