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
    """All that decides the optimal steps in a maze without noise."""

    obstacles: Rectangles
    goals: Rectangles
    starts: Rectangles  # or one point, as a rectangle without area
    step: float


@dataclass(frozen=True)
class Solution:
    """The optimal number of steps to the goal from each cell of a maze."""

    cuts: tuple[Array, Array]  # the borders of the cells along x and y
    steps: Array  # per cell: 0 in the goal, NaN in an obstacle, infinite if cut off
    starts: Rectangles
    exact: bool

    def _cell(self, x: ArrayLike, y: ArrayLike) -> tuple[Array, ...]:
        """The column and the row of the cell that holds each point."""
        places = zip(self.cuts, (np.asarray(x), np.asarray(y)), strict=True)
        return tuple(np.searchsorted(cuts[1:-1], at, side="right") for cuts, at in places)

    def steps_from(self, x: ArrayLike, y: ArrayLike) -> Array:
        """The optimal steps from the given points."""
        return np.asarray(self.steps[self._cell(x, y)])

    @functools.cached_property
    def _start_weights(self) -> Array:
        """For each cell, the share of the start rectangles that is free and lies in it."""
        weights = np.zeros(self.steps.shape)
        x0, y0, x1, _ = self.starts[0]
        if x0 == x1:  # a fixed start
            weights[self._cell(x0, y0)] = 1
        for box in self.starts:
            spans = [np.diff(np.clip(self.cuts[axis], box[axis], box[2 + axis])) for axis in (0, 1)]
            widths, heights = (np.where(span > 1e-10, span, 0) for span in spans)
            weights += np.outer(widths, heights)
        return np.asarray(np.where(self.steps > 0, weights, 0) / weights.sum())

    @property
    def start_share(self) -> float:
        """The share of the start rectangles' area that is free and outside the goal."""
        return float(self._start_weights.sum())

    def mean_steps(self) -> float:
        """The mean of the optimal steps over all starts."""
        used = self._start_weights > 0
        return float(self._start_weights[used] @ self.steps[used]) / self.start_share

    def trap(self) -> tuple[float, float] | None:
        """A start from which the goal cannot be reached, if there is one."""
        trapped = np.argwhere(np.isinf(self.steps) & (self._start_weights > 0))
        if not len(trapped):
            return None
        column, row = trapped[0]
        return _centres(self.cuts[0])[column], _centres(self.cuts[1])[row]

    def connected(self, x: ArrayLike, y: ArrayLike, to_goal: bool = False) -> Array:
        """Whether free space joins each point to a start, without passing the goal.

        With `to_goal`, whether it joins each point to the goal.
        """
        from scipy import ndimage  # slow to import, and a run does without it

        if to_goal:
            passable, ends = self.steps >= 0, self.steps == 0
        else:
            passable, ends = self.steps > 0, self._start_weights > 0
        areas, _ = ndimage.label(passable)
        return np.isin(areas[self._cell(x, y)], np.unique(areas[ends]))


@functools.lru_cache(maxsize=32)
def solve(layout: Layout) -> Solution:
    """The optimal steps in a maze without noise. They are exact unless it has too many edges."""
    return _search(layout, *EXACT_CUTS)


def _search(layout: Layout, max_cuts: int, rounded_cuts: int, min_cuts: int = 0) -> Solution:
    """Search breadth-first from the goal. With over `max_cuts` cuts, edges are rounded first."""
    walls = np.reshape(layout.obstacles, (-1, 4))
    goals = np.array(layout.goals)
    step = layout.step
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
    noiseless = _search(layout, *NOISY_CUTS, MIN_NOISY_CUTS)
    if not noiseless.start_share or noiseless.trap():
        return None
    blocked = np.isnan(noiseless.steps)
    step = layout.step
    shares = (np.arange(NOISE_SAMPLES) + 0.5) / NOISE_SAMPLES
    shifts = np.array([NormalDist().inv_cdf(share) for share in shares])
    shifts *= noise / shifts.std()
    # Each sample has a place within its cell too, or a faint noise would never leave one.
    places = shares[(np.arange(NOISE_SAMPLES) * 5 + 2) % NOISE_SAMPLES]

    def outcomes(axis: int, move: float) -> Array:
        """For each sample of the noise and each cell, the cell in which a move ends."""
        samples = zip(shifts, places, strict=True)
        return np.stack(
            [_moved(noiseless.cuts, blocked, axis, move + shift, place) for shift, place in samples]
        )

    along = [[outcomes(axis, move) for move in (-step, step)] for axis in (0, 1)]
    across = outcomes(1, 0), outcomes(0, 0)
    noiseless_steps = noiseless.steps.ravel()
    is_open = noiseless.connected(
        _centres(noiseless.cuts[0])[:, None], _centres(noiseless.cuts[1])
    ).ravel()
    values = np.where(np.isfinite(noiseless_steps), noiseless_steps, 0).astype(np.float32)
    for _ in range(MAX_SWEEPS):
        # A step is a noisy move along an axis and then noise across it, so work backwards.
        after_move = [values[cells].mean(axis=0) for cells in across]
        action_values = [
            after_move[axis][cells].mean(axis=0) for axis in (0, 1) for cells in along[axis]
        ]
        before = values
        values = np.where(np.isfinite(noiseless_steps) | is_open, 1 + np.min(action_values, 0), 0)
        values[noiseless_steps == 0] = 0
        if np.abs(values - before).max() < TOLERANCE:
            steps = np.where(values > 0, values, noiseless_steps).reshape(blocked.shape)
            return Solution(noiseless.cuts, steps, layout.starts, exact=False)
    return None


def _rounded(boxes: Array, grain: float) -> Array:
    """Rectangles with their edges moved to multiples of `grain`, and at least that thick."""
    boxes = np.where(boxes == 1, 1, np.minimum(np.round(boxes / grain) * grain, 1 - grain))
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + grain)
    return boxes


def _cuts(boxes: Array, step: float, at_least: int) -> tuple[Array, Array]:
    """The borders of the cells along each axis: the boxes' edges, shifted by all whole steps."""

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
    """A mask of the cells whose centres lie in any of the boxes."""
    xs, ys = map(_centres, cuts)
    covered = np.zeros((len(xs), len(ys)), bool)
    for x0, y0, x1, y1 in boxes:
        left, right = np.searchsorted(xs, (x0, x1))
        bottom, top = np.searchsorted(ys, (y0, y1))
        covered[left:right, bottom:top] = True
    return covered


def _moved(
    cuts: tuple[Array, Array], blocked: Array, axis: int, move: float, place: float = 0.5
) -> Array:
    """For each cell, the cell in which a move along an axis ends. Cells are numbered flat.

    `place` is where in its cell the move begins, from 0 to 1.
    """
    edges = cuts[axis]
    walls = np.moveaxis(blocked, axis, 0)
    index = np.arange(len(walls))[:, None]
    target = np.searchsorted(edges, edges[:-1] + place * np.diff(edges) + move)[:, None] - 1
    wall_below = np.maximum.accumulate(np.where(walls, index, -1))
    wall_above = np.minimum.accumulate(np.where(walls, index, len(walls))[::-1])[::-1]
    ends = np.where(walls, index, np.clip(target, wall_below + 1, wall_above - 1))
    numbers = np.arange(blocked.size).reshape(blocked.shape)
    return np.take_along_axis(numbers, np.moveaxis(ends, 0, axis), axis).ravel()
