"""A grid over the unit cube whose every axis has cuts of its own. It starts as one cell."""

from typing import NamedTuple

import numpy as np

from adaptrl.core.arrays import Array, State, within, zeros
from adaptrl.core.jit import compiled

MAX_INTERVALS = 256  # on one axis


@compiled
class Grid(NamedTuple):
    """The cuts along each axis. Cells are numbered in C order: the last axis runs fastest."""

    cuts: Array  # (dims, MAX_INTERVALS + 1): rising from 0 to 1, then spare room
    intervals: Array  # how many each axis has

    def cells(self) -> int:
        """The number of cells."""
        return self.stride(-1)

    def stride(self, axis: int) -> int:
        """How far apart the numbers of two cells are that are neighbours along `axis`."""
        stride = 1
        for later in range(axis + 1, len(self.intervals)):
            stride *= int(self.intervals[later])
        return stride

    def interval(self, axis: int, x: float) -> int:
        """The interval that holds x. A cut belongs to the one above it."""
        low, high = 0, int(self.intervals[axis])
        while high - low > 1:
            middle = (low + high) // 2
            if x >= self.cuts[axis, middle]:
                low = middle
            else:
                high = middle
        return low

    def cell(self, state: State | Array) -> int:
        """The number of the cell that holds a state."""
        cell = 0
        for axis in range(len(state)):
            cell = cell * int(self.intervals[axis]) + self.interval(axis, state[axis])
        return cell

    def interval_of(self, cell: int, axis: int) -> int:
        """The interval in which a cell lies on an axis."""
        return cell // self.stride(axis) % int(self.intervals[axis])

    def width(self, axis: int, interval: int) -> float:
        """The length of one of an axis's intervals."""
        return float(self.cuts[axis, interval + 1] - self.cuts[axis, interval])

    def centre(self, axis: int, interval: int) -> float:
        """The middle of one of an axis's intervals."""
        return float(self.cuts[axis, interval + 1] + self.cuts[axis, interval]) / 2

    def rank(self, axis: int, x: float) -> float:
        """Where x lies among the centres: 2.25 is a quarter of the way from number 2 to 3."""
        interval = self.interval(axis, x)
        centre = self.centre(axis, interval)
        neighbour = interval + 1 if x > centre else interval - 1
        if not 0 <= neighbour < self.intervals[axis]:
            return float(interval)
        return interval + (x - centre) / abs(self.centre(axis, neighbour) - centre)

    def cut(self, axis: int, x: float) -> None:
        """Cut the whole cube at x. That renumbers the cells: see `parent`."""
        for place in range(self.intervals[axis], self.interval(axis, x), -1):
            self.cuts[axis, place + 1] = self.cuts[axis, place]
        self.cuts[axis, self.interval(axis, x) + 1] = x
        self.intervals[axis] += 1

    def parent(self, cell: int, axis: int, interval: int) -> int:
        """The number that a cell had before `interval` was cut in two. It is never larger."""
        stride = self.stride(axis)
        count = int(self.intervals[axis])
        earlier_axes = cell // (stride * count)
        later_axes = cell % stride
        index = cell // stride % count
        if index > interval:
            index -= 1
        return (earlier_axes * (count - 1) + index) * stride + later_axes

    def indices_fit(self) -> bool:
        return within(self.intervals, 1, MAX_INTERVALS) and all(
            (cuts[0], cuts[n]) == (0, 1) and within(np.diff(cuts[: n + 1]), 0, 1)
            for cuts, n in zip(self.cuts, self.intervals, strict=True)
        )


def new_grid(dims: int) -> Grid:
    """A grid of one cell."""
    grid = Grid(zeros((dims, MAX_INTERVALS + 1)), zeros(dims, int))
    grid.cuts[:, 1] = 1.0
    grid.intervals[:] = 1
    return grid
