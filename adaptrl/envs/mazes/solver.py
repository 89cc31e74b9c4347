"""The optimal number of steps in a maze.

Cut each axis at every edge (of the square, the goal or an obstacle) and at all its shifts by whole
steps. A move then takes all points of a cell into one other cell, so a breadth-first search over
the cells is exact, wherever the walls stand. With noise, value iteration over such cells gives an
estimate.
"""

import functools
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adaptrl.core.arrays import Array

# The most cuts along an axis, and how many are left by rounding the edges if there are more.
EXACT_CUTS = 1300, 1000
NOISY_CUTS = 260, 200
MIN_NOISY_CUTS = 100
NOISE_SAMPLES = 16
MAX_SWEEPS, TOLERANCE = 3000, 1e-3

Rectangles = tuple[tuple[float, ...], ...]  # each x0, y0, x1, y1


class Layout(NamedTuple):
    obstacles: Rectangles
    goals: Rectangles
    starts: Rectangles  # or one point, as a rectangle without area
    step: float


@dataclass(frozen=True)
class Solution:
    """The optimal number of steps to the goal from each cell of a maze."""

    cuts: tuple[Array, Array]
    steps: Array  # per cell: 0 in the goal, NaN in an obstacle, infinite if cut off
    starts: Rectangles
    exact: bool

    def _cell(self, x: ArrayLike, y: ArrayLike) -> tuple[Array, ...]:
        places = zip(self.cuts, (np.asarray(x), np.asarray(y)), strict=True)
        return tuple(np.searchsorted(cuts[1:-1], at, side="right") for cuts, at in places)

    def steps_from(self, x: ArrayLike, y: ArrayLike) -> Array:
        """The optimal steps from the given points."""
        return np.asarray(self.steps[self._cell(x, y)])

    @functools.cached_property
    def _start_weights(self) -> Array:
        """For each cell, the share of the start rectangles that is free and lies in it."""
        weights, (x0, y0, x1, _) = np.zeros(self.steps.shape), self.starts[0]
        if x0 == x1:
            weights[self._cell(x0, y0)] = 1
        for box in self.starts:
            spans = [np.diff(np.clip(self.cuts[axis], box[axis], box[2 + axis])) for axis in (0, 1)]
            weights += np.outer(*(span * (span > 1e-10) for span in spans))
        return np.asarray(weights * (self.steps > 0) / weights.sum())

    @property
    def start_share(self) -> float:
        return float(self._start_weights.sum())

    def mean_steps(self) -> float:
        used = self._start_weights > 0
        return float(self._start_weights[used] @ self.steps[used]) / self.start_share

    def trap(self) -> tuple[float, float] | None:
        """A start from which the goal cannot be reached, if there is one."""
        for column, row in np.argwhere(np.isinf(self.steps) & (self._start_weights > 0))[:1]:
            return _centres(self.cuts[0])[column], _centres(self.cuts[1])[row]
        return None

    def connected(self, x: ArrayLike, y: ArrayLike, to_goal: bool = False) -> Array:
        """Whether each point is connected to a start, avoiding the goal; or else to the goal."""
        from scipy import ndimage  # slow to import, and a run does without it

        areas = ndimage.label(self.steps >= 0 if to_goal else self.steps > 0)[0]
        ends = self.steps == 0 if to_goal else self._start_weights > 0
        return np.isin(areas[self._cell(x, y)], np.unique(areas[ends]))


@functools.lru_cache(maxsize=32)
def solve(layout: Layout) -> Solution:
    return _search(layout, *EXACT_CUTS)


def _search(layout: Layout, max_cuts: int, rounded_cuts: int, min_cuts: int = 0) -> Solution:
    walls, goals, step = np.reshape(layout.obstacles, (-1, 4)), np.array(layout.goals), layout.step
    exact = all(len(cuts) <= max_cuts for cuts in _cuts(np.vstack([walls, goals]), step, min_cuts))
    if not exact:
        grain = step / int(rounded_cuts * step)
        walls, goals = _rounded(walls, grain), _rounded(goals, grain)
    cuts = _cuts(np.vstack([walls, goals]), step, min_cuts)
    blocked = _covered(cuts, walls)
    successors = [_moved(cuts, blocked, axis, move) for axis in (0, 1) for move in (-step, step)]

    reached = (_covered(cuts, goals) & ~blocked).ravel()
    steps = np.where(blocked.ravel(), np.nan, np.where(reached, 0.0, np.inf))
    waiting = np.flatnonzero(np.isinf(steps))
    targets = np.stack(successors)[:, waiting]
    distance = 0
    while (arriving := reached[targets].any(axis=0)).any():
        distance += 1
        steps[waiting[arriving]] = distance
        reached[waiting[arriving]] = True
        waiting, targets = waiting[~arriving], targets[:, ~arriving]
    return Solution(cuts, steps.reshape(blocked.shape), layout.starts, exact)


