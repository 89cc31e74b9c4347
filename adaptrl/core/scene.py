"""What an env looks like, as plain data. `present.pictures.scenery` draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from adaptrl.core.arrays import State

Role = Literal["wall", "goal", "start", "hazard", "ground", "target", "limb", "agent"]


class Box(NamedTuple):
    """A wall, a goal, a start or a hazard, with bounds in every dimension."""

    role: Role
    low: Sequence[float]
    high: Sequence[float]


class Shape(NamedTuple):
    """Points in a plane: a polygon if it has a box's role, a dot for the agent, or else a line."""

    role: Role
    points: Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Scene:
    """The names of an env's axes and actions, and its walls and goals in its own units."""

    axis_names: Sequence[str]
    action_names: Sequence[str]
    boxes: Sequence[Box] = ()
    shapes: Sequence[Shape] = ()  # in the plane of the first two dimensions
    home: State | None = None  # where a slice lies by default; None: the middle of the space
    corner: tuple[float, float] | None = None  # where a 2-D picture ends, if short of the bounds
    moves: bool = False  # action 2i lowers coordinate i, and action 2i + 1 raises it


PLANE = Scene(("x", "y"), ("left", "right", "down", "up"), moves=True)
