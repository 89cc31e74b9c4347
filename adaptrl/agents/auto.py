"""`auto`: planning on a learned model, over a grid that the agent cuts for itself.

Its parts are in `planning/`. Its constants are counts, chances or multiples of the mean
reward, never lengths in the state space, which is why one set of them serves every env.
"""

import math
from typing import Annotated, ClassVar, NamedTuple

import numpy as np

from adaptrl.agents.planning.explorer import Explorer, new_explorer
from adaptrl.agents.planning.grid import Grid, new_grid
from adaptrl.agents.planning.memory import COLLIDED, Memory, new_memory
from adaptrl.agents.planning.model import Model, new_model
from adaptrl.agents.planning.planner import EXPECTED, OPTIMISTIC, Planner, new_planner
from adaptrl.agents.planning.refinement import (
    NO_AXIS,
    OVERDRAFT,
    Refinement,
    allowance,
    new_refinement,
)
from adaptrl.agents.planning.route import OFF_ROUTE, Route, new_route
from adaptrl.core.agent import AgentSettings, any_best_action, best_value, compiled_agent
from adaptrl.core.arrays import Array, State, records, resize, resized, within, zeros
from adaptrl.core.env import Space
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Count, Positive, Range

REVISION = 1

STEP_BACKUPS = 2000  # the most backups after a step
PAUSE_BACKUPS = 100_000  # the most after a cut or an episode
# A cut reads all the memory, so cuts get rarer: the next is considered once the number of
# transitions has grown by this factor and this many more.
CUT_GROWTH, CUT_GAP = 1.02, 10
DETOUR_CHANCE = 0.5  # that a greedy learning episode leaves the route, at a random step

FORMER_PATHS = {
    "explorer.status.dash": "explorer.status.repeats",
    "explorer.status.flurry": "explorer.status.escaping",
    "explorer.status.heading": "explorer.status.action",
    "model.pairs.bumps": "model.pairs.collisions",
    "refinement.suspects": "refinement.conflicts",
}


