"""A report's default tests hold their level. Run as a script, it prints the docs' table."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.oneway import anova_oneway

from adaptrl.analysis import statistics
from adaptrl.analysis.posthoc import groups, letters
from adaptrl.analysis.unequal_spreads import curve_verdicts, games_howell, verdict, welch_anova

COUNTS = [(10,) * 2, (10,) * 6, (3,) * 6, (3,) * 20, (3, 30), (5, 10, 10, 20, 30, 30)]
KINDS = [1, 4, 10, "stuck"]
SAMPLES = [np.random.default_rng(n).normal(n, sd, n + 3) for n, sd in enumerate((1, 5, 0.3))]


def equal_settings(counts, kind, rng, points=()):
    """The first has `kind` times the sd of the others; or in each, a seed in ten gets stuck."""
    samples = [rng.normal(size=(count, *points)) for count in counts]
    if points:
        samples = [sample.cumsum(axis=1) for sample in samples]
    if kind == "stuck":
        return [(x.T + 100 * (rng.random(len(x)) < 0.1)).T for x in samples]
    return [kind * samples[0], *samples[1:]]


def false_alarms(counts, kind, experiments):
    rng = np.random.default_rng(0)
    return np.mean(
        [verdict(equal_settings(counts, kind, rng)).anova.p < 0.05 for _ in range(experiments)]
    )


def false_alarms_of_curves(counts, kind, experiments):
    rng = np.random.default_rng(0)
    found = [curve_verdicts(equal_settings(counts, kind, rng, [10])) for _ in range(experiments)]
    return np.mean([[test.p < 0.05 for test in tests.values()] for tests in found], axis=0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("counts", [(10,) * 6, (3,) * 6, (3, 30)], ids=str)
def test_false_alarms_stay_within_seven_percent(counts, kind):
    assert false_alarms(counts, kind, 500) <= 0.07


def test_so_do_those_for_curves(monkeypatch):
    monkeypatch.setattr(statistics, "RESAMPLES", 39)
    assert false_alarms_of_curves((4, 20), 10, 400).max() <= 0.07


def test_a_stuck_seed_hides_no_difference_among_the_others():
    one, other, stuck = np.random.default_rng(0).normal(size=(3, 10))
    stuck[0] = 1000
    found = verdict([one, other + 3, stuck])
    assert found.anova.p == found.pairs[0, 1] < 0.01
    assert letters(found.pairs, [0, 1, 2]) == ["a", "b", "ab"]


def test_welchs_anova_is_that_of_statsmodels():
    theirs = anova_oneway(SAMPLES, use_var="unequal")
    assert welch_anova(SAMPLES) == pytest.approx((theirs.statistic, *theirs.df, theirs.pvalue))


def test_a_pair_is_welchs_t_as_a_studentized_range_with_the_smaller_samples_freedom():
    t = stats.ttest_ind(SAMPLES[0], SAMPLES[2], equal_var=False).statistic
    expected = stats.studentized_range.sf(abs(t) * np.sqrt(2), 3, 2)
    assert games_howell(SAMPLES)[0, 2] == pytest.approx(expected, abs=1e-6)


def test_settings_without_spread_or_with_one_seed_leave_the_others_a_verdict():
    cap, goal, noisy = np.full(10, 500.0), np.full(10, 20.0), np.arange(100.0, 110)
    found = verdict([cap, cap, goal, noisy, np.ones(1)])
    assert (found.pairs < 0.001).sum(axis=0).tolist() == [2, 2, 3, 3, 0]
    assert verdict([cap[:2], goal[:2], noisy]).pairs[0, 1] > 0.05
    assert verdict([noisy, np.ones(1)]) is None


def test_two_settings_share_a_group_exactly_if_they_do_not_differ():
    rng = np.random.default_rng(0)
    for _ in range(50):
        p = np.minimum(p := rng.random((9, 9)) / 5, p.T) + np.eye(9)
        found = groups(p, rng.permutation(9))
        shared = [[any({a, b} <= set(own) for own in found) for b in range(9)] for a in range(9)]
        assert (shared == (p >= 0.05)).all()


def coverage(seeds, experiments):
    """Of the intervals of the interquartile mean: on one env, and over three."""
    rng = np.random.default_rng(0)
    draws = 0.5 + 0.1 * rng.normal(size=(experiments, 3, seeds))
    ends = [
        (statistics.summarise(own[0])[-2:], statistics.stratified_iqm(own)[1:]) for own in draws
    ]
    return np.mean([[low <= 0.5 <= high for low, high in pair] for pair in ends], axis=0)


def test_the_interval_of_an_interquartile_mean_covers_it_with_few_seeds():
    assert coverage(3, 200).min() >= 0.92


if __name__ == "__main__":
    for counts in COUNTS:
        print(counts, *(f"{false_alarms(counts, kind, 4000):.1%}" for kind in KINDS), sep=" | ")
    statistics.RESAMPLES = 199
    worst = max(false_alarms_of_curves(n, kind, 1000).max() for n in COUNTS for kind in KINDS)
    print(f"curves: at most {worst:.1%}")
    statistics.RESAMPLES = 1999
    print("coverage:", *(f"{n} seeds {coverage(n, 1000)}" for n in (2, 3, 5, 10, 30)))
