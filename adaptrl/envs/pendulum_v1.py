"""A twin of Gymnasium's Pendulum-v1: swing a rod of length and mass 1 up, and keep it there.

State: the cosine and the sine of the angle θ from upright, and its velocity in [-8, 8].
Actions: `actions` evenly spaced torques from -2 to 2, held for 0.05 s. Gravity is 10.
Start: any angle, and a velocity within ±1. Only the time limit ends an episode.
Reward: -(θ² + 0.1·velocity² + 0.001·torque²), before the step.
"""

import math
from typing import Annotated, ClassVar, NamedTuple

import numpy as np

from adaptrl.core.arrays import Array, State
from adaptrl.core.encoding import Encoding, evenly
from adaptrl.core.env import MAX_ACTIONS, Space
from adaptrl.core.jit import compiled, kernel
from adaptrl.core.rng import Rng
from adaptrl.core.scene import Scene, Shape
from adaptrl.core.schema import Range
from adaptrl.core.trigonometry import sine_and_cosine, wrap
from adaptrl.envs._twin import Twin

REVISION = 1

GRAVITY, TICK = 10.0, 0.05
MAX_TORQUE, MAX_SPEED = 2.0, 8.0


@kernel
def observed(angle: float, velocity: float) -> State:
    """An angle and its velocity as Gymnasium's observation."""
    sine, cosine = sine_and_cosine(wrap(angle))
    return cosine, sine, velocity


@compiled
class Pendulum(NamedTuple):
    """The pendulum's dynamics."""

    torques: Array

    def reset(self, rng: Rng) -> State:
        return observed(rng.uniform(-math.pi, math.pi), rng.uniform(-1.0, 1.0))

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, bool]:
        cosine, sine, velocity = state
        angle = math.atan2(sine, cosine)
        torque = self.torques[action]
        cost = angle * angle + 0.1 * velocity * velocity + 0.001 * torque * torque
        velocity += TICK * (1.5 * GRAVITY * sine + 3 * torque)
        velocity = min(max(velocity, -MAX_SPEED), MAX_SPEED)
        return observed(angle + TICK * velocity, velocity), -cost, False


class Settings(Twin):
    """The settings of `env=pendulum_v1`."""

    actions: Annotated[int, Range(2, MAX_ACTIONS)]

    original: ClassVar[str] = "Pendulum-v1"
    time_limit: ClassVar[int] = 200

    @property
    def torques(self) -> list[float]:
        """The torque of each action."""
        return evenly(-MAX_TORQUE, MAX_TORQUE, self.actions)

    def space(self) -> Space:
        encoding = Encoding(choices=[self.torques], shape=[1], dtype="float32")
        low, high = (-1.0, -1.0, -MAX_SPEED), (1.0, 1.0, MAX_SPEED)
        return Space(low, high, self.actions, encoding=encoding)

    def build(self) -> Pendulum:
        return Pendulum(np.array(self.torques))

    def scenery(self) -> Scene:
        torques = [f"torque {torque:.3g}" for torque in self.torques]
        return Scene(("cos θ", "sin θ", "velocity"), torques)

    def side_view(self, state: State) -> list[Shape]:
        return [Shape("limb", [(0.5, 0.5), (0.5 - 0.4 * state[1], 0.5 + 0.4 * state[0])])]
