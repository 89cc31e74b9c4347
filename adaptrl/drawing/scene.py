"""What an env looks like: the names of its axes and actions, its walls, puddles and goal."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.patches import Patch, Polygon, Rectangle

from adaptrl.envs import acrobot, continuous_world, maze, mountain_car, puddle_world
from adaptrl.envs.base import EnvSettings, Space

WALL: dict[str, Any] = {"facecolor": "black", "edgecolor": "white", "linewidth": 0.4}
GOAL: dict[str, Any] = {"facecolor": "#E8112D", "edgecolor": "white", "linewidth": 0.6}


@dataclass(frozen=True)
class Scene:
    space: Space
    axis_names: tuple[str, ...]
    action_names: tuple[str, ...]
    home: tuple[float, ...]  # the state that a slice goes through by default
    moves: bool = False  # action 2i lowers coordinate i, and action 2i + 1 raises it
    env: EnvSettings | None = None  # None where its code may not be run

    def patches(self, axes: tuple[int, ...], point: tuple[float, ...]) -> list[Patch]:
        """The scenery in the plane of `axes` through `point`."""
        env = self.env
        if isinstance(env, mountain_car.Settings) and axes[0] == 0:
            width = mountain_car.RIGHT - mountain_car.GOAL
            return [Rectangle((mountain_car.GOAL, 0), width, 1, **GOAL)]
        if isinstance(env, puddle_world.Settings) and len(axes) == 2:
            near = puddle_world.GOAL - 1
            goal = Polygon([(near, 1), (1, near), (1, 1)], **GOAL)
            return [*map(_puddle, puddle_world.PUDDLES), goal]
        if not isinstance(env, maze.Settings | continuous_world.Settings):
            return []
        edge = 1 - env.step_size
        boxes = []
        if all(x > edge for i, x in enumerate(point) if i not in axes):
            boxes.append(((edge, edge if len(axes) == 2 else 0.0, 1.0, 1.0), GOAL))
        if isinstance(env, maze.Settings) and len(axes) == 2:
            boxes += [((x0, y0, x1, y1), WALL) for x0, y0, x1, y1 in env.obstacles]
        return [Rectangle((x0, y0), x1 - x0, y1 - y0, **look) for (x0, y0, x1, y1), look in boxes]


def scene_of(space: Space, env: EnvSettings | None) -> Scene:
    scene = Scene(
        space,
        tuple(f"dimension {i}" for i in range(space.dims)),
        tuple(f"action {space.first_action + i}" for i in range(space.actions)),
        tuple((low + high) / 2 for low, high in zip(space.low, space.high, strict=True)),
        env=env,
    )
    if isinstance(env, mountain_car.Settings):
        actions = "push left", "coast", "push right"
        return replace(scene, axis_names=("position", "velocity"), action_names=actions)
    if isinstance(env, acrobot.Settings):
        names = "angle θ₁", "angle θ₂", "velocity of θ₁", "velocity of θ₂"
        return replace(scene, axis_names=names, action_names=("−torque", "none", "+torque"))
    if not isinstance(env, maze.Settings | puddle_world.Settings | continuous_world.Settings):
        return scene
    if space.dims == 2:
        directions = "left", "right", "down", "up"
        return replace(scene, axis_names=("x", "y"), action_names=directions, moves=True)
    axes = tuple(f"x{i}" for i in range(space.dims))
    moves = tuple(f"{axis} {way}" for axis in axes for way in ("down", "up"))
    in_goal = (1 - getattr(env, "step_size", 0) / 2,) * space.dims
    return replace(scene, axis_names=axes, action_names=moves, moves=True, home=in_goal)


def _puddle(line: tuple[float, ...]) -> Patch:
    """The outline at a fixed distance around a level or upright line."""
    x0, y0, x1, y1 = line
    angles = np.linspace(0, 2 * np.pi, 120)
    dx, dy = puddle_world.RADIUS * np.cos(angles), puddle_world.RADIUS * np.sin(angles)
    outline = np.column_stack([np.where(dx > 0, x1, x0) + dx, np.where(dy > 0, y1, y0) + dy])
    return Polygon(outline, fill=False, edgecolor="black", linestyle="--", linewidth=0.9)
