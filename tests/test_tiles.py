import random

import numpy as np
import pytest
from oracles import ExplicitTilings
from support import agent, q_values

from adaptrl.core.rng import stream


@pytest.mark.parametrize(
    ("dims", "k", "resolution"),
    [
        (1, 4, 0.05),
        (2, 1, 0.05),
        (2, 4, 0.05),
        (2, 16, 0.025),
        (2, 3, 0.07),
        (3, 3, 0.1),
        (4, 2, 0.3),
    ],
)
def test_the_table_equals_explicit_tilings(dims, k, resolution):
    learner = agent(
        f"env=continuous_world env.dims={dims} agent=tile_coding "
        f"agent.tilings={k**dims} agent.resolution={resolution}"
    )
    oracle, draw = ExplicitTilings(k, resolution), random.Random(dims)
    states = [tuple(draw.random() for _ in range(dims)) for _ in range(120)]
    for state in states[:80]:
        target = draw.uniform(-5, 5)
        oracle.update(state, 0.2 * (target - oracle.predict(state)))
        learner.learn(state, 1, target, state, True, True, stream(0))
    values = np.array([q_values(learner, state, 2 * dims) for state in states])
    assert values[:, 1] == pytest.approx([oracle.predict(state) for state in states], abs=1e-13)
    assert not values[:, 0].any()


@pytest.mark.parametrize("name", ["tile_coding", "xcsf_c", "xcsf_rtc"])
@pytest.mark.parametrize("state", [(0.0, 0.0), (1.0, 1.0), (0.0, 1.0), (0.05, 0.15), (0.4, 0.95)])
def test_on_borders_and_tile_edges_one_update_moves_the_prediction_by_a_fifth(name, state):
    learner, rng = agent(f"env=gridworld agent={name}"), stream(1)
    learner.start(state, True, rng)
    action = learner.act(state, True, rng)
    learner.learn(state, action, -10.0, state, True, True, rng)
    assert q_values(learner, state, 4) == pytest.approx(-2.0 * np.eye(4)[action])


def test_q_learning_bootstraps_from_the_best_next_action():
    learner = agent("env=gridworld agent=tile_coding agent.tilings=1")
    here, there = (0.12, 0.12), (0.62, 0.62)
    learner.learn(there, 3, 5.0, there, True, True, stream(0))  # Q(there, 3) = 1
    learner.learn(here, 0, -0.5, there, False, True, stream(0))
    assert q_values(learner, here, 4)[0] == pytest.approx(0.2 * (-0.5 + 0.95 * 1))


@pytest.mark.parametrize(("before", "repeats"), [("true", True), ("false", False)])
def test_tile_coding_chooses_by_the_values_before_or_after_its_update(before, repeats):
    learner = agent(f"env=gridworld agent=tile_coding agent.acts_before_update={before}")
    here, rng = (0.12, 0.12), stream(0)
    learner.learn(here, 2, 1.0, here, True, True, rng)
    learner.start(here, False, rng)
    assert learner.act(here, False, rng) == 2
    learner.learn(here, 2, -50.0, here, False, False, rng)  # as at a wall
    assert (learner.act(here, False, rng) == 2) == repeats
