"""The directions that `multiscale` learns, and the tilings that cut along them."""

import numpy as np
import pytest
from support import job

from adaptrl.agents.directions import LEAST_RELEVANCE, first_direction, new_directions
from adaptrl.agents.multiscale import Multiscale
from adaptrl.agents.random_tilings import MAX_SPANS, new_tilings
from adaptrl.core.env import Space
from adaptrl.core.rng import stream

CUBE = Space((0.0,) * 4, (1.0,) * 4, 2)


@pytest.mark.parametrize(
    ("env", "has_directions"),
    [
        ("LunarLander-v3", False),
        ("Pendulum-v1", False),
        ("Blackjack-v1", False),
        ("Hopper-v5", True),
    ],
)
def test_only_a_rich_space_has_directions_by_default(env, has_directions):
    assert bool(job(f"env={env} agent=multiscale").agent.directions) == has_directions


@pytest.mark.parametrize("focus", [0.0, 0.5])
def test_each_direction_is_a_gradient_or_an_axis_drawn_by_its_relevance(focus):
    own = new_directions(1, focus, 2000, CUBE)
    own.vectors[:] = np.array([[6.0], [-2.0], [0.0], [0.0]])
    own.choose(stream(0))
    found = np.array([0.75, 0.25, 0, 0])
    assert own.relevance == pytest.approx(LEAST_RELEVANCE / 4 + (1 - LEAST_RELEVANCE) * found)
    is_axis = (own.vectors != 0).sum(axis=0) == 1
    assert own.vectors[:, is_axis].mean(axis=1) == pytest.approx(own.relevance, abs=0.04)
    slope = -3 * (own.relevance[0] / own.relevance[1]) ** focus
    assert own.vectors[0, ~is_axis] == pytest.approx(slope * own.vectors[1, ~is_axis])
    assert 800 < is_axis.sum() < 1200


def test_no_direction_goes_along_an_axis_of_categories():
    own = new_directions(2, 0.0, 50, Space((0.0, -0.5), (1.0, 4.5), 2, categories=(1,)))
    own.choose(stream(0))
    assert own.vectors[0].all() and not own.vectors[1].any()


def test_two_states_share_a_tile_if_they_do_along_each_of_its_directions():
    own, rng = new_tilings(3, CUBE, 2, False, 2), np.random.default_rng(0)
    own.directions.vectors[:] = rng.normal(size=own.directions.vectors.shape)
    own.draw(3, 3, stream(0))
    rows, columns = [4, 5], [1 + first_direction(cut) for cut in range(2)]
    slots = {}
    for state in rng.random((100, 4)):
        places = (state - 0.5) @ own.directions.vectors[:, columns] + MAX_SPANS
        tile = tuple((places * own.density[rows, 1] + own.offsets[rows, 1]).astype(int))
        own.find_tiles(state)
        assert slots.setdefault(tile, own.slots[1]) == own.slots[1]
    assert len(set(slots.values())) == len(slots) > 4


def test_directions_follow_the_value_and_are_measured_in_the_spread_of_the_states(monkeypatch):
    def ramp(agent, state, axis, distance):
        return (state + distance * np.eye(4)[axis]) @ [1, 1, 0, 0]

    monkeypatch.setattr(Multiscale, "shifted_value", ramp)
    settings = job("agent=multiscale agent.tilings=20 agent.directions=2").agent
    agent, states = settings.build(CUBE, stream(0)), np.random.default_rng(0).random((600, 4))
    for state in states:
        agent.memory.add(tuple(state))
    agent.find_directions(stream(0))
    vectors = agent.learner.directions.vectors
    slanted = vectors[:, (vectors != 0).sum(axis=0) > 1]
    assert slanted.size and not slanted[2:].any()
    assert slanted[0] == pytest.approx(slanted[1])
    assert (states @ vectors).std(axis=0) == pytest.approx(0.25, rel=0.2)
