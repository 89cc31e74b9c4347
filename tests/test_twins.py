"""The compiled twins, held against their originals in Gymnasium."""

import gymnasium
import numpy as np
import pytest
from scipy import stats
from support import AGENTS, TWINS, adaptrl, job

import adaptrl as api
from adaptrl.core.rng import stream
from adaptrl.core.schema import values

# How far to each side of zero the original's own state is drawn. It reaches past every limit.
REACH = {
    "cart_pole_v1": [2.6, 4, 0.25, 4],
    "mountain_car_v0": [1.2, 0.07],
    "acrobot_v1": [np.pi, np.pi, 4 * np.pi, 9 * np.pi],
    "pendulum_v1": [10, 8],
}


def observed(original):
    """The observation of the original's state, before it is rounded to float32."""
    angles = {"Acrobot-v1": 2, "Pendulum-v1": 1}.get(original.spec.id, 0)
    circles = [f(angle) for angle in original.state[:angles] for f in (np.cos, np.sin)]
    return (*circles, *original.state[angles:])


@pytest.mark.parametrize("line", [*TWINS, "pendulum_v1 env.actions=7"])
def test_from_the_same_state_both_take_the_same_step(line):
    made, draw = job(f"env={line}"), np.random.default_rng(0)
    twin, original = made.env.build(), gymnasium.make(made.env.original).unwrapped
    actions = made.space.encoding.arrays() or range(made.space.actions)
    reach, endings = np.array(REACH[made.names["env"]]), set()
    for state in draw.uniform(-reach, reach, (1000, len(reach))):
        original.reset(seed=0)
        original.state, action = state, int(draw.integers(len(actions)))
        after, reward, terminal = twin.step(observed(original), action, None)
        theirs = original.step(actions[action])
        assert [*after, reward] == pytest.approx([*theirs[0], theirs[1]], rel=2e-7, abs=2e-7)
        assert terminal == theirs[2]
        endings.add(terminal)
    assert endings == {False, "pendulum" not in line}


@pytest.mark.parametrize("name", TWINS)
def test_both_start_alike(name):
    twin, rng = job(f"env={name}").env.build(), stream(0)
    original = gymnasium.make(TWINS[name])
    ours = np.array([twin.reset(rng) for _ in range(2000)])
    theirs = np.array([original.reset(seed=seed)[0] for seed in range(2000)])
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 0.001
    assert np.ptp(ours, axis=0) == pytest.approx(np.ptp(theirs, axis=0), rel=0.01)


@pytest.mark.parametrize("name", TWINS)
def test_both_have_one_space_one_protocol_and_the_same_defaults(name):
    for agent in AGENTS:
        choices = "env.actions=3" if name == "pendulum_v1" else ""  # the twin has no real ones
        twin, original = (job(f"env={env} agent={agent} {choices}") for env in (name, TWINS[name]))
        assert values(twin.agent) == values(original.agent)
    assert (twin.space, twin.env.metric) == (original.space, original.env.metric)
    assert twin.protocol == original.protocol
    assert twin.protocol.max_steps == gymnasium.spec(TWINS[name]).max_episode_steps
    assert original.env.in_python and not twin.env.in_python


@pytest.mark.parametrize("name", TWINS)
def test_an_agent_of_a_twin_is_evaluated_in_the_original(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    adaptrl(f"env={name} agent=grid_q protocol.episodes=300")
    home, away = (api.evaluate("runs", *env, episodes=20) for env in ([], [f"env={TWINS[name]}"]))
    assert not home.total_reward.equals(away.total_reward) or home.total_reward.nunique() == 1
    assert home.total_reward.mean() == pytest.approx(away.total_reward.mean(), rel=0.4)
