"""The statistics, against SciPy, statsmodels and worked examples."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multitest import multipletests

from adaptrl.analysis import studentized_range
from adaptrl.analysis.posthoc import groups, letters, posthoc
from adaptrl.analysis.statistics import (
    against_baseline,
    anova,
    curve_anova,
    stratified_iqm,
    summarise,
)

RNG = np.random.default_rng(1)
UNEQUAL = [RNG.normal(mean, 1, count) for mean, count in ((2, 4), (0, 7), (0.5, 3), (3, 5), (1, 1))]
PAIRS = list(itertools.combinations(range(len(UNEQUAL)), 2))


def cell_means_model(samples):
    names = np.repeat(np.arange(len(samples)), [len(sample) for sample in samples])
    return ols("y ~ 0 + C(g)", pd.DataFrame({"y": np.concatenate(samples), "g": names})).fit()


def contrast(a, b):
    return np.eye(len(UNEQUAL))[a] - np.eye(len(UNEQUAL))[b]


@pytest.mark.parametrize(("means", "df"), [(2, 1), (3, 4), (10, 90), (200, 2), (200, 1800)])
def test_the_studentized_range_is_scipys(means, df):
    q = np.array([0, 0.5, 2, 3.5, 5, 7, 30])
    expected = stats.studentized_range.sf(q, means, df)
    assert studentized_range.tail(q, means, df) == pytest.approx(expected, abs=1e-6)


def test_the_far_tail_of_the_range_of_two_is_students():
    q = np.array([10.0, 20, 100])
    expected = 2 * stats.t.sf(q / np.sqrt(2), 18)
    assert studentized_range.tail(q, 2, 18) == pytest.approx(expected, rel=1e-6, abs=0)


def test_anova_is_that_of_statsmodels():
    model = cell_means_model(UNEQUAL)
    assert anova(UNEQUAL) == pytest.approx((model.fvalue, 4, 15, model.f_pvalue))


def test_equal_means_give_a_p_of_one():
    sample = np.array([0.1, 0.7, 0.2])
    assert anova([sample, sample[::-1], np.roll(sample, 1)]).p == pytest.approx(1)


def test_tukey_is_scipys():
    samples = UNEQUAL[:-1]  # SciPy wants two seeds in each
    assert posthoc(samples)["tukey"] == pytest.approx(stats.tukey_hsd(*samples).pvalue, abs=1e-6)


def test_bonferroni_is_that_of_statsmodels():
    model = cell_means_model(UNEQUAL)
    raw = [float(model.t_test(contrast(*pair)).pvalue) for pair in PAIRS]
    p = posthoc(UNEQUAL)["bonferroni"]
    assert [p[pair] for pair in PAIRS] == pytest.approx(multipletests(raw, method="bonferroni")[1])


def test_scheffe_refers_the_f_of_a_contrast_to_all_contrasts():
    model = cell_means_model(UNEQUAL)
    ratios = np.array([float(model.f_test(contrast(*pair)).fvalue) for pair in PAIRS])
    p = posthoc(UNEQUAL)["scheffe"]
    assert [4 * stats.f.isf(p[pair], 4, 15) for pair in PAIRS] == pytest.approx(ratios)


def test_newman_keuls_is_the_stepwise_procedure_of_the_textbooks():
    critical = {2: 2.950, 3: 3.578, 4: 3.958, 5: 4.232}  # q at 5%, with 20 degrees of freedom

    def alike(means, error, low, high):
        if low == high:
            return set()
        if (means[high] - means[low]) / error < critical[high - low + 1]:
            return set(itertools.combinations(range(low, high + 1), 2))
        return alike(means, error, low + 1, high) | alike(means, error, low, high - 1)

    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(60):
        samples = sorted(rng.normal(rng.normal(0, 1, (5, 1)), 1, (5, 5)), key=np.mean)
        error = np.sqrt(np.var(samples, axis=1, ddof=1).mean() / 5)
        expected = alike(np.mean(samples, axis=1), error, 0, 4)
        p = posthoc(samples[::-1])["snk"][::-1, ::-1]
        assert {pair for pair in PAIRS if p[pair] >= 0.05} == expected
        outcomes.add(len(expected))
    assert len(outcomes) > 5


def test_newman_keuls_finds_nothing_inside_a_range_that_does_not_differ():
    # The standard error is 1: 3.2 would do for two means (3.08), but not for three (3.77).
    noise = np.array([-3, -1, 0, 1, 3.0])
    p = posthoc([noise, noise + 3.2, noise + 3.3])["snk"]
    assert p[0, 1] == pytest.approx(stats.studentized_range.sf(3.3, 3, 12), abs=1e-6)


def test_groups_are_the_stretches_that_do_not_differ():
    means = np.array([9, 1, 0, 2])
    p = np.where(abs(means - means[:, None]) > 1, 0.01, 0.5)
    assert groups(p, [2, 1, 3, 0]) == [[2, 1], [1, 3], [0]]
    assert letters(p, [2, 1, 3, 0]) == ["c", "ab", "a", "b"]


def test_many_groups_are_numbered():
    means = np.arange(40)
    names = letters(np.where(abs(means - means[:, None]) > 5, 0.01, 0.5), range(40))
    assert (names[0], names[10], names[39]) == ("1", "6–11", "35")


@pytest.mark.parametrize("points", [4, 12])
def test_the_curve_anova_has_the_f_of_a_split_plot_design(points):
    rng = np.random.default_rng(0)
    samples = [rng.normal(size=(seeds, points)).cumsum(axis=1) for seeds in (2, 4, 3)]
    rows = [
        (g, f"{g}-{n}", t, y)
        for g, own in enumerate(samples)
        for n, curve in enumerate(own)
        for t, y in enumerate(curve)
    ]
    frame, found = pd.DataFrame(rows, columns=["g", "seed", "t", "y"]), curve_anova(samples)
    heights = stats.f_oneway(*(sample.mean(axis=1) for sample in samples))
    assert found["setting"][:3] == pytest.approx((heights.statistic, 2, 6))
    without, whole = (ols(f"y ~ C(seed) + C(t){more}", frame).fit() for more in ("", "+ C(g):C(t)"))
    shapes = anova_lm(without, whole).iloc[1]
    assert found["interaction"][:3] == pytest.approx((shapes.F, shapes.df_diff, shapes.df_resid))


@pytest.mark.parametrize(
    ("effect", "shift"),
    [("interaction", np.full(10, 2)), ("interaction", np.full(10, 5)),
     ("setting", np.linspace(-5, 5, 10))],
)  # fmt: skip
def test_one_effect_raises_no_false_alarms_in_the_other(effect, shift, monkeypatch):
    monkeypatch.setattr("adaptrl.analysis.statistics.RESAMPLES", 79)
    rng, alarms = np.random.default_rng(0), []
    for _ in range(800):
        one, other = 0.6 * rng.normal(size=(2, 10, 1)) + 0.8 * rng.normal(size=(2, 10, 10))
        alarms.append(curve_anova([one, other + shift])[effect].p <= 0.05)
    assert 0.03 <= np.mean(alarms) <= 0.07


def test_the_curve_anova_approaches_the_p_of_all_possible_shuffles():
    curves = np.random.default_rng(3).normal(size=(8, 5)).cumsum(axis=1)
    curves[:4] += 0.6 * np.arange(5)

    def ratios(a, b):
        own = [(x.mean(axis=1, keepdims=True), x - x.mean(axis=1, keepdims=True)) for x in (a, b)]
        return np.array([
            np.sum((x.mean(axis=0) - y.mean(axis=0)) ** 2) / np.sum(x.var(axis=0) + y.var(axis=0))
            for x, y in zip(*own, strict=True)
        ])  # fmt: skip

    every = [
        ratios(curves[list(chosen)], np.delete(curves, chosen, axis=0))
        for chosen in itertools.combinations(range(8), 4)
    ]
    exact = np.mean(every >= every[0] * (1 - 1e-9), axis=0)
    found = curve_anova([curves[:4], curves[4:]])
    assert [test.p for test in found.values()] == pytest.approx(exact, abs=0.03)


def test_crossing_curves_differ_in_shape_but_not_in_height():
    noise, slope = np.random.default_rng(0).normal(size=(8, 10)), np.linspace(-3, 3, 10)
    found = curve_anova([noise + slope, noise - slope])
    assert found["interaction"].p < 0.01 and found["setting"].p == 1


def test_contrasts_are_welchs_with_holms_correction():
    baseline, *samples = UNEQUAL
    *found, single = against_baseline(samples, baseline)
    expected = [stats.ttest_ind(sample, baseline, equal_var=False) for sample in samples[:-1]]
    corrected = multipletests([test.pvalue for test in expected], method="holm")[1]
    for ours, theirs, p in zip(found, expected, corrected, strict=True):
        assert ours[1:4] == pytest.approx((*theirs.confidence_interval(), p))
    assert single == (samples[-1][0] - baseline.mean(), None, None, None, False)


def test_the_bootstrap_interval_is_seeded_and_is_the_exact_one_widened():
    values = np.array([1.0, 2, 4, 8, 16, 100])
    every = np.sort(list(itertools.product(values, repeat=6)))[:, 1:-1].mean(axis=1)
    summary = summarise(values)
    assert summary == summarise(values) and summary.iqm == 7.5
    factor = 2.571 / 1.960 * np.sqrt(6 / 5)  # Student's t for 5 degrees of freedom
    low, high = 7.5 + (np.array([summary.iqm_low, summary.iqm_high]) - 7.5) / factor
    assert np.quantile(every, 0.015) - 0.01 <= low <= np.quantile(every, 0.035)
    assert np.quantile(every, 0.965) <= high <= np.quantile(every, 0.985)


def test_the_aggregate_weighs_envs_alike_and_resamples_within_each():
    equal = np.random.default_rng(0).random((3, 8))
    assert stratified_iqm(equal)[0] == pytest.approx(stats.trim_mean(equal.ravel(), 0.25))
    # Were seeds drawn across envs, their shares would vary, and so would the mean.
    assert stratified_iqm([np.zeros(2), np.ones(30)]) == pytest.approx((0.5, 0.5, 0.5))
    assert stratified_iqm([np.ones(1), np.ones(3)])[1:] == (None, None)
