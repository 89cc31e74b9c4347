import random

import numpy as np
import pytest
from oracles import PlainGngQPlus
from support import agent, job, play, q_values, table

from adaptrl.agents import parts
from adaptrl.core.errors import UserError
from adaptrl.core.rng import stream

CHAIN = "env=continuous_world env.dims=1 agent=grid_q agent.bins=3 agent.discount=0.5 "
CHAIN += "agent.trace_decay=0.8 agent.rate_decay=0 agent.learning_rate=0.5 agent.tie_tolerance=0"
A, B, C = (0.1,), (0.5,), (0.9,)


def walk_the_chain(more=""):
    """A → B → C → goal, always by action 1, which is exploratory in B alone. γλ = 0.4."""
    learner, rng = agent(f"{CHAIN} {more}"), stream(0)
    learner.table.q[:] = [0, 0, 2, 0, 0, 4]
    learner.start(A, True, rng)
    for state, reward, next_state in (A, -2.0, B), (B, -1.0, C), (C, 0.0, C):
        learner.learn(state, 1, reward, next_state, state == C, True, rng)
    return [q_values(learner, state, 2)[1] for state in (A, B, C)]


def test_an_exploratory_move_cuts_the_traces_before_its_update():
    # The TD errors are -2 + 1 = -1, then -1 + 2 = 1, then -4. The cut shields A from the last two.
    assert walk_the_chain() == pytest.approx([-0.5, 0.5 - 0.5 * 4 * 0.4, 2])


def test_in_the_order_of_algorithm_2_the_cut_comes_after_the_update():
    expected = [-0.5 + 0.5 * 0.4, 0.5, 2]
    assert walk_the_chain("agent.cut_traces_first=false") == pytest.approx(expected)


def test_bootstrapping_at_the_goal_counts_the_value_of_its_region():
    # The last error becomes 0.5 · 4 - 4.
    assert walk_the_chain("agent.bootstrap_at_goal=true") == pytest.approx([-0.5, 0.1, 3])


@pytest.mark.parametrize(
    ("own_rates", "expected"), [("true", -1 / 4 - 0.4 / 4), ("false", -1 / 4 - 0.4)]
)
def test_a_trace_learns_at_its_own_rate_or_at_the_current_pairs(own_rates, expected):
    learner = agent(
        f"{CHAIN} agent.learning_rate=1 agent.rate_decay=0.5 agent.own_rates={own_rates}"
    )
    learner.table.visits[1] = 15  # α = 1/4 at the next visit; B's is 1
    learner.learn(A, 1, -1.0, B, False, True, stream(0))
    learner.learn(B, 1, -1.0, C, False, True, stream(0))
    assert learner.table.q[1] == pytest.approx(expected)


def test_the_grids_offset_puts_an_edge_in_the_middle():
    plain, shifted = (agent(f"{CHAIN} agent.offset={offset}") for offset in (0, 0.5))
    points = [(0.0,), (0.3,), (0.49,), (0.51,), (0.7,), (1.0,)]
    assert [plain.region(point) for point in points] == [0, 0, 1, 1, 2, 2]
    assert [shifted.region(point) for point in points] == [0, 1, 1, 2, 2, 2]


@pytest.mark.parametrize(
    "reading",
    ["", "agent.own_rates=true agent.inherit_visits=false agent.forget_errors=true"],
    ids=["continuous_world", "acrobot"],
)
def test_gng_q_plus_agrees_with_a_slow_plain_algorithm_2(reading):
    made = job(
        "env=continuous_world agent=gng_q_plus agent.insert_every=2 agent.max_age=12 "
        f"agent.error_decay=0.99 agent.perturbation=0.1 {reading}"
    )
    fast, rng, draw = made.agent.build(made.space, stream(0)), stream(1), random.Random(2)
    plain = PlainGngQPlus(made.agent, fast.network.positions[:, :2].T, 4, stream(1))
    for _ in range(150):
        state = (draw.random(), draw.random())
        fast.start(state, True, rng)
        plain.start()
        for step in range(40):
            fast = fast.grown() if fast.is_full() else fast
            action = int(q_values(fast, state, 4).argmax()) if step % 7 else draw.randrange(4)
            next_state = tuple(min(max(x + draw.uniform(-0.1, 0.1), 0), 1) for x in state)
            reward = draw.uniform(-3, 1)
            fast.learn(state, action, reward, next_state, False, True, rng)
            plain.learn(state, action, reward, next_state)
            state = next_state
        fast.finish(True, rng)
        plain.finish()
    network, size = fast.network, len(plain.neurons)
    assert network.size() == size
    assert pytest.approx(np.array([n.w for n in plain.neurons])) == network.positions[:, :size].T
    assert network.table.q[: 4 * size] == pytest.approx([q for n in plain.neurons for q in n.q])
    edges = sorted(sorted(map(plain.neurons.index, ends)) for ends in plain.ages)
    assert sorted([a, b] for a, b in network.edges.listed() if a < b) == edges
    assert min(plain.events["cloned"], plain.events["removed"]) > 0


