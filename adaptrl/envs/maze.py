"""MazeWorld (Lanzi and Loiacono): the unit square with impenetrable obstacles.

State: (x, y) in [0, 1]². Actions: left, right, down, up, by `step_size`.
Start: uniform over the free space outside the goal, or over that part of it within `start`.
Goal: a move that ends with both coordinates above 1 - step_size, or else within `goal`.
Reward: -0.5 a step and 0 for the step into the goal, as in the authors' xcslib; the paper gives
none. Obstacles are closed rectangles, and a move ends just short of the first one in its path.
Noise, which the paper does not have, is Gaussian: first along the move, then across it.
"""

import functools
from dataclasses import replace
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np

from adaptrl.core.arrays import Array, State
from adaptrl.core.env import EnvSettings, Space
from adaptrl.core.errors import UserError
from adaptrl.core.jit import compiled, put
from adaptrl.core.metric import Optimum
from adaptrl.core.rng import Rng
from adaptrl.core.scene import PLANE, Box, Scene
from adaptrl.core.schema import Range, spell
from adaptrl.envs.mazes.solver import Layout, Rectangles, Solution, solve, solve_with_noise

REVISION = 1

MAX_OBSTACLES = 1000
MIN_THICKNESS, MIN_STEP = 1e-6, 0.005
MIN_START_SHARE = 1e-4  # starts are drawn until one is free
# Stopping short keeps the agent off tile edges, where rounding would pick the tile.
GAP = 1e-9
OUTSIDE = "lies outside the square; keep its numbers within 0 to 1"


@compiled
class Maze(NamedTuple):
    """The moves in a maze."""

    obstacles: Array  # (n, 4): x0, y0, x1, y1, as are the next two
    goals: Array
    starts: Array
    start_shares: Array  # cumulative, by area
    step_size: float
    noise: float

    def reset(self, rng: Rng) -> State:
        while True:
            draw = rng.random() if len(self.starts) > 1 else 0.0
            n = 0
            while n < len(self.starts) - 1 and draw >= self.start_shares[n]:
                n += 1
            box = self.starts[n]
            state = (rng.uniform(box[0], box[2]), rng.uniform(box[1], box[3]))
            if self.is_free(state) and not self.is_goal(state):
                return state

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, bool]:
        axis = action // 2
        move = self.step_size if action % 2 else -self.step_size
        if self.noise > 0:
            move += self.noise * rng.normal()
        moved = self.slide(state, state, axis, move)
        if self.noise > 0:
            moved = self.slide(state, moved, 1 - axis, self.noise * rng.normal())
        arrived = self.is_goal(moved)
        return moved, 0.0 if arrived else -0.5, arrived

    def slide(self, before: State, state: State, axis: int, move: float) -> State:
        """Move along an axis, and stop short of the first obstacle in the path.

        Any obstacle beside the way from `before` is in the path too, so that no step cuts a corner.
        """
        here = state[axis]
        across = 1 - axis
        near, far = min(before[across], state[across]), max(before[across], state[across])
        lowest, highest = GAP, 1.0 - GAP
        for n in range(len(self.obstacles)):
            box = self.obstacles[n]
            if box[across] <= far and near <= box[2 + across]:
                if box[axis] > here:
                    highest = min(highest, box[axis] - GAP)
                else:
                    lowest = max(lowest, box[2 + axis] + GAP)
        if move > 0:
            return put(state, axis, max(here, min(here + move, highest)))
        return put(state, axis, min(here, max(here + move, lowest)))

    def is_goal(self, state: State) -> bool:
        for n in range(len(self.goals)):
            box = self.goals[n]
            if box[0] < state[0] <= box[2] and box[1] < state[1] <= box[3]:
                return True
        return False

    def is_free(self, state: State) -> bool:
        """Whether a state lies in no obstacle."""
        for n in range(len(self.obstacles)):
            box = self.obstacles[n]
            if box[0] <= state[0] <= box[2] and box[1] <= state[1] <= box[3]:
                return False
        return True