@compiled_agent
class Auto(NamedTuple):
    """Value iteration on a learned model, over a grid that is refined as transitions come in."""

    grid: Grid
    memory: Memory
    model: Model
    planner: Planner
    refinement: Refinement
    explorer: Explorer
    route: Route
    status: Array  # one record
    choices: Array  # a value for each action

    def predict(self, state: State, values: Array) -> None:
        """Fill in the expected values, with the route's action, if any, just above the best."""
        self.evaluate(self.grid.cell(state), EXPECTED, values)
        action = self.route.action(state)
        if action != OFF_ROUTE:
            values[action] = np.nextafter(best_value(values), math.inf)

    def evaluate(self, cell: int, kind: int, values: Array) -> None:
        """Write each action's value in a cell. `kind` is EXPECTED or OPTIMISTIC."""
        for action in range(len(values)):
            pair_values = self.planner.pair_values(self.model, cell * len(values) + action)
            values[action] = pair_values[kind]

    def start(self, state: State, learning: bool, rng: Rng) -> None:
        """Decide how far to follow the route: to its end in a test, or else up to a detour."""
        status = self.status[0]
        status.steps = 0
        status.total_reward = 0.0
        status.retrace = 0
        status.detour = False
        self.explorer.begin(learning)
        self.route.begin(state)
        length = self.route.length()
        if not learning:
            status.retrace = length
        elif length and not self.explorer.status[0].exploring and rng.random() < DETOUR_CHANCE:
            status.retrace = rng.below(length)
            status.detour = True

    def act(self, state: State, learning: bool, rng: Rng) -> int:
        """Follow the route, repeat a random action, or else take the planner's best."""
        status, explorer = self.status[0], self.explorer.status[0]
        actions = len(self.choices)
        if status.steps < status.retrace and self.route.length():
            return self.route.retrace(status.steps, state)
        if status.steps == status.retrace and status.detour:
            avoided = self.route.retrace(status.steps, state)
            return (avoided + 1 + rng.below(actions - 1)) % actions

        cell = self.grid.cell(state)
        lost = self.planner.is_lost(cell)
        if self.explorer.repeats_random_action(lost, rng, actions):
            return int(explorer.action)
        self.evaluate(cell, OPTIMISTIC if lost or explorer.exploring else EXPECTED, self.choices)
        return any_best_action(self.choices, 0.0, rng)

    def learn(
        self, state: State, action: int, reward: float, next_state: State, terminal: bool,
        learning: bool, rng: Rng,
    ) -> float:  # fmt: skip
        """Add the transition to the model, refine the grid if that is due, and plan a little."""
        grid, memory, model, planner = self.grid, self.memory, self.model, self.planner
        status = self.status[0]
        cells = grid.cells()
        status.steps += 1
        status.total_reward += reward
        row = memory.add(state, action, reward, next_state, terminal)
        planner.observe_reward(reward, memory.total[0], cells)

        here, there = grid.cell(state), grid.cell(next_state)
        future = 0.0 if terminal else planner.discount * planner.values[there, EXPECTED]
        error = float(reward + future - planner.values[here, EXPECTED])
        unit = planner.status[0].unit
        collided = memory.steps[row].outcome == COLLIDED
        self.explorer.observe_step(collided, error / unit if unit else 0.0)

        pair = model.add(grid, memory, row)
        model.link(grid, pair, ending_is_best=planner.best() == 0)
        for cell in here, there:
            planner.back_up(model, cell, cells)
        was_cut = learning and memory.total[0] >= status.next_review and self.refine()
        planner.sweep(model, grid.cells(), PAUSE_BACKUPS if was_cut else STEP_BACKUPS)
        return error

    def refine(self) -> bool:
        """Cut the grid if it needs a cut, and refit the model. Returns whether it was cut."""
        grid, memory, model, planner = self.grid, self.memory, self.model, self.planner
        self.status[0].next_review = int(memory.total[0] * CUT_GROWTH) + CUT_GAP
        axis, x = self.refinement.choose(grid, model, memory)
        if axis == NO_AXIS:
            return False
        interval = grid.interval(axis, x)
        grid.cut(axis, x)
        for cell in range(grid.cells() - 1, -1, -1):  # downwards, so no parent is overwritten
            parent = grid.parent(cell, axis, interval)
            model.inherit(cell, parent)
            for kind in EXPECTED, OPTIMISTIC:
                planner.values[cell, kind] = planner.values[parent, kind]
        for row in range(memory.size()):
            model.add(grid, memory, row)
        for pair in range(grid.cells() * model.actions):
            model.link(grid, pair, ending_is_best=planner.best() == 0)
        planner.status[0].due = grid.cells()
        return True

    def finish(self, learning: bool, rng: Rng) -> None:
        """Back up the values along the episode's path, last step first, then over all cells."""
        memory, status = self.memory, self.status[0]
        cells = self.grid.cells()
        self.route.offer(memory, status.steps, status.total_reward)
        for age in range(min(status.steps, memory.size())):
            cell = self.grid.cell(memory.starts[memory.recent(age)])
            self.planner.back_up(self.model, cell, cells)
        self.planner.sweep(self.model, cells, PAUSE_BACKUPS)

    def measure(self, sizes: Array) -> None:
        sizes[0] = self.grid.cells()

    def is_full(self) -> bool:
        # A cut at most doubles the cells.
        return self.memory.is_full() or 2 * self.grid.cells() > len(self.planner.values)

    def with_capacity(self, spare: bool) -> "Auto":
        cells, rows = self.grid.cells(), self.memory.size()
        if spare:
            cells *= 3
            rows = min(2 * rows + 1024, self.memory.limit)
        pairs = cells * self.model.actions
        return resize(self, cells=cells, pairs=pairs, checked_pairs=pairs, transitions=rows)

    def packed(self) -> "Auto":
        """The agent as it is saved: without the transitions and working space of learning."""
        agent = resize(self.with_capacity(spare=False), transitions=0)
        return agent._replace(refinement=Refinement(*(resized(x, 0) for x in self.refinement)))

    def indices_fit(self) -> bool:
        model, memory, route, status = self.model, self.memory, self.route, self.status[0]
        cells = math.prod(self.grid.intervals.tolist())
        actions = len(self.choices)
        is_packed = self.refinement.gains.size == 0
        can_learn = (
            len(self.refinement.conflicts) == len(model.pairs)
            and 0 <= status.steps <= memory.total[0]
            and memory.size() <= len(memory.steps)
        )
        return (
            (can_learn or is_packed)
            and cells * actions <= len(self.planner.values) * actions == len(model.pairs)
            and within(model.successors, 0, cells - 1)
            and within(self.planner.status["cursor"], 0, cells - 1)
            and bool(np.isfinite(model.displacements).all())
            and within(memory.starts, 0, 1)
            and within(memory.ends, 0, 1)
            and within(np.append(memory.steps["action"], route.actions), 0, actions - 1)
            and within(np.append(route.status["length"], status.retrace), 0, len(route.actions))
        )


class Settings(AgentSettings):
    """The settings of `auto`, which conf/agent/auto.yaml explains."""

    discount: Annotated[float, Range(0, 0.9999, above=True)]
    optimism: Positive
    transitions: Count
    retrace: bool

    columns: ClassVar[dict[str, type]] = {"cells": int}
    mixes_categories: ClassVar[bool] = True
    on_divergence: ClassVar[str] = "scale the env's rewards down"

    def memory(self, space: Space) -> tuple[float, str]:
        # The last cut may double the grid, and `with_capacity` leaves room for three times that.
        pairs = 6 * OVERDRAFT * allowance(self.transitions)
        size = self.transitions * 16 * (space.dims + 1) + pairs * (112 + 20 * space.dims)
        return size, "lower agent.transitions"

    def build(self, space: Space, rng: Rng) -> Auto:
        status = records(
            1,
            total_reward=float,  # of this episode
            steps=int,  # of this episode
            retrace=int,  # steps for which this episode keeps to the route
            next_review=int,  # the number of transitions at which to consider a cut
            detour=bool,  # whether this episode leaves the route after `retrace` steps
        )
        status[0].next_review = CUT_GAP
        return Auto(
            grid=new_grid(space.dims),
            memory=new_memory(space.dims, self.transitions),
            model=new_model(space.dims, space.actions),
            planner=new_planner(self.discount, self.optimism),
            refinement=new_refinement(space.dims),
            explorer=new_explorer(),
            route=new_route(space.dims, self.retrace),
            status=status,
            choices=zeros(space.actions),
        ).with_capacity(spare=True)

    def upgraded_arrays(self, arrays: dict[str, Array]) -> dict[str, Array]:
        return {FORMER_PATHS.get(path, path): array for path, array in arrays.items()}