@functools.lru_cache(maxsize=32)
def solve_with_noise(layout: Layout, noise: float) -> Solution | None:
    """Estimate the optimal steps in a noisy maze, by value iteration.

    Returns None if the values do not settle, or if rounding the edges has spoilt the maze.
    """
    calm = _search(layout, *NOISY_CUTS, MIN_NOISY_CUTS)
    if not calm.start_share or calm.trap():
        return None
    blocked, step = np.isnan(calm.steps), layout.step
    shares = (np.arange(NOISE_SAMPLES) + 0.5) / NOISE_SAMPLES
    shifts = np.array([NormalDist().inv_cdf(share) for share in shares])
    shifts *= noise / shifts.std()
    # Each sample has a place within its cell too, or a faint noise would never leave one.
    places = shares[(np.arange(NOISE_SAMPLES) * 5 + 2) % NOISE_SAMPLES]

    def outcomes(axis: int, move: float) -> Array:
        samples = zip(shifts, places, strict=True)
        return np.stack([_moved(calm.cuts, blocked, axis, move + s, p) for s, p in samples])

    along = [[outcomes(axis, move) for move in (-step, step)] for axis in (0, 1)]
    across = outcomes(1, 0), outcomes(0, 0)
    start = calm.steps.ravel()
    is_open = calm.connected(_centres(calm.cuts[0])[:, None], _centres(calm.cuts[1])).ravel()
    values = np.where(np.isfinite(start), start, 0).astype(np.float32)
    for _ in range(MAX_SWEEPS):
        shaken = [values[cells].mean(axis=0) for cells in across]
        ahead = [shaken[axis][cells].mean(axis=0) for axis in (0, 1) for cells in along[axis]]
        before, values = values, np.where(np.isfinite(start) | is_open, 1 + np.min(ahead, 0), 0)
        values[start == 0] = 0
        if np.abs(values - before).max() < TOLERANCE:
            steps = np.where(values > 0, values, start).reshape(blocked.shape)
            return Solution(calm.cuts, steps, layout.starts, exact=False)
    return None


def _rounded(boxes: Array, grain: float) -> Array:
    boxes = np.where(boxes == 1, 1, np.minimum(np.round(boxes / grain) * grain, 1 - grain))
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + grain)
    return boxes


def _cuts(boxes: Array, step: float, at_least: int) -> tuple[Array, Array]:
    def along(edges: Array) -> Array:
        offsets = np.unique(np.round(np.append(edges, (0.0, 1.0)) % step, 12))
        shifted = np.sort(np.add.outer(offsets, step * np.arange(int(1 / step) + 2)).ravel())
        inner = shifted[(np.diff(shifted, prepend=0.0) > 1e-10) & (shifted < 1 - 1e-10)]
        if len(inner) + 1 < at_least:
            return along(np.append(edges, np.linspace(0, step, int(at_least * step) + 2)))
        return np.concatenate(([0.0], inner, [1.0]))

    return along(boxes[:, 0::2]), along(boxes[:, 1::2])


def _centres(cuts: Array) -> Array:
    return np.asarray((cuts[:-1] + cuts[1:]) / 2)


def _covered(cuts: tuple[Array, Array], boxes: Array) -> Array:
    xs, ys = map(_centres, cuts)
    covered = np.zeros((len(xs), len(ys)), bool)
    for x0, y0, x1, y1 in boxes:
        covered[slice(*np.searchsorted(xs, (x0, x1))), slice(*np.searchsorted(ys, (y0, y1)))] = True
    return covered


def _moved(
    cuts: tuple[Array, Array], blocked: Array, axis: int, move: float, place: float = 0.5
) -> Array:
    """For each cell, the cell in which a move along an axis ends. Cells are numbered flat."""
    edges, walls = cuts[axis], np.moveaxis(blocked, axis, 0)
    index = np.arange(len(walls))[:, None]
    target = np.searchsorted(edges, edges[:-1] + place * np.diff(edges) + move)[:, None] - 1
    wall_below = np.maximum.accumulate(np.where(walls, index, -1))
    wall_above = np.minimum.accumulate(np.where(walls, index, len(walls))[::-1])[::-1]
    ends = np.where(walls, index, np.clip(target, wall_below + 1, wall_above - 1))
    numbers = np.arange(blocked.size).reshape(blocked.shape)
    return np.take_along_axis(numbers, np.moveaxis(ends, 0, axis), axis).ravel()
