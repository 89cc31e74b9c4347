import numpy as np
import pytest
from support import agent, job, play, q_values, table

from adaptrl.agents.random_tilings import MAX_WEIGHTS, new_tilings
from adaptrl.agents.replay import new_replay
from adaptrl.core.arrays import resize
from adaptrl.core.env import MAX_ACTIONS, MAX_DIMS, Space
from adaptrl.core.errors import UserError
from adaptrl.core.rng import stream
from adaptrl.present.pictures.tilings import edges

SMALL = "agent=multiscale agent.tilings=8"
# Fine tilings alone, so that these states share no tile.
APART = f"{SMALL} agent.coarsest=10 agent.rate_decay=0"
A, B, C, D = (0.1, 0.1), (0.4, 0.6), (0.9, 0.3), (0.7, 0.9)


def test_an_update_moves_the_action_by_the_rate_and_the_others_by_their_share():
    learner = agent(f"{APART} agent.replay=0")
    learner.start(A, True, stream(0))
    assert learner.learn(A, 2, -10.0, B, False, True, stream(0)) == -10
    assert q_values(learner, A, 4) == pytest.approx([-4.8, -4.8, -6, -4.8])
    assert not q_values(learner, B, 4).any()


def test_the_lambda_return_worked_out_by_hand_stops_at_the_end_of_an_episode():
    rates = "agent.learning_rate=0.5 agent.discount=0.9 agent.trace_decay=0.5 agent.sharing=0"
    learner = agent(f"{APART} {rates}")
    memory = learner.memory
    memory.add(D)
    memory.add_step(1.0, C, False).action = 0  # cut off at the cap, so it bootstraps from C
    memory.add(A)
    memory.add_step(2.0, B, False).action = 1
    memory.add_step(8.0, C, True).action = 3
    learner.learner.see(C, learner.values)
    learner.learner.add(np.array([10.0, 0, 0, 0]))
    learner.learn_backwards(0, 99)
    assert q_values(learner, B, 4) == pytest.approx([0, 0, 0, 4])
    assert q_values(learner, A, 4) == pytest.approx([0, 0.5 * (2 + 0.9 * (8 + 4) / 2), 0, 0])
    assert q_values(learner, D, 4) == pytest.approx([0.5 * (1 + 0.9 * 10), 0, 0, 0])


@pytest.mark.parametrize("correction", [0, 0.4, 1])
def test_part_of_what_a_worse_action_lost_is_put_back_into_the_return(correction):
    rates = "agent.learning_rate=1 agent.discount=1 agent.trace_decay=1 agent.sharing=0"
    learner = agent(f"{APART} {rates} agent.correction={correction}")
    learner.learner.see(B, learner.values)
    learner.learner.add(np.array([10.0, 0, 0, 0]))
    learner.memory.add(A)
    learner.memory.add_step(2.0, B, False).action = 1
    learner.memory.add_step(4.0, C, True).action = 3  # 6 less than the best action is worth
    learner.learn_backwards(0, 99)
    assert q_values(learner, B, 4) == pytest.approx([10, 0, 0, 4])
    assert q_values(learner, A, 4)[1] == pytest.approx(2 + 4 + correction * 6)


def test_a_tile_that_was_visited_more_takes_less_of_an_update():
    own = agent("agent=multiscale agent.tilings=2").learner
    own.see(A, np.zeros(4))
    own.visits[own.slots[0]] = 15  # so its share is half of the other's
    own.add(np.array([3.0, 0, 0, 0]))
    assert own.weights[own.active] == pytest.approx([1, 2])


def steps_of(line, count, terminal=False):
    """An agent after so many steps from A to B, each an episode with a reward of 1."""
    learner, rng = agent(f"{APART} {line}"), stream(0)
    for _ in range(count):
        learner.start(A, True, rng)
        learner.learn(A, 0, 1.0, B, terminal, True, rng)
    return learner


@pytest.mark.parametrize(("setting", "visits"), [("true", 8 * 5), ("false", 0)])
def test_only_real_steps_count_as_visits(setting, visits):
    assert steps_of(f"agent.favour_rare={setting}", 5).learner.visits.sum() == visits


@pytest.mark.parametrize(("early", "sweeps"), [(0, 1), (1251, 1), (3753, 3)])
def test_the_first_steps_replay_more(early, sweeps, monkeypatch):
    counts, kind = [], type(agent(SMALL))
    monkeypatch.setattr(kind, "learn_backwards", lambda _, age, count: counts.append(count) or 0.0)
    steps_of(f"agent.early_replay={early}", 1)
    assert counts == [1] + [10] * sweeps


