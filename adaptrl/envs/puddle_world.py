"""The puddle world (Sutton 1996).

State: (x, y) in [0, 1]². Actions: left, right, down, up, by 0.05, with Gaussian noise on both axes.
Start: uniform outside the goal. Goal: the corner x + y ≥ 1.9 (our reading of Sutton's figure).
Reward: -1 every step, and -400 times the distance into each of two puddles of radius 0.1.
"""

import math
from dataclasses import replace
from typing import Annotated, NamedTuple

from adaptrl.core.arrays import State
from adaptrl.core.env import EnvSettings, Space
from adaptrl.core.jit import compiled, kernel, put
from adaptrl.core.rng import Rng
from adaptrl.core.scene import PLANE, Scene, Shape
from adaptrl.core.schema import Range

REVISION = 1

STEP_SIZE = 0.05
GOAL = 1.9
PUDDLES = ((0.1, 0.75, 0.45, 0.75), (0.45, 0.4, 0.45, 0.8))  # centre lines: x0, y0, x1, y1
RADIUS, PENALTY = 0.1, 400.0


@kernel
def reward_at(x: float, y: float) -> float:
    """The reward for a step that ends at a point."""
    reward = -1.0
    for x0, y0, x1, y1 in PUDDLES:
        dx, dy = x - min(max(x, x0), x1), y - min(max(y, y0), y1)
        reward -= PENALTY * max(RADIUS - math.sqrt(dx * dx + dy * dy), 0.0)
    return reward


@compiled
class PuddleWorld(NamedTuple):
    """The moves and rewards in the puddle world."""

    noise: float

    def reset(self, rng: Rng) -> State:
        while True:
            x, y = rng.random(), rng.random()
            if x + y < GOAL:
                return x, y

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, bool]:
        axis = action // 2
        move = STEP_SIZE if action % 2 else -STEP_SIZE
        x, y = put(state, axis, state[axis] + move)
        x = min(max(x + self.noise * rng.normal(), 0.0), 1.0)
        y = min(max(y + self.noise * rng.normal(), 0.0), 1.0)
        return (x, y), reward_at(x, y), x + y >= GOAL


class Settings(EnvSettings):
    """The settings of `env=puddle_world`."""

    noise: Annotated[float, Range(0, 1)]

    def space(self) -> Space:
        return Space((0.0, 0.0), (1.0, 1.0), actions=4)

    def build(self) -> PuddleWorld:
        return PuddleWorld(self.noise)

    def scenery(self) -> Scene:
        puddles = [Shape("hazard", _rim(*centre_line)) for centre_line in PUDDLES]
        goal = Shape("goal", [(GOAL - 1, 1), (1, GOAL - 1), (1, 1)])
        return replace(PLANE, shapes=[*puddles, goal])


def _rim(x0: float, y0: float, x1: float, y1: float) -> list[tuple[float, float]]:
    """A puddle's outline: a circle whose halves are pulled apart to the ends of its centre line."""
    points = []
    for n in range(120):
        angle = n * math.tau / 120
        dx, dy = RADIUS * math.cos(angle), RADIUS * math.sin(angle)
        x = x1 if dx > 0 else x0
        y = y1 if dy > 0 else y0
        points.append((x + dx, y + dy))
    return points
