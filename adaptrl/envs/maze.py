"""MazeWorld (Lanzi and Loiacono): the unit square with impenetrable obstacles.

State: (x, y) in [0, 1]². Actions: left, right, down, up, by `step_size`.
Start: uniform over the free space outside the goal.
Goal: both coordinates above 1 - step_size.
Reward: -0.5 a step and 0 for the step into the goal, as in the authors' xcslib; the paper gives
none. Obstacles are closed rectangles, and a move ends just short of the first one in its path.
"""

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
from adaptrl.envs.maze_solver import Solution, solve

REVISION = 1

MAX_OBSTACLES = 1000
MIN_THICKNESS = 1e-6
# Stopping short keeps the agent off tile edges, where rounding would pick the tile.
GAP = 1e-9


@compiled
class Maze(NamedTuple):
    obstacles: Array  # (n, 4): x0, y0, x1, y1
    step_size: float

    def reset(self, rng: Rng) -> State:
        while True:
            state = (rng.random(), rng.random())
            if self.is_free(state) and not self.is_goal(state):
                return state

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, bool]:
        axis, forward = action // 2, action % 2 == 1
        here, across = state[axis], state[1 - axis]
        lowest, highest = GAP, 1.0 - GAP
        for n in range(len(self.obstacles)):
            box = self.obstacles[n]
            if box[1 - axis] <= across <= box[3 - axis]:
                if box[axis] > here:
                    highest = min(highest, box[axis] - GAP)
                else:
                    lowest = max(lowest, box[2 + axis] + GAP)
        if forward:
            there = max(here, min(here + self.step_size, highest))
        else:
            there = min(here, max(here - self.step_size, lowest))
        state = put(state, axis, there)
        arrived = self.is_goal(state)
        return state, 0.0 if arrived else -0.5, arrived

    def is_goal(self, state: State) -> bool:
        return min(state[0], state[1]) > 1.0 - self.step_size

    def is_free(self, state: State) -> bool:
        for n in range(len(self.obstacles)):
            box = self.obstacles[n]
            if box[0] <= state[0] <= box[2] and box[1] <= state[1] <= box[3]:
                return False
        return True


class Settings(EnvSettings):
    obstacles: tuple[tuple[float, ...], ...]
    step_size: Annotated[float, Range(0.005, 0.5)]

    metric: ClassVar[str] = "steps"
    deterministic: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if len(self.obstacles) > MAX_OBSTACLES:
            raise UserError(
                f"env.obstacles has {len(self.obstacles)} entries; the limit is {MAX_OBSTACLES}"
            )
        for box in self.obstacles:
            culprit = f"env.obstacles has {spell(box)}, which"
            if len(box) != 4:
                raise UserError(
                    f"{culprit} is not [x0,y0,x1,y1]; give four numbers, with decimal points"
                )
            if min(box) < 0 or max(box) > 1:
                raise UserError(f"{culprit} lies outside the square; keep all four within 0 to 1")
            if min(box[2] - box[0], box[3] - box[1]) < MIN_THICKNESS:
                raise UserError(
                    f"{culprit} is inverted or flat; [x0,y0,x1,y1] needs x0 < x1 and y0 < y1"
                )

    def resolved(self) -> Self:
        solution = self.solution()
        if solution.start_area < 1e-4:
            raise UserError(
                "env.obstacles leaves no room to start in; remove or shrink an obstacle"
            )
        if (trap := solution.trap()) is not None:
            raise UserError(
                f"env.obstacles cuts the goal off from ({trap[0]:.3g}, {trap[1]:.3g}); "
                "open a gap, or fill that area with an obstacle"
            )
        return self

    def solution(self) -> Solution:
        """The optimal number of steps from every start."""
        return solve(self.obstacles, self.step_size)

    def optimum(self) -> Optimum:
        return Optimum(self.solution().mean_steps(), self.solution().exact)

    def optimal_steps(self, states: Array) -> Array:
        return self.solution().steps_from(states[..., 0], states[..., 1])

    def space(self) -> Space:
        return Space((0.0, 0.0), (1.0, 1.0), actions=4)

    def build(self) -> Maze:
        return Maze(np.array(self.obstacles, float).reshape(-1, 4), self.step_size)

    def scenery(self) -> Scene:
        goal = Box("goal", [1 - self.step_size] * 2, (1.0, 1.0))
        return replace(PLANE, boxes=[goal, *(Box("wall", b[:2], b[2:]) for b in self.obstacles)])
