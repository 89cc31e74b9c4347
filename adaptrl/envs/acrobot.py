"""The acrobot swing-up (Sutton 1996; Baumann, Klerx and Kleine Büning, section 5.1.2).

State: angles θ₁, θ₂ in [-π, π] and velocities in [-4π, 4π] and [-9π, 9π].
Actions: -torque, none, +torque at the second joint, held for 0.2 s.
Start: hanging at rest. Goal: the tip more than one link's length above the pivot.
Reward: -1 a step and 0 for the step into the goal.

Sources disagree on the dynamics, so there are three:

- `sutton`: the equations of Sutton and Barto's book, in four Euler substeps.
- `gymnasium`: the same equations in one Runge-Kutta step, as in Acrobot-v1.
- `rl_library`: our guess at the paper's own, RL-Library adjusted to Sutton 1996.
"""

import math
from typing import Annotated, ClassVar, Literal, NamedTuple

from adaptrl.core.arrays import State
from adaptrl.core.env import EnvSettings, Space
from adaptrl.core.jit import compiled, kernel
from adaptrl.core.rng import Rng
from adaptrl.core.scene import Scene, Shape
from adaptrl.core.schema import Range
from adaptrl.core.trigonometry import sine_and_cosine, wrap

REVISION = 1

SUTTON, GYMNASIUM, RL_LIBRARY = 0, 1, 2
GRAVITY = 9.8
MAX_SPEED_1, MAX_SPEED_2 = 4 * math.pi, 9 * math.pi
DURATION, SUBSTEPS = 0.2, 4


@compiled
class Acrobot(NamedTuple):
    """The acrobot's dynamics."""

    torque: float
    dynamics: int  # SUTTON, GYMNASIUM or RL_LIBRARY

    def reset(self, rng: Rng) -> State:
        return (0.0, 0.0, 0.0, 0.0)

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, bool]:
        torque = (action - 1) * self.torque
        if self.dynamics == GYMNASIUM:
            state = runge_kutta(state, torque)
        else:
            state = euler(state, torque, self.dynamics == RL_LIBRARY)
        arrived = is_goal(state)
        return state, 0.0 if arrived else -1.0, arrived


@kernel
def is_goal(state: State) -> bool:
    """Whether the tip is more than one link's length above the pivot."""
    # With the first link below the pivot the tip cannot be high enough: skip the sines.
    if abs(state[0]) < math.pi / 2:
        return False
    sin1, cos1 = sine_and_cosine(wrap(state[0]))
    sin2, cos2 = sine_and_cosine(wrap(state[1]))
    return -cos1 - (cos1 * cos2 - sin1 * sin2) > 1.0


@kernel
def accelerations(state: State, torque: float, rl_library: bool) -> tuple[float, float]:
    """The joints' accelerations, for links of length, mass and inertia 1, balanced midway."""
    angle1, angle2, speed1, speed2 = state
    sin1, cos1 = sine_and_cosine(wrap(angle1))
    sin2, cos2 = sine_and_cosine(wrap(angle2))
    coriolis = -speed1 * speed2 if rl_library else speed1 * speed2
    centrifugal = 0.0 if rl_library else 0.5 * speed1 * speed1
    d1, d2 = 3.5 + cos2, 1.25 + 0.5 * cos2
    phi2 = 0.5 * GRAVITY * (sin1 * cos2 + cos1 * sin2)
    phi1 = 1.5 * GRAVITY * sin1 - (0.5 * speed2 * speed2 + coriolis) * sin2 + phi2
    drive = torque - centrifugal * sin2 - phi2
    # Solved by Cramer's rule, the book's equations take one division instead of four.
    inverse = 1.0 / (1.25 * d1 - d2 * d2)
    return -(1.25 * phi1 + d2 * drive) * inverse, (d1 * drive + d2 * phi1) * inverse


@kernel
def clip(value: float, limit: float) -> float:
    """A value cut to ±limit."""
    return math.copysign(limit, value) if abs(value) > limit else value


@kernel
def euler(state: State, torque: float, rl_library: bool) -> State:
    """Take one step in Euler substeps, velocities before angles, and stop at the goal."""
    angle1, angle2, speed1, speed2 = state
    tick = DURATION / SUBSTEPS
    for _ in range(SUBSTEPS):
        push1, push2 = accelerations((angle1, angle2, speed1, speed2), torque, rl_library)
        speed1, speed2 = speed1 + tick * push1, speed2 + tick * push2
        if not rl_library:
            speed1, speed2 = clip(speed1, MAX_SPEED_1), clip(speed2, MAX_SPEED_2)
        angle1, angle2 = angle1 + tick * speed1, angle2 + tick * speed2
        if is_goal((angle1, angle2, speed1, speed2)):
            break
    if not rl_library:
        return wrap(angle1), wrap(angle2), speed1, speed2
    speed1 = 0.0 if abs(angle1) > math.pi else clip(speed1, MAX_SPEED_1)
    speed2 = 0.0 if abs(angle2) > math.pi else clip(speed2, MAX_SPEED_2)
    return clip(angle1, math.pi), clip(angle2, math.pi), speed1, speed2


@kernel
def moved(state: State, rate: State, time: float) -> State:
    """A state after changing at a constant `rate` for some time."""
    return (
        state[0] + time * rate[0],
        state[1] + time * rate[1],
        state[2] + time * rate[2],
        state[3] + time * rate[3],
    )


@kernel
def runge_kutta(start: State, torque: float) -> State:
    """Take one step by the classic fourth-order Runge-Kutta method."""
    probe = end = start
    # Each slope has a weight in the result, and says how far ahead the next one is probed.
    for weight, reach in (1 / 6, 0.5), (1 / 3, 0.5), (1 / 3, 1.0), (1 / 6, 0.0):
        push1, push2 = accelerations(probe, torque, False)
        rate = probe[2], probe[3], push1, push2
        end = moved(end, rate, weight * DURATION)
        probe = moved(start, rate, reach * DURATION)
    return wrap(end[0]), wrap(end[1]), clip(end[2], MAX_SPEED_1), clip(end[3], MAX_SPEED_2)


class Settings(EnvSettings):
    """The settings of `env=acrobot`."""

    torque: Annotated[float, Range(0, 100, above=True)]
    dynamics: Literal["sutton", "gymnasium", "rl_library"]

    metric: ClassVar[str] = "steps"
    deterministic: ClassVar[bool] = True

    def fixed_start(self) -> bool:
        return True

    def space(self) -> Space:
        high = (math.pi, math.pi, MAX_SPEED_1, MAX_SPEED_2)
        return Space(tuple(-limit for limit in high), high, actions=3)

    def build(self) -> Acrobot:
        numbers = {"sutton": SUTTON, "gymnasium": GYMNASIUM, "rl_library": RL_LIBRARY}
        return Acrobot(self.torque, numbers[self.dynamics])

    def scenery(self) -> Scene:
        axes = "angle θ₁", "angle θ₂", "velocity of θ₁", "velocity of θ₂"
        return Scene(axes, ("−torque", "none", "+torque"))

    def side_view(self, state: State) -> list[Shape]:
        link = 0.22
        joints = [(0.5, 0.5)]
        for angle in state[0], state[0] + state[1]:
            x, y = joints[-1]
            joints.append((x + link * math.sin(angle), y - link * math.cos(angle)))
        return [Shape("target", [(0, 0.5 + link), (1, 0.5 + link)]), Shape("limb", joints)]
