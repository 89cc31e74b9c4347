"""A twin of Gymnasium's CartPole-v1: the pole balancer of Barto, Sutton and Anderson (1983).

State: the cart's position and velocity, and the pole's angle and angular velocity.
Actions: push left, push right, with 10 N for one Euler step of 0.02 s. There is no friction.
Start: all four within ±0.05. End: the cart beyond ±2.4, or the pole beyond ±12°.
Reward: 1 every step, the last included.
"""

import math
from typing import ClassVar, NamedTuple

from adaptrl.core.arrays import State
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled
from adaptrl.core.rng import Rng
from adaptrl.core.scene import Scene, Shape
from adaptrl.core.trigonometry import sine_and_cosine, wrap
from adaptrl.envs._twin import Twin

REVISION = 1

GRAVITY, FORCE, TICK = 9.8, 10.0, 0.02
POLE_MASS, TOTAL_MASS, HALF_LENGTH = 0.1, 1.1, 0.5
MAX_POSITION, MAX_ANGLE, START = 2.4, math.radians(12), 0.05
# The speeds have no limit, but are seldom higher. Position and angle are where an episode ends.
HIGH = (2.4, 3.0, 0.21, 3.5)
LOW = tuple(-limit for limit in HIGH)


@compiled
class CartPole(NamedTuple):
    """The dynamics of the cart and its pole."""

    force: float

    def reset(self, rng: Rng) -> State:
        position, velocity = rng.uniform(-START, START), rng.uniform(-START, START)
        return position, velocity, rng.uniform(-START, START), rng.uniform(-START, START)

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, bool]:
        position, velocity, angle, spin = state
        sine, cosine = sine_and_cosine(wrap(angle))
        force = self.force if action else -self.force
        push = (force + POLE_MASS * HALF_LENGTH * spin * spin * sine) / TOTAL_MASS
        inertia = HALF_LENGTH * (4 / 3 - POLE_MASS * cosine * cosine / TOTAL_MASS)
        angular_acceleration = (GRAVITY * sine - cosine * push) / inertia
        acceleration = push - POLE_MASS * HALF_LENGTH * angular_acceleration * cosine / TOTAL_MASS
        position += TICK * velocity
        velocity += TICK * acceleration
        angle += TICK * spin
        spin += TICK * angular_acceleration
        has_failed = abs(position) > MAX_POSITION or abs(angle) > MAX_ANGLE
        return (position, velocity, angle, spin), 1.0, has_failed


class Settings(Twin):
    """The settings of `env=cart_pole_v1`."""

    original: ClassVar[str] = "CartPole-v1"
    time_limit: ClassVar[int] = 500

    def space(self) -> Space:
        return Space(LOW, HIGH, actions=2)

    def build(self) -> CartPole:
        return CartPole(FORCE)

    def scenery(self) -> Scene:
        axes = "position", "velocity", "angle", "angular velocity"
        return Scene(axes, ("push left", "push right"))

    def side_view(self, state: State) -> list[Shape]:
        x, y = 0.5 + 0.45 * state[0] / MAX_POSITION, 0.3
        pole = 0.4
        tip = x + pole * math.sin(state[2]), y + pole * math.cos(state[2])
        track = Shape("ground", [(0, y), (1, y)])
        return [track, Shape("limb", [(x, y), tip]), Shape("agent", [(x, y)])]
