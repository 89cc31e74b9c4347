"""What an env looks like, as plain data. `present.pictures.scenery` draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from adaptrl.core.arrays import State

Role = Literal["wall", "goal", "hazard", "ground", "target", "limb", "agent"]


class Box(NamedTuple):
    """A wall or a goal, with bounds in every dimension."""

    role: Role
    low: Sequence[float]
    high: Sequence[float]


class Shape(NamedTuple):
    """In a plane. Walls, goals and hazards are polygons, the agent a dot, and the rest lines."""

    role: Role
    points: Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Scene:
    """All in the env's own units."""

    axis_names: Sequence[str]
    action_names: Sequence[str]
    boxes: Sequence[Box] = ()
    shapes: Sequence[Shape] = ()  # in the plane of the first two dimensions
    home: State | None = None  # where a slice lies by default; None: the middle of the space
    moves: bool = False  # action 2i lowers coordinate i, and action 2i + 1 raises it


PLANE = Scene(("x", "y"), ("left", "right", "down", "up"), moves=True)
