"""Bands, performance profiles and the probability of improvement."""

import numpy as np
import pandas as pd
import pytest
from reports import only_comparison
from scipy import stats
from support import ENVS, adaptrl

from adaptrl.analysis import intervals
from adaptrl.analysis.limits import limits
from adaptrl.analysis.statistics import stratified_iqm


def scores(shift):
    """40 seeds on each of three envs, with many ties."""
    noise = np.sin(np.arange(120).reshape(40, 3) * (1.3 + shift)) ** 2 * [0.6, 0.9, 0.4]
    return np.round(np.clip(noise + [shift, 0.05, 0.5 - shift], 0, 1), 1).T  # noqa: RUF005


# The expected values are what rliable 1.2.0 gives for these scores, by `create_performance_profile`
# and by `get_interval_estimates` with `probability_of_improvement`. Our intervals are wider.
def test_the_profile_is_rliables():
    value, *ends = intervals.profile(scores(0.2), np.array([0, 0.25, 0.5, 0.75]))
    assert value == pytest.approx([1.0, 0.825, 0.4333333333, 0.1583333333])
    theirs = [[1.0, 0.758, 0.342, 0.1], [1.0, 0.883, 0.525, 0.225]]
    assert np.array(ends) == pytest.approx(np.array(theirs), abs=0.035)
    exact = stats.binomtest(99, 120).proportion_ci()
    assert [ends[0][1], ends[1][1]] == pytest.approx([exact.low, exact.high])


def test_the_probability_of_improvement_and_the_iqm_are_rliables():
    value, *ends = intervals.improvement(scores(0.2), scores(0))
    assert value == pytest.approx(0.4713541667)
    assert 0.37 < ends[0] < 0.4069 and 0.5383 < ends[1] < 0.57
    assert stratified_iqm(scores(0.2))[0] == pytest.approx(0.4966666667)


def test_each_env_weighs_the_same_whatever_its_seeds():
    ours, theirs = [np.ones(2), np.arange(9.0)], [np.zeros(5), np.array([4.0, 20, 30])]
    second = stats.mannwhitneyu(ours[1], theirs[1]).statistic / 27
    assert intervals.improvement(ours, theirs).value == pytest.approx((1 + second) / 2)
    assert intervals.profile(ours, np.array([5])).value == pytest.approx([(0 + 3 / 9) / 2])


@pytest.mark.parametrize(("envs", "seeds"), [(2, 3), (3, 3), (2, 5), (5, 1), (3, 7), (4, 4)])
def test_the_iqm_over_envs_is_the_trimmed_mean_of_all_scores(envs, seeds):
    found = np.random.default_rng(0).random((envs, seeds))
    assert stratified_iqm(found)[0] == pytest.approx(stats.trim_mean(found, 0.25, axis=None))


@pytest.mark.parametrize("seeds", [2, 3, 5, 10, 30])
def test_a_band_covers_the_true_mean_at_its_level(seeds):
    _, low, high = intervals.mean(np.random.default_rng(0).normal(size=(seeds, 4000)))
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(0.95, abs=0.015)


def test_a_band_is_cut_to_the_limits():
    assert intervals.mean(np.array([500.0, 500, 200]), (1, 500)) == (400, 1, 500)


@pytest.mark.parametrize("seeds", [2, 3, 10])
def test_profiles_and_improvements_cover_the_truth_at_their_level(seeds):
    rng, thresholds, covered = np.random.default_rng(0), np.array([0.05, 0.5, 0.9]), []
    for ours, theirs in rng.random((300, 2, 2, seeds)):
        found = intervals.profile(ours, thresholds), intervals.improvement(ours + 0.5, theirs)
        truths = 1 - thresholds, 0.875
        pairs = zip(found, truths, strict=True)
        covered.append(np.hstack([(e.low <= truth) & (truth <= e.high) for e, truth in pairs]))
    assert np.mean(covered, axis=0).min() >= 0.95


@pytest.mark.parametrize(
    "env",
    [*ENVS, "Acrobot-v1", "Blackjack-v1", "CliffWalking-v1", "FrozenLake-v1", "MountainCar-v0",
     "MountainCarContinuous-v0", "Pendulum-v1", "Taxi-v4"],
)  # fmt: skip
def test_every_episode_lies_within_its_envs_limits(env, uncompiled_here):
    protocol = "protocol.episodes=4 protocol.tests=0 protocol.max_steps=25"
    adaptrl(f"env={env} agent=grid_q agent.exploration=1 {protocol} workers=1")
    (run,) = only_comparison("runs").runs
    returns = pd.read_parquet(run.folders[0].path / "episodes").total_reward
    least, most = limits(run, "total_reward")
    assert -np.inf < least <= returns.min() <= returns.max() <= most < np.inf
    if env in ("gymnasium", "cart_pole_v1"):
        assert (least, most) == (1, 25)
