"""A picture of one state of a built-in env, for Gymnasium's `render`."""

import functools
import math
from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

from adaptrl.envs import acrobot, continuous_world, maze, mountain_car, puddle_world
from adaptrl.envs.base import EnvSettings
from adaptrl.jit import Array, State

SIZE = 400
INK, GOAL, AGENT, WATER = "#222222", "#d55e00", "#0072b2", "#a8d8f0"


class Canvas:
    """Draws on the unit square, with y upwards."""

    def __init__(self) -> None:
        self.image = Image.new("RGB", (SIZE, SIZE), "white")
        self.pen = ImageDraw.Draw(self.image)

    def pixels(self, points: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
        return [(x * SIZE, (1 - y) * SIZE) for x, y in points]

    def box(self, x0: float, y0: float, x1: float, y1: float, colour: str) -> None:
        self.pen.rectangle(self.pixels([(x0, y1), (x1, y0)]), colour)

    def line(self, points: Iterable[tuple[float, float]], width: float, colour: str) -> None:
        self.pen.line(self.pixels(points), colour, round(width * SIZE), joint="curve")

    def disc(self, x: float, y: float, radius: float = 0.018, colour: str = AGENT) -> None:
        self.pen.ellipse(self.pixels([(x - radius, y + radius), (x + radius, y - radius)]), colour)


def render(env: EnvSettings, state: State) -> Array:
    canvas = Canvas()
    _draw(env, state, canvas)
    return np.array(canvas.image)


@functools.singledispatch
def _draw(env: EnvSettings, state: State, canvas: Canvas) -> None:
    raise NotImplementedError(f"{type(env).__module__} cannot be rendered")


@_draw.register
def _maze(env: maze.Settings, state: State, canvas: Canvas) -> None:
    canvas.box(1 - env.step_size, 1 - env.step_size, 1, 1, GOAL)
    for x0, y0, x1, y1 in env.obstacles:
        canvas.box(x0, y0, x1, y1, INK)
    canvas.disc(state[0], state[1])


@_draw.register
def _world(env: continuous_world.Settings, state: State, canvas: Canvas) -> None:
    """A track for each coordinate."""
    for i, x in enumerate(state):
        y = 1 - (i + 0.5) / len(state)
        canvas.line([(0, y), (1, y)], 0.005, INK)
        canvas.line([(1 - env.step_size, y), (1, y)], 0.03, GOAL)
        canvas.disc(x, y)


@_draw.register
def _puddles(env: puddle_world.Settings, state: State, canvas: Canvas) -> None:
    for x0, y0, x1, y1 in puddle_world.PUDDLES:
        canvas.line([(x0, y0), (x1, y1)], 2 * puddle_world.RADIUS, WATER)
        for x, y in (x0, y0), (x1, y1):
            canvas.disc(x, y, puddle_world.RADIUS, WATER)
    edge = puddle_world.GOAL - 1
    canvas.pen.polygon(canvas.pixels([(edge, 1), (1, 1), (1, edge)]), GOAL)
    canvas.disc(state[0], state[1])


@_draw.register
def _hill(env: mountain_car.Settings, state: State, canvas: Canvas) -> None:
    def place(position: float) -> tuple[float, float]:
        across = (position - mountain_car.LEFT) / (mountain_car.RIGHT - mountain_car.LEFT)
        return across, 0.45 + 0.3 * math.sin(3 * position)

    canvas.line(map(place, np.linspace(mountain_car.LEFT, mountain_car.RIGHT, 60)), 0.005, INK)
    x, y = place(mountain_car.GOAL)
    canvas.line([(x, y), (x, y + 0.1)], 0.01, GOAL)
    canvas.disc(*place(state[0]), 0.03)


@_draw.register
def _links(env: acrobot.Settings, state: State, canvas: Canvas) -> None:
    length, joints = 0.22, [(0.5, 0.5)]
    for angle in state[0], state[0] + state[1]:
        x, y = joints[-1]
        joints.append((x + length * math.sin(angle), y - length * math.cos(angle)))
    canvas.line([(0, 0.5 + length), (1, 0.5 + length)], 0.005, GOAL)
    canvas.line(joints, 0.025, AGENT)
    for x, y in joints[:2]:
        canvas.disc(x, y, colour=INK)