def test_the_frozen_policy_trails_the_learner():
    learner = steps_of("agent.replay=0 agent.averaging=1 agent.rescale=false", 199, terminal=True)
    learner.learner.see(A, learner.values)
    learner.learner.add(np.array([0, 10.0, 0, 0]))
    before, latest = q_values(learner, A, 4), np.zeros(4)
    learner.start(C, True, stream(0))
    learner.learn(C, 0, 0.0, D, True, True, stream(0))  # step 200: a gap of 100 in a window of 200
    learner.learner.see(A, latest)
    assert latest[1] - before[1] == pytest.approx(10)
    assert q_values(learner, A, 4) == pytest.approx((before + latest) / 2)


@pytest.mark.parametrize(("terminal", "longest"), [(True, 4), (False, 30)])
def test_random_actions_are_held_long_only_while_episodes_do_not_end(terminal, longest):
    learner, rng = steps_of("agent.exploration=1", 1, terminal), stream(0)
    learner.start(A, True, rng)
    held = []
    for _ in range(500):
        learner.head.holds[0].repeats = 0
        learner.act(A, True, rng)
        held.append(1 + learner.head.holds[0].repeats)
    assert max(held) == longest


def test_the_memory_keeps_the_latest_states():
    memory = resize(new_replay(Space((0.0, 0.0), (1.0, 1.0), 4), 3), states=3)
    for state in A, B, C, D:
        memory.add(state)
    assert [tuple(memory.states[memory.row(age)]) for age in range(memory.size())] == [D, C, B]
    assert memory.mean_and_sd(0, 0.5) == pytest.approx((2 / 3, np.std([0.4, 0.9, 0.7])))
    assert memory.mean_and_sd(0, 0.3) == pytest.approx((0.55, 0.15))
    assert not memory.is_full()


def test_new_tilings_span_the_data_and_keep_the_values():
    learner, rng = agent(f"{APART} agent.coarsest=3"), np.random.default_rng(0)
    states = np.column_stack([rng.normal(0.3, 1e-5, 300), np.full(300, 0.7)])
    for state in states:
        learner.memory.add(tuple(state))
    learner.learner.see((0.3, 0.7), learner.values)
    learner.learner.add(np.array([1.0, 2, 3, 4]))
    learner.fit_to_data(stream(1))
    assert learner.learner.span == pytest.approx([4 * states[:, 0].std(), 1])
    found = [q_values(learner, tuple(state), 4) for state in states]
    assert np.median(found, axis=0) == pytest.approx([1, 2, 3, 4], rel=0.02)


def test_the_drawn_edges_are_where_the_tile_changes():
    learner, space = agent(SMALL), Space((-2.0, 0.0), (6.0, 1.0), 4)
    own, xs, slots = learner.learner, np.linspace(0, 1, 2001), []
    own.centre[0], own.span[0] = 0.4, 0.7
    for x in xs:
        own.find_tiles((x, 0.5))
        slots.append(own.active[3])
    changes = xs[1:][np.diff(slots) != 0]
    assert len(changes) > 3
    assert edges(learner, space, 3, 0) == pytest.approx(8 * changes - 2, abs=0.005)


@pytest.mark.parametrize("actions", [1, 5, MAX_ACTIONS])
def test_any_number_of_actions_fits_the_weights_and_has_a_value_of_its_own(actions):
    space = Space((0.0,) * MAX_DIMS, (1.0,) * MAX_DIMS, actions)
    own, values = new_tilings(128, space, actions, True), np.zeros(actions)
    own.draw(3, 15, stream(0))
    for _ in range(2):
        own.see((0.3,) * MAX_DIMS, values)
        own.add(np.arange(actions, dtype=float))
    assert values == pytest.approx(np.arange(actions))
    assert len(own.weights) <= MAX_WEIGHTS


def test_the_scale_of_the_rewards_changes_no_action():
    def actions(scale):
        learner, rng, state, taken = agent(SMALL), stream(0), A, []
        learner.start(state, True, rng)
        for _ in range(60):
            taken.append(learner.act(state, True, rng))
            after = (A, B, C, D)[taken[-1]]
            learner.learn(state, taken[-1], scale * (after[0] - 0.8), after, False, True, rng)
            state = after
        return taken

    assert actions(2.0**-30) == actions(1.0) == actions(2.0**30)
    assert len(set(actions(1.0))) == 4


def test_it_comes_near_the_optimum_of_a_maze():
    trainer = play("env=maze3 agent=multiscale protocol.total_steps=60000", compiled=True)
    assert table(trainer).query("is_test").steps[-300:].mean() < 1.15 * 28.22


def test_the_coarsest_tiling_may_not_be_the_finer():
    with pytest.raises(UserError, match=r"agent\.coarsest=18 is above agent\.finest=17"):
        job("agent=multiscale agent.coarsest=18")
