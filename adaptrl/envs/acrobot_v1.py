"""A twin of Gymnasium's Acrobot-v1: our `acrobot` with `dynamics=gymnasium`, and other states.

State: the cosine and the sine of θ₁, those of θ₂, and the two velocities.
Start: angles and velocities within ±0.1.
"""

import math
from dataclasses import replace
from typing import ClassVar, NamedTuple

from adaptrl.core.arrays import State
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled, kernel
from adaptrl.core.rng import Rng
from adaptrl.core.scene import Scene, Shape
from adaptrl.core.trigonometry import sine_and_cosine
from adaptrl.envs import acrobot
from adaptrl.envs._twin import Twin

REVISION = 1

ACROBOT = acrobot.Settings(torque=1.0, dynamics="gymnasium")
START = 0.1
HIGH = (1.0, 1.0, 1.0, 1.0, 12.566371, 28.274334)  # 4π and 9π, as float32 has them


@kernel
def observed(joints: State) -> State:
    """The two angles and their velocities as Gymnasium's observation."""
    sin1, cos1 = sine_and_cosine(joints[0])
    sin2, cos2 = sine_and_cosine(joints[1])
    return cos1, sin1, cos2, sin2, joints[2], joints[3]


@kernel
def joints_of(state: State) -> State:
    """The inverse of `observed`."""
    return math.atan2(state[1], state[0]), math.atan2(state[3], state[2]), state[4], state[5]


@compiled
class ObservedAcrobot(NamedTuple):
    """The acrobot with Gymnasium's observations and starts."""

    acrobot: acrobot.Acrobot

    def reset(self, rng: Rng) -> State:
        angle1, angle2 = rng.uniform(-START, START), rng.uniform(-START, START)
        return observed((angle1, angle2, rng.uniform(-START, START), rng.uniform(-START, START)))

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, bool]:
        joints, reward, arrived = self.acrobot.step(joints_of(state), action, rng)
        return observed(joints), reward, arrived


class Settings(Twin):
    """The settings of `env=acrobot_v1`."""

    original: ClassVar[str] = "Acrobot-v1"
    time_limit: ClassVar[int] = 500

    def space(self) -> Space:
        return Space(tuple(-limit for limit in HIGH), HIGH, actions=3)

    def build(self) -> ObservedAcrobot:
        return ObservedAcrobot(ACROBOT.build())

    def scenery(self) -> Scene:
        scene = ACROBOT.scenery()
        axes = "cos θ₁", "sin θ₁", "cos θ₂", "sin θ₂", *scene.axis_names[2:]
        return replace(scene, axis_names=axes, home=observed((0.0,) * 4))

    def side_view(self, state: State) -> list[Shape]:
        return ACROBOT.side_view(joints_of(state))
