"""Actions that are real numbers: who gets them, how `multiscale` learns them, and each command."""

import math
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from own_code import train
from plain_agents import interrupt
from support import AGENTS, adaptrl, assert_same_results, job, light, only_run, rewrite_arrays

import adaptrl as api
from adaptrl.agents.heads import LOG_CURVATURE_RATE, MAX_SCALED_ERROR, new_head
from adaptrl.core.actions import Reals
from adaptrl.core.arrays import records
from adaptrl.core.errors import UserError
from adaptrl.core.rng import stream

pytestmark = pytest.mark.usefixtures("nothing_new_compiled")

SHORT = "protocol.max_steps=5 protocol.max_test_steps=5 protocol.episodes=14 protocol.tests=1"
PENDULUM = f"env=Pendulum-v1 {light('multiscale')} {SHORT}"
REACHER = f"env=Reacher-v5 {light('multiscale')} {SHORT}"


def env_with(actions, dims=1):
    env = gymnasium.Env()
    env.observation_space, env.action_space = spaces.Box(0, 1, (dims,)), actions
    return env


def parabolas(typical_error, exploration=0.0, noise=0.0, persistence=0.0):
    """A head for two axes, whose errors have long had this size."""
    space = job("env=Reacher-v5 agent=multiscale").space
    head = new_head(space, 0.8, exploration, 0.5, noise, persistence)
    head.errors[0].typical, head.errors[0].updates = typical_error, 10**6
    return head


def step_with(action):
    step = records(1, action=("f4", (2,)))[0]
    step.action[:] = action
    return step


@pytest.mark.parametrize("name", AGENTS)
def test_only_multiscale_gets_real_actions_and_the_others_refuse_them(name):
    assert job(f"env=Pendulum-v1 agent={name}").space.has_real_actions == (name == "multiscale")
    if name != "multiscale":
        with pytest.raises(UserError, match="chooses among numbered actions"):
            job(f"env=Pendulum-v1 agent={name} env.actions=real")


@pytest.mark.parametrize("env", ["Pendulum-v1", "Hopper-v5"])
def test_a_box_that_is_cut_has_the_defaults_of_a_small_task(env):
    cut = job(f"env={env} agent=multiscale env.actions=3")
    assert not cut.space.has_real_actions
    assert cut.agent == job("env=CartPole-v1 agent=multiscale").agent


def test_whole_numbers_stay_choices():
    agent = api.make_agent("multiscale", env_with(spaces.Box(0, 4, (1,), int)), tilings=2)
    assert len(agent.q_values([0.5])) == 3


def test_an_action_loses_its_curvature_times_the_square_of_its_gap():
    values = np.array([10.0, 0.5, 3.0, 0.0, math.log(2)])  # the second peak counts as 1
    found = parabolas(4.0).value(values, step_with([0.0, 0.75]))
    assert found == pytest.approx(10 - 4 * (0.5**2 + 2 * 0.25**2))


@pytest.mark.parametrize(
    ("error", "surprise"), [(2.0, 1.0), (-1.0, -0.5), (99.0, MAX_SCALED_ERROR)]
)
def test_a_surprise_moves_each_peak_along_its_gap_and_bends_its_parabola(error, surprise):
    head, values, changes = parabolas(2.0), np.zeros(5), np.zeros(5)
    step, gaps = step_with([0.5, -0.25]), np.array([0.5, -0.25])
    target = head.value(values, step) + error
    assert head.share_error(values, step, target, 0.1, changes) == pytest.approx(error)
    expected = [error, *(0.5 * surprise * gaps), *(-LOG_CURVATURE_RATE * surprise * gaps**2)]
    assert changes == pytest.approx(0.1 * np.array(expected), rel=1e-3)


def test_a_peak_beyond_the_bounds_only_ever_comes_back():
    head, changes = parabolas(1.0), np.zeros(5)
    values, step = np.array([0.0, 1.5, -1.5, 0.0, 0.0]), step_with([0.5, -0.5])
    head.share_error(values, step, -9.0, 0.1, changes)
    assert changes[1:3].tolist() == [0, 0]
    head.share_error(values, step, 9.0, 0.1, changes)
    assert changes[1] < 0 < changes[2]


def test_each_axis_explores_by_itself_and_only_while_learning():
    values, rng = np.array([0.0, 0.25, -2.0, 0.0, 0.0]), stream(0)
    noisy, holding = parabolas(1.0, noise=0.2), parabolas(1.0, exploration=0.5)
    assert noisy.act(values, False, 1.0, 1, rng) == (0.25, -1.0)
    actions = np.array([noisy.act(values, True, 0.25, 1, rng) for _ in range(1000)])
    assert actions[:, 0].std() == pytest.approx(0.2 * math.sqrt(0.25), rel=0.1)
    assert actions[:, 1].min() == -1
    held = np.array([holding.act(values, True, 1.0, 1, rng) for _ in range(1000)]) != (0.25, -1)
    assert held.all(axis=1).mean() == pytest.approx(0.5**2, abs=0.05)