class MazeSettings(EnvSettings):
    """The settings that all mazes share. A subclass supplies the obstacles."""

    step_size: Annotated[float, Range(MIN_STEP, 0.5)]
    goal: tuple[float, ...] | Rectangles | None = None
    start: tuple[float, ...] | Rectangles | None = None
    noise: Annotated[float, Range(0, 1)] = 0.0

    metric: ClassVar[str] = "steps"

    def rectangles(self) -> Rectangles:
        """The obstacles."""
        raise NotImplementedError

    @property
    def deterministic(self) -> bool:
        return self.noise == 0

    def fixed_start(self) -> bool:
        """Whether `start` is a point: two numbers, and not four, nor two rectangles."""
        return self.start is not None and len(self.start) == 2 and np.ndim(self.start[0]) == 0

    @functools.cached_property
    def geometry(self) -> Layout:
        """The checked rectangles of this maze, with the default goal and start filled in."""
        goals: Rectangles = ((1 - self.step_size, 1 - self.step_size, 1.0, 1.0),)
        starts: Rectangles = ((0.0, 0.0, 1.0, 1.0),)
        if self.goal is not None:
            goals = _checked("goal", self.goal)
        if self.fixed_start():
            point = np.array(self.start).tolist()
            if not all(0 <= coordinate <= 1 for coordinate in point):
                raise UserError(f"env.start={spell(self.start)} {OUTSIDE}")
            # From a round number, rounding would decide on which side of an edge a move ends.
            x, y = (min(coordinate + GAP, 1 - GAP) for coordinate in point)
            starts = ((x, y, x, y),)
        elif self.start is not None:
            starts = _checked("start", self.start)
        return Layout(self.rectangles(), goals, starts, self.step_size)

    def resolved(self) -> Self:
        """Refuse a maze without room to start in, or with a start that cannot reach the goal."""
        solution = solve(self.geometry)
        maze = self.build()
        if self.start is None and solution.start_share < MIN_START_SHARE:
            culprit = "env.obstacles" if self.goal is None else "env.goal, with the obstacles,"
            raise UserError(f"{culprit} leaves no room to start in; remove or shrink one")
        point = tuple(maze.starts[0, :2])
        is_taken = self.fixed_start() and (maze.is_goal(point) or not maze.is_free(point))
        if is_taken or solution.start_share < MIN_START_SHARE:
            raise UserError(
                f"env.start={spell(self.start)} lies in an obstacle or the goal; move it"
            )
        if self.goal is not None and not (solution.steps == 0).any():
            raise UserError(f"env.goal={spell(self.goal)} lies in an obstacle; move it")
        if (trap := solution.trap()) is not None:
            raise UserError(self._why_trapped(*trap))
        return self

    def _why_trapped(self, x: float, y: float) -> str:
        """The error message for a start from which the goal cannot be reached."""
        if solve(self.geometry).connected(x, y, to_goal=True):
            edges = np.vstack([*self.geometry.obstacles, *self.geometry.goals, (0, 0, 1, 1)])
            finest = min(np.diff(np.unique(edges[:, axis::2])).min() for axis in (0, 1))
            advice = f"try env.step_size={finest:.13g}" if finest >= MIN_STEP else "widen that"
            return (
                f"from ({x:.3g}, {y:.3g}), moves of env.step_size={self.step_size:g} pass over the "
                f"goal or a gap on the way to it; {advice}"
            )
        return (
            f"env.obstacles cuts the goal off from ({x:.3g}, {y:.3g}); "
            "open a gap, or fill that area with an obstacle"
        )

    def solution(self) -> Solution | None:
        """The optimal steps from every state. None if, with noise, the search does not settle."""
        return solve_with_noise(self.geometry, self.noise) if self.noise else solve(self.geometry)

    def optimum(self) -> Optimum | None:
        solution = self.solution()
        return Optimum(solution.mean_steps(), solution.exact) if solution else None

    def optimal_steps(self, states: Array) -> Array | None:
        solution = self.solution()
        return solution.steps_from(states[..., 0], states[..., 1]) if solution else None

    def reachable(self, states: Array) -> Array:
        return solve(self.geometry).connected(states[..., 0], states[..., 1])

    def space(self) -> Space:
        return Space((0.0, 0.0), (1.0, 1.0), actions=4)

    def build(self) -> Maze:
        obstacles = np.array(self.geometry.obstacles, float).reshape(-1, 4)  # there may be none
        goals = np.array(self.geometry.goals, float)
        starts = np.array(self.geometry.starts, float)
        areas = np.prod(starts[:, 2:] - starts[:, :2], axis=1).cumsum()
        start_shares = areas / (areas[-1] or 1)  # a fixed start has no area
        return Maze(obstacles, goals, starts, start_shares, self.step_size, self.noise)

    def aliases(self) -> tuple[str, ...]:
        return ("maze",)

    def scenery(self) -> Scene:
        obstacles, goals, starts, _ = self.geometry
        boxes = [Box("goal", box[:2], box[2:]) for box in goals]
        if self.start:
            boxes += [Box("start", box[:2], box[2:]) for box in starts]
        boxes += [Box("wall", box[:2], box[2:]) for box in obstacles]
        return replace(PLANE, boxes=boxes, corner=_corner_of_map(obstacles))


class Settings(MazeSettings):
    """The settings of a maze whose walls are given."""

    obstacles: Rectangles

    def rectangles(self) -> Rectangles:
        return _checked("obstacles", self.obstacles) if self.obstacles else ()


def _corner_of_map(obstacles: Rectangles) -> tuple[float, float] | None:
    """The upper right corner of a map that is not square, whose last obstacle fills the rest."""
    if not obstacles:
        return None
    x0, y0, x1, y1 = obstacles[-1]
    fills_rest = x1 == y1 == 1 and min(x0, y0) == 0 < max(x0, y0)
    return (x0 or 1, y0 or 1) if fills_rest else None


def _checked(key: str, value: tuple[float, ...] | Rectangles) -> Rectangles:
    """Validate a setting that holds one rectangle or several, and return a tuple of them."""
    boxes: Rectangles = value if value and isinstance(value[0], tuple) else (value,)  # type: ignore[assignment]
    if len(boxes) > MAX_OBSTACLES:
        raise UserError(f"env.{key} has {len(boxes)} entries; the limit is {MAX_OBSTACLES}")
    for box in boxes:
        culprit = f"env.{key} has {spell(box)}, which"
        if len(box) != 4:
            raise UserError(
                f"{culprit} is not [x0,y0,x1,y1]; give four numbers, with decimal points"
            )
        if min(box) < 0 or max(box) > 1:
            raise UserError(f"{culprit} {OUTSIDE}")
        if min(box[2] - box[0], box[3] - box[1]) < MIN_THICKNESS:
            raise UserError(
                f"{culprit} is inverted or flat; [x0,y0,x1,y1] needs x0 < x1 and y0 < y1"
            )
    return boxes
