"""The mountain car (Sutton 1996), step for step like Gymnasium's MountainCar-v0.

State: position in [-1.2, 0.6] and velocity in [-0.07, 0.07].
Actions: push left, coast, push right. Goal: position 0.5, moving right. Reward: -1 every step.
Start: at rest between -0.6 and -0.4 (`gymnasium`), or anywhere short of the goal (`uniform`).
"""

import math
from typing import ClassVar, Literal, NamedTuple

from adaptrl.core.arrays import State
from adaptrl.core.env import EnvSettings, Space
from adaptrl.core.jit import compiled
from adaptrl.core.rng import Rng
from adaptrl.core.scene import Box, Scene, Shape

REVISION = 1

LEFT, GOAL, RIGHT = -1.2, 0.5, 0.6
MAX_SPEED = 0.07
FORCE, GRAVITY = 0.001, 0.0025


@compiled
class MountainCar(NamedTuple):
    """The car's dynamics."""

    uniform_starts: bool

    def reset(self, rng: Rng) -> State:
        if self.uniform_starts:
            return rng.uniform(LEFT, GOAL), rng.uniform(-MAX_SPEED, MAX_SPEED)
        return rng.uniform(-0.6, -0.4), 0.0

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, bool]:
        position, velocity = state
        velocity += (action - 1) * FORCE - GRAVITY * math.cos(3 * position)
        velocity = min(max(velocity, -MAX_SPEED), MAX_SPEED)
        position = min(max(position + velocity, LEFT), RIGHT)
        if position == LEFT:
            velocity = max(velocity, 0.0)
        return (position, velocity), -1.0, position >= GOAL and velocity >= 0.0


class Settings(EnvSettings):
    """The settings of `env=mountain_car`."""

    starts: Literal["gymnasium", "uniform"]

    metric: ClassVar[str] = "steps"
    deterministic: ClassVar[bool] = True

    def space(self) -> Space:
        return Space((LEFT, -MAX_SPEED), (RIGHT, MAX_SPEED), actions=3)

    def build(self) -> MountainCar:
        return MountainCar(self.starts == "uniform")

    def scenery(self) -> Scene:
        goal = Box("goal", (GOAL, 0.0), (RIGHT, MAX_SPEED))
        return Scene(("position", "velocity"), ("push left", "coast", "push right"), [goal])

    def side_view(self, state: State) -> list[Shape]:
        def place(position: float, above: float = 0.0) -> tuple[float, float]:
            return (position - LEFT) / (RIGHT - LEFT), 0.45 + 0.3 * math.sin(3 * position) + above

        return [
            Shape("ground", [place(LEFT + (RIGHT - LEFT) * n / 60) for n in range(61)]),
            Shape("target", [place(GOAL), place(GOAL, above=0.1)]),
            Shape("agent", [place(state[0])]),
        ]
