"""Bootstrap bands, performance profiles and the probability of improvement."""

import numpy as np
import pytest
from scipy import stats

from adaptrl.analysis import bootstrap
from adaptrl.analysis.statistics import stratified_iqm


def scores(shift):
    """40 seeds on each of three envs, with many ties."""
    noise = np.sin(np.arange(120).reshape(40, 3) * (1.3 + shift)) ** 2 * [0.6, 0.9, 0.4]
    return np.round(np.clip(noise + [shift, 0.05, 0.5 - shift], 0, 1), 1).T  # noqa: RUF005


# The expected values are what rliable 1.2.0 gives for these scores, by `create_performance_profile`
# and by `get_interval_estimates` with `probability_of_improvement`. Our intervals are a bit wider.
def test_the_profile_is_rliables():
    value, *ends = bootstrap.profile(scores(0.2), np.array([0, 0.25, 0.5, 0.75]))
    assert value == pytest.approx([1.0, 0.825, 0.4333333333, 0.1583333333])
    theirs = [[1.0, 0.758, 0.342, 0.1], [1.0, 0.883, 0.525, 0.225]]
    assert np.array(ends) == pytest.approx(np.array(theirs), abs=0.01)


def test_the_probability_of_improvement_and_the_iqm_are_rliables():
    value, *ends = bootstrap.improvement(scores(0.2), scores(0))
    assert value == pytest.approx(0.4713541667)
    assert ends == pytest.approx([0.4069, 0.5383], abs=0.008)
    assert stratified_iqm(scores(0.2))[0] == pytest.approx(0.4966666667)


def test_each_env_weighs_the_same_whatever_its_seeds():
    ours, theirs = [np.ones(2), np.arange(9.0)], [np.zeros(5), np.array([4.0, 20, 30])]
    second = stats.mannwhitneyu(ours[1], theirs[1]).statistic / 27
    assert bootstrap.improvement(ours, theirs).value == pytest.approx((1 + second) / 2)
    assert bootstrap.profile(ours, np.array([5])).value == pytest.approx([(0 + 3 / 9) / 2])


@pytest.mark.parametrize("seeds", [1, 2, 3, 10, 30])
def test_a_band_stays_within_the_seeds(seeds):
    curves = np.minimum(np.random.default_rng(0).normal(520, 60, (seeds, 200)), 500)
    value, low, high = bootstrap.mean(curves)
    assert (curves.min(0) <= low).all() and (high <= curves.max(0)).all()
    assert (low <= value).all() and (value <= high).all() and (low < high).any() == (seeds > 1)


@pytest.mark.parametrize(("seeds", "share"), [(3, 0.75), (5, 0.91), (10, 0.945), (30, 0.95)])
def test_how_often_a_band_covers_the_true_mean(seeds, share):
    _, low, high = bootstrap.mean(np.random.default_rng(0).normal(size=(seeds, 2000)))
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(share, abs=0.02)
