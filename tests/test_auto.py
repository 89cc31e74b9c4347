"""`auto`: its parts against geometry and closed forms, and the whole on tasks of its own."""

import numpy as np
import pytest
from support import ENVS, job, play, table

from adaptrl.agents.planning.grid import new_grid
from adaptrl.agents.planning.memory import new_memory
from adaptrl.agents.planning.model import RECENCY, new_model
from adaptrl.agents.planning.planner import EXPECTED, OPTIMISTIC, PESSIMISM, new_planner
from adaptrl.agents.planning.refinement import new_refinement
from adaptrl.agents.planning.route import OFF_ROUTE, new_route
from adaptrl.core.arrays import resize
from adaptrl.core.schema import values


def grid_with(*cuts):
    grid = new_grid(len(cuts))
    for axis, places in enumerate(cuts):
        for x in places:
            grid.cut(axis, x)
    return grid


def fitted(grid, transitions):
    """The memory and the one-action model of some (start, end, terminal), at a reward of −1."""
    dims = len(grid.intervals)
    memory = resize(new_memory(dims, 1000), transitions=1000)
    model = resize(new_model(dims, 1), pairs=grid.cells())
    for start, end, terminal in transitions:
        model.add(grid, memory, memory.add(tuple(start), 0, -1.0, tuple(end), terminal))
    for number in range(grid.cells()):
        model.link(grid, number, True)
    return memory, model


def test_a_state_lies_in_the_cell_that_numpy_finds_and_in_that_cells_parent():
    random, grid, cuts = np.random.default_rng(0), new_grid(3), [[], [], []]
    states = [*random.random((30, 3)), np.zeros(3), np.ones(3)]
    for axis, x in zip(random.integers(3, size=15), random.random(15), strict=True):
        states.append(np.full(3, x))
        before, interval = [grid.cell(state) for state in states], grid.interval(axis, x)
        grid.cut(axis, x)
        cuts[axis] = sorted([*cuts[axis], x])
        places = [np.searchsorted(cuts[i], np.array(states)[:, i], "right") for i in range(3)]
        cells = np.ravel_multi_index(places, [len(own) + 1 for own in cuts])
        assert [grid.cell(state) for state in states] == list(cells)
        assert [grid.parent(cell, axis, interval) for cell in cells] == before


@pytest.mark.parametrize("move", [(0.05, 0.0), (-0.03, 0.08), (0.1, -0.1), (-0.02, -0.01)])
def test_the_model_moves_a_centre_by_the_mean_displacement(move, monkeypatch):
    monkeypatch.setattr("adaptrl.agents.planning.model.RECENCY", 0.0)
    grid = grid_with([0.3, 0.5], [0.4, 0.7])
    centres = np.array([(x, y) for x in (0.15, 0.4, 0.75) for y in (0.2, 0.55, 0.85)])
    start = np.array([0.45, 0.5])
    _, model = fitted(grid, [(start, start + np.multiply(move, k), False) for k in (0.5, 1.5)])
    chances = np.append(model.chances[4], model.pairs[4].staying)
    assert chances.sum() == pytest.approx(1) and chances.min() >= 0
    assert chances @ centres[[*model.successors[4], 4]] == pytest.approx(centres[4] + move)


def test_a_share_of_the_exits_follows_the_latest_one():
    grid, start = grid_with([0.5], [0.5]), (0.49, 0.49)
    _, model = fitted(grid, [(start, (0.54, 0.49), False), (start, (0.49, 0.54), False)])
    chances = np.bincount(model.successors[0], model.chances[0], 4)
    leaving = 0.025 / 0.5  # the mean move on each axis, over the way to the next centre
    assert chances == pytest.approx(leaving * np.array([0, RECENCY, 0, 1 - RECENCY]))


def test_the_planner_finds_the_values_of_a_corridor():
    grid, discount, optimism = grid_with([0.25, 0.5, 0.75]), 0.9, 0.3
    steps = [([x], [min(x + 0.25, 1)], x > 0.75) for x in (0.125, 0.375, 0.625, 0.875)]
    _, model = fitted(grid, steps)
    planner = new_planner(discount, optimism)._replace(values=np.zeros((4, 2)))
    planner.observe_reward(-1.0, 1, 4)
    planner.status[0].due = 4
    planner.sweep(model, 4, 1000)
    left = np.array([4, 3, 2, 1])
    expected = -(1 + PESSIMISM / 2) * (1 - discount**left) / (1 - discount)
    real = 1 / (1 + optimism)  # the rest of each step leads to the best value, which is 0
    optimistic = -real * (1 - (real * discount) ** left) / (1 - real * discount)
    assert planner.values[:, EXPECTED] == pytest.approx(expected)
    assert planner.values[:, OPTIMISTIC] == pytest.approx(optimistic)


def test_the_grid_is_cut_where_a_wall_ends():
    grid, heights = grid_with([0.5], []), np.linspace(0.01, 0.99, 50)
    steps = [((0.49, y), (0.49 if y < 0.69 else 0.54, y), False) for y in heights]
    memory, model = fitted(grid, steps)
    axis, x = resize(new_refinement(2), checked_pairs=2).choose(grid, model, memory)
    assert (axis, x) == (1, pytest.approx(0.69, abs=1 / 32))


def test_a_route_needs_a_repeated_start_and_ends_when_the_env_proves_random():
    route = new_route(1, True)
    memory, _ = fitted(grid_with([]), [([0.1], [0.5], False), ([0.5], [0.9], True)])
    route.begin((0.1,))
    route.offer(memory, 2, -2.0)
    assert route.length() == 0
    route.begin((0.1,))
    assert (route.length(), route.action((0.5,)), route.action((0.6,))) == (2, 0, OFF_ROUTE)
    route.retrace(1, (0.51,))
    assert route.length() == 0


def test_every_env_gets_the_same_settings():
    settings = [values(job(f"env={env} agent=auto").agent) for env in ENVS]
    assert settings == settings[:1] * len(ENVS)


def test_memory_and_grid_stop_growing_at_the_transitions_setting():
    trainer = play("env=maze3 agent=auto agent.transitions=1000", compiled=True)
    cells = table(trainer)["cells"]
    assert (
        trainer.learner.agent.memory.total[0]
        > 20 * len(trainer.learner.agent.memory.steps)
        == 20_000
    )
    assert cells.iloc[-1] == cells.iloc[len(cells) // 2] <= 2 * 2 * 2.5 * 100 / 4


def test_it_solves_a_maze_with_walls_off_the_lattice_and_another_step_size():
    walls = "env.obstacles=[[0.31,0,0.33,0.72],[0.62,0.27,0.69,1]]"
    line = f"env=maze3 {walls} env.step_size=0.04 agent=auto protocol.episodes=400"
    tests = table(play(line, compiled=True)).query("is_test")
    assert tests["steps"][-200:].mean() < 1.15 * job(line).env.optimum().steps


def test_from_a_fixed_start_no_test_is_worse_than_an_earlier_episode():
    line = "env=acrobot env.torque=5 agent=auto protocol.episodes=100 protocol.tests=1"
    rows = table(play(line, compiled=True))
    best = rows["steps"].cummin()
    assert rows["steps"][rows["is_test"]].equals(best[rows["is_test"]])
    assert best.iloc[-1] < 30
