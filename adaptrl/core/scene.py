"""What an env looks like, as plain data. `present.pictures.scenery` draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from adaptrl.core.arrays import State

Role = Literal["wall", "goal", "start", "hazard", "ground", "target", "limb", "agent"]


class Box(NamedTuple):
    """An axis-aligned region of an env's state space, which pictures draw.

    - `role`: "wall", "goal", "start" or "hazard".
    - `low`, `high`: its two corners in the env's units, each with a number for every dimension.

    ```python
    Box("goal", low=(9.7, 5.0), high=(10.0, 10.0))
    ```
    """

    role: Role
    low: Sequence[float]
    high: Sequence[float]


class Shape(NamedTuple):
    """A polygon, line or dot in a plane, for a `Scene` or for `EnvSettings.side_view`.

    - `role`: "wall", "goal", "start" or "hazard" for a polygon; "ground", "target" or "limb" for a
      line; or "agent" for a dot.
    - `points`: its corners, as pairs (x, y).

    ```python
    Shape("hazard", [(0.2, 0.2), (0.4, 0.2), (0.3, 0.5)])
    ```
    """

    role: Role
    points: Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Scene:
    """What pictures show of an env, in its own units. `EnvSettings.scenery` returns one.

    - `axis_names`: a name for each dimension.
    - `action_names`: a name for each action.
    - `boxes`: its walls, goals, starts and hazards, each as a `Box`.
    - `shapes`: further `Shape`s, in the plane of the first two dimensions.
    - `home`: the state through which a 2-D slice of more dimensions passes by default. None means
      the middle of the space.
    - `corner`: the point at which to crop a 2-D picture at its top and right, if any.
    - `moves`: true if action 2i lowers coordinate i and action 2i + 1 raises it, so that a policy
      can be drawn as arrows.

    ```python
    Scene(["across", "along"], ["row", "upstream", "downstream"], [landing])
    ```
    """

    axis_names: Sequence[str]
    action_names: Sequence[str]
    boxes: Sequence[Box] = ()
    shapes: Sequence[Shape] = ()
    home: State | None = None
    corner: tuple[float, float] | None = None
    moves: bool = False


PLANE = Scene(("x", "y"), ("left", "right", "down", "up"), moves=True)