def test_noise_that_persists_is_no_larger():
    head, rng = parabolas(1.0, noise=0.1, persistence=0.7), stream(0)
    xs = np.array([head.act(np.zeros(5), True, 1.0, 1, rng)[0] for _ in range(2000)])
    assert (xs.std(), np.corrcoef(xs[1:], xs[:-1])[0, 1]) == pytest.approx((0.1, 0.7), rel=0.1)


def test_the_ends_of_an_axis_are_exactly_the_envs_bounds():
    reals, numbers = Reals((0.1, -3.0), (0.7, 5.0)), np.zeros(2)
    for action, expected in ((-1.0, 1.0), [0.1, 5.0]), ((1.0, 0.0), [0.7, 1.0]):
        reals.post(action, numbers)
        assert numbers.tolist() == pytest.approx(expected, abs=1e-15)
        assert 0.1 <= numbers[0] <= 0.7


def aim(scale=1.0, steps=1500):
    """An agent that is paid for hitting a point, which depends on the state."""
    box = spaces.Box(np.float32([[0, -8]]), np.float32([[1, 8]]))
    agent = api.make_agent("multiscale", env_with(box), tilings=4, replay=2, early_replay=0)
    for n in range(steps):
        state = [0.1 + 0.8 * (n % 2)]
        action = agent.act(state, learning=True)
        assert box.contains(action)
        miss = (action[0] - [state[0], 3.0]) / [1, 16]
        agent.learn(state, action, -scale * float(miss @ miss), state, True, False)
    return agent


def test_it_finds_actions_that_no_few_choices_would_offer_and_is_saved_with_them():
    aim().save("mine.npz")
    agent = api.load_agent("mine.npz")
    for x in 0.1, 0.9:
        assert (np.abs(agent.act([x]) - [[x, 3.0]]) < [0.08, 1.2]).all()
    with pytest.raises(UserError, match="real numbers, so there is no list of their values"):
        agent.q_values([0.1])


def test_the_scale_of_the_rewards_changes_no_real_action():
    small, large = (aim(scale, steps=40).act([0.1]) for scale in (2.0**-30, 2.0**30))
    assert np.array_equal(small, large) and small[0, 1] != 0


def test_values_that_have_diverged_give_the_env_no_nan():
    head = parabolas(1.0, noise=0.1)
    assert head.allows(np.array(head.act(np.full(5, math.nan), True, 1, 1, stream(0))))


@pytest.mark.parametrize("line", [PENDULUM, REACHER], ids=["axes", "directions"])
def test_a_run_resumes_and_is_evaluated(line, monkeypatch, capsys):
    monkeypatch.setattr("adaptrl.core.scale_review.LEAST_STEPS", 10)
    monkeypatch.setattr("adaptrl.agents.multiscale.FIRST_RESCALING", 20)
    monkeypatch.setattr("adaptrl.agents.multiscale.SD_STATES", 8)
    unbroken = train(f"{line} out=unbroken").run[0]
    with monkeypatch.context() as patch:
        patch.setattr("adaptrl.engine.trainer.MAX_TURN_STEPS", 5)
        interrupt(line, after=11)
    adaptrl(line)
    assert "resumes from" in capsys.readouterr().err
    assert_same_results(only_run("runs"), Path(unbroken))
    assert api.evaluate(unbroken, episodes=3).total_reward.nunique() == 3


def test_a_stored_action_beyond_the_bounds_is_refused():
    run = Path(train(PENDULUM).run[0])
    rewrite_arrays(run / "agents/seed_0000.npz", {"head.holds.action": np.array([7.0])})
    with pytest.raises(UserError, match=r"seed_0000\.npz"):
        api.load_agent(run)


def test_it_is_shown(few_pixels, rough_pictures):
    run = Path(train(REACHER).run[0])
    adaptrl("show --trust-code", run)
    drawn = {path.stem for path in Path("runs/show").rglob("*.png")}
    assert {"values", "tilings", "relevance"} <= drawn


def test_real_actions_meet_their_rivals_choices_in_one_table(no_report_pictures):
    adaptrl(PENDULUM)
    adaptrl(f"{PENDULUM} env.actions=3")
    adaptrl(f"env=Pendulum-v1 agent=cmac {SHORT}")
    adaptrl("report")
    summary = pd.read_csv("runs/report/summary.csv")
    assert (summary.run.nunique(), summary.env.nunique()) == (3, 1)


def test_it_is_tuned_with_real_actions(no_report_pictures):
    adaptrl(f"tune {PENDULUM} --trials 2 --confirm 0 seeds=1 workers=1")
    configs = list(Path("runs").rglob("config.yaml"))
    assert len(configs) > 1 and all("actions: real" in path.read_text() for path in configs)


@pytest.mark.parametrize("name", AGENTS)
def test_only_multiscale_takes_over_32_dimensions(name):
    env = env_with(spaces.Discrete(2), dims=33)
    if name == "multiscale":
        assert api.make_agent(name, env, tilings=2).act([0.5] * 33) == 0
    else:
        with pytest.raises(UserError, match=f"33 dimensions, and agent={name} takes at most 32"):
            api.make_agent(name, env)