def test_gng_q_inserts_midway_between_the_worst_neuron_and_its_worst_neighbour():
    learner = agent("env=continuous_world agent=gng_q")
    network = learner.network
    network.clone(0, True)
    network.positions[:, :3] = [[0.2, 0.6, 0.9], [0.2, 0.4, 0.9]]
    network.errors[:3], network.table.q[4:8] = [4, 10, 2], [1, 2, 3, 4]
    network.edges.connect(1, 0)
    network.edges.connect(1, 2)
    learner.insert()
    assert network.positions[:, 3] == pytest.approx([0.4, 0.3])
    assert network.errors[:4].tolist() == [2, 5, 2, 5]
    assert network.table.q[12:16].tolist() == [1, 2, 3, 4]
    assert sorted([a, b] for a, b in network.edges.listed() if a < b) == [[0, 3], [1, 2], [1, 3]]


def test_gng_q_moves_a_neuron_and_its_neighbour_towards_the_regional_centroid():
    learner, rng = agent("env=continuous_world env.dims=1 agent=gng_q"), stream(0)
    learner.network.positions[0, :2], learner.network.errors[0] = [0.1, 0.9], 9
    learner.start((0.2,), True, rng)
    learner.learn((0.2,), 1, -1.0, (0.4,), False, True, rng)
    learner.learn((0.4,), 1, -1.0, (0.6,), False, True, rng)
    learner.finish(True, rng)
    assert learner.network.positions[0, :2] == pytest.approx([0.1 + 0.05 * 0.2, 0.9 - 0.0006 * 0.6])


def test_neurons_have_no_upper_limit_and_the_nearest_is_found_among_them():
    trainer = play(
        "env=continuous_world agent=gng_q agent.insert_every=20 protocol.episodes=150",
        compiled=True,
    )
    network = trainer.learner.agent.network
    assert table(trainer).neurons.iloc[-1] == network.size() > 300
    for point in np.random.default_rng(0).random((20, 2)):
        gaps = network.positions[:, : network.size()].T - point
        order = (gaps**2).sum(axis=1).argsort(kind="stable")
        assert network.nearest(tuple(point)) == order[0]
        assert network.nearest(tuple(point), order[0]) == order[1]


def test_gng_q_plus_learns_to_swing_up_with_few_neurons():
    last = table(
        play("env=acrobot env.torque=5 agent=gng_q_plus protocol.episodes=5000", compiled=True)
    ).tail(1)
    assert last.terminated.item()
    assert last.neurons.item() < 60


def test_a_grid_splits_its_span_evenly_and_its_outer_bins_take_the_rest():
    grid = agent("env=gridworld agent=grid_q agent.bins=3 agent.spans=[1,0.3]")
    places = [0, 0.449, 0.451, 0.549, 0.551, 1]
    assert [grid.region((0.5, y)) for y in places] == [3, 3, 4, 4, 5, 5]
    edges = parts.bins(grid, job("env=gridworld").space)
    assert sorted({*edges["upper_1"]}) == pytest.approx([0.45, 0.55, 1])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("env=acrobot agent.spans=[1,1]", "2 numbers, and the env 4 axes"),
        ("env=FrozenLake-v1 agent.spans=[0.5]", "an axis of categories"),
    ],
)
def test_spans_must_fit_the_env(line, cause):
    with pytest.raises(UserError, match=cause):
        job(f"agent=grid_q {line}")
