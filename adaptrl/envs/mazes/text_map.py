"""A maze from a text map. Cells are square, the longer side is 1, and the first line is the top.

The map lies in the lower left of the unit square, and one more obstacle fills the rest.
"""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from adaptrl.core.arrays import Array
from adaptrl.core.errors import UserError
from adaptrl.core.schema import spell
from adaptrl.core.text import warn_once
from adaptrl.envs.mazes.map_file import (
    GHOSTS_AND_CAPSULES,
    MOVING_AI,
    PACMAN,
    PLAIN,
    TextMap,
    read_map,
)


def map_settings(path: Path, needs_goal: bool) -> dict[str, Any]:
    """A map's obstacles, and its goal and start where it marks them."""
    drawn = read_map(path)
    alphabet, (height, width) = drawn.alphabet, drawn.cells.shape
    free = ~drawn.where(alphabet.wall)
    goals, starts = drawn.where(alphabet.goal), drawn.where(alphabet.start)
    rooms, count = ndimage.label(free)
    if alphabet is MOVING_AI and count > 1:  # these maps have sealed pockets
        starts = rooms == np.bincount(rooms[free]).argmax()
    if not free.any():
        raise UserError(f"{drawn.place(0, 0)}: the map that starts here has only walls")
    possible_starts = starts if starts.any() else free
    if needs_goal:
        _check_has_goal(drawn, goals, possible_starts)
    if needs_goal and alphabet is PACMAN:
        _check_is_only_a_maze(drawn, goals)
    if goals.any() and (needs_goal or alphabet is PLAIN):
        # Some Pacman layouts have sealed rooms for decoration.
        connected = possible_starts if alphabet is PACMAN else free
        for row, column in np.argwhere(connected & ~np.isin(rooms, rooms[goals]))[:1]:
            raise UserError(
                f"{drawn.place(row, column)}: this cell is sealed off from the goal, as moves "
                "are not diagonal; open a door, or make it a wall"
            )
    walls = _rectangles(~free)
    if height != width:
        walls.append([0, height / width, 1, 1] if height < width else [width / height, 0, 1, 1])
    marked = {"goal": _rectangles(goals), "start": _rectangles(starts)}
    own = {key: boxes[0] if len(boxes) == 1 else boxes for key, boxes in marked.items() if boxes}
    return {"obstacles": walls} | own


def _check_has_goal(drawn: TextMap, goals: Array, reachable: Array) -> None:
    if goals.any():
        return
    way_out = f"mark one with {' or '.join(PLAIN.goal)}"
    if drawn.alphabet is not PLAIN:
        last_cell = np.zeros_like(reachable)
        last_cell.flat[np.flatnonzero(reachable)[-1]] = True
        way_out = f"give one, such as 'env.goal={spell(_rectangles(last_cell)[0])}'"
    raise UserError(f"{drawn.place(0, 0)}: the map that starts here has no goal; {way_out}")


def _check_is_only_a_maze(drawn: TextMap, foods: Array) -> None:
    """Refuse a Pacman layout with ghosts or capsules, and warn if it has several foods."""
    for row, column in np.argwhere(drawn.where(GHOSTS_AND_CAPSULES))[:1]:
        raise UserError(
            f"{drawn.place(row, column)}: {drawn.cells[row, column].item()!r} is a ghost or a "
            "capsule, and a maze has neither; delete it, or give env.goal to use only the walls "
            "and the start"
        )
    if foods.sum() > 1:
        warn_once(f"{drawn.path} has {foods.sum()} foods; an episode ends at the first")


def _rectangles(cells: Array) -> list[list[float]]:
    """A few rectangles that cover the cells: each is a run in a row and the equal runs below."""
    left, found = cells.copy(), []
    height, side = len(left), max(left.shape)
    for row, column in np.argwhere(left).tolist():
        if left[row, column]:
            end = column + _run(left[row, column:])
            bottom = row + _run(left[row:, column:end].all(axis=1))
            left[row:bottom, column:end] = False
            found.append([n / side for n in (column, height - bottom, end, height - row)])
    return found


def _run(flags: Any) -> int:
    """The number of true values at the start of `flags`."""
    return len([*itertools.takewhile(bool, flags)])
