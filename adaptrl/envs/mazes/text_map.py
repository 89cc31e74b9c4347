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
    """A map as the settings of a maze: its obstacles, and its goal and start where it marks them.

    `needs_goal` is false if the user gives `env.goal`, so that the map need not mark one.
    """
    text_map = read_map(path)
    alphabet = text_map.alphabet
    free = ~text_map.where(alphabet.wall)
    goals, starts = text_map.where(alphabet.goal), text_map.where(alphabet.start)
    rooms, count = ndimage.label(free)
    if alphabet is MOVING_AI and count > 1:  # these maps have sealed pockets
        starts = rooms == np.bincount(rooms[free]).argmax()
    if not free.any():
        raise UserError(f"{text_map.place(0, 0)}: the map that starts here has only walls")
    possible_starts = starts if starts.any() else free
    if needs_goal:
        _check_has_goal(text_map, goals, possible_starts)
    if needs_goal and alphabet is PACMAN:
        _check_is_only_a_maze(text_map, goals)
    if goals.any() and (needs_goal or alphabet is PLAIN):
        # Some Pacman layouts have sealed rooms for decoration.
        must_reach_goal = possible_starts if alphabet is PACMAN else free
        sealed_off = must_reach_goal & ~np.isin(rooms, rooms[goals])
        if sealed_off.any():
            row, column = np.argwhere(sealed_off)[0]
            raise UserError(
                f"{text_map.place(row, column)}: this cell is sealed off from the goal, as moves "
                "are not diagonal; open a door, or make it a wall"
            )
    walls = _rectangles(~free)
    height, width = text_map.cells.shape
    if height < width:
        walls.append([0, height / width, 1, 1])
    elif width < height:
        walls.append([width / height, 0, 1, 1])
    settings: dict[str, Any] = {"obstacles": walls}
    for key, cells in ("goal", goals), ("start", starts):
        if boxes := _rectangles(cells):
            settings[key] = boxes[0] if len(boxes) == 1 else boxes
    return settings


def _check_has_goal(text_map: TextMap, goals: Array, reachable: Array) -> None:
    if goals.any():
        return
    way_out = f"mark one with {' or '.join(PLAIN.goal)}"
    if text_map.alphabet is not PLAIN:
        last_cell = np.zeros_like(reachable)
        last_cell.flat[np.flatnonzero(reachable)[-1]] = True
        way_out = f"give one, such as 'env.goal={spell(_rectangles(last_cell)[0])}'"
    raise UserError(f"{text_map.place(0, 0)}: the map that starts here has no goal; {way_out}")


def _check_is_only_a_maze(text_map: TextMap, foods: Array) -> None:
    """Refuse a Pacman layout with ghosts or capsules, and warn if it has several foods."""
    unsupported = text_map.where(GHOSTS_AND_CAPSULES)
    if unsupported.any():
        row, column = np.argwhere(unsupported)[0]
        raise UserError(
            f"{text_map.place(row, column)}: {text_map.cells[row, column].item()!r} is a ghost "
            "or a capsule, and a maze has neither; delete it, or give env.goal to use only the "
            "walls and the start"
        )
    if foods.sum() > 1:
        warn_once(f"{text_map.path} has {foods.sum()} foods; an episode ends at the first")


def _rectangles(cells: Array) -> list[list[float]]:
    """A few rectangles that cover the cells: each is a run in a row and the equal runs below."""
    uncovered = cells.copy()
    rectangles = []
    height, side = len(uncovered), max(uncovered.shape)
    for row, column in np.argwhere(uncovered).tolist():
        if uncovered[row, column]:
            end = column + _run_length(uncovered[row, column:])
            bottom = row + _run_length(uncovered[row:, column:end].all(axis=1))
            uncovered[row:bottom, column:end] = False
            rectangles.append([n / side for n in (column, height - bottom, end, height - row)])
    return rectangles


def _run_length(flags: Any) -> int:
    """The number of true values at the start of `flags`."""
    return len(list(itertools.takewhile(bool, flags)))
