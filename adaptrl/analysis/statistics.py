"""Estimates and significance tests. A sample holds one number, or one curve, for each seed.

A result that the data cannot give is None, never NaN.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # it loads `stats`, which is slow, only on first use

from adaptrl.core.arrays import Array

ALPHA = 0.05
RESAMPLES = 1999
ROUNDING = 1e-12  # a relative spread below this is no spread

Limits = tuple[float, float]  # the least and the greatest value that is possible
UNLIMITED = -math.inf, math.inf


class Summary(NamedTuple):
    """The descriptive statistics of one sample, with their 95% intervals."""

    seeds: int
    mean: float
    sd: float | None
    ci_low: float | None  # Student's t, 95%
    ci_high: float | None
    median: float
    iqm: float  # the mean without the lowest and the highest quarter of the seeds
    iqm_low: float | None  # 95%, by the bootstrap
    iqm_high: float | None


class Anova(NamedTuple):
    """The result of an analysis of variance."""

    F: float
    df_between: int
    df_within: float
    p: float


class Contrast(NamedTuple):
    """A sample's mean minus the baseline's."""

    difference: float
    ci_low: float | None = None  # 95%, for this contrast alone
    ci_high: float | None = None
    p: float | None = None  # corrected for all the contrasts
    paired: bool = False


def half_width(values: Array) -> Array:
    """The half-width of Student's 95% interval of the mean over axis 0. It needs two seeds."""
    seeds = len(values)
    standard_error = values.std(axis=0, ddof=1) / np.sqrt(seeds)
    return np.asarray(scipy.stats.t.ppf(1 - ALPHA / 2, seeds - 1) * standard_error)


def summarise(values: Array) -> Summary:
    """The descriptive statistics of a sample. With one seed, there is no sd and no interval."""
    mean = float(values.mean())
    median = float(np.median(values))
    iqm = stratified_iqm([values])
    if len(values) == 1:
        return Summary(1, mean, None, None, None, median, *iqm)
    sd = float(values.std(ddof=1))
    half = float(half_width(values))
    return Summary(len(values), mean, sd, mean - half, mean + half, median, *iqm)


def stratified_iqm(
    strata: Sequence[Array], limits: Limits = UNLIMITED
) -> tuple[float, float | None, float | None]:
    """The interquartile mean of several samples of equal weight, and the ends of its 95% interval.

    The bootstrap resamples within each stratum (Agarwal and others, 2021). As in their code, the
    mean drops the weight of ⌊n/4⌋ whole scores at each end. The interval is clipped to `limits`.
    """
    count = sum(map(len, strata))
    trimmed = count // 4
    weights = np.concatenate([np.full(len(s), count / len(strata) / len(s)) for s in strata])

    def iqm(pooled: Array) -> Array:
        order = np.argsort(pooled, axis=-1)
        edges = np.clip(np.cumsum(weights[order], axis=-1), trimmed, count - trimmed)
        shares = np.diff(edges, prepend=trimmed, axis=-1)
        return np.asarray(np.average(np.take_along_axis(pooled, order, -1), -1, shares))

    estimate = float(iqm(np.concatenate(strata)))
    seeds = min(map(len, strata))
    if seeds < 2:
        return estimate, None, None
    rng = np.random.default_rng(0)
    resamples = np.hstack([rng.choice(s, (RESAMPLES, len(s))) for s in strata])
    iqms = np.concatenate([iqm(batch) for batch in np.array_split(resamples, 8)])  # spares memory
    ends = np.quantile(iqms, [ALPHA / 2, 1 - ALPHA / 2])
    # The bootstrap takes the seeds' spread for exact, so with few it covers far less than 95%.
    # Its interval is therefore stretched, as Student's t stretches the normal one.
    stretch = scipy.stats.t.ppf(1 - ALPHA / 2, seeds - 1) / scipy.stats.norm.ppf(1 - ALPHA / 2)
    stretch *= math.sqrt(seeds / (seeds - 1))
    low, high = np.clip(estimate + stretch * (ends - estimate), *limits)
    return estimate, float(low), float(high)


def varies(sample: Array) -> bool:
    """Whether the seeds of a sample differ by more than rounding errors."""
    return bool(np.ptp(sample, axis=0).max() > ROUNDING * np.abs(sample).max())


def why_untestable(samples: Sequence[Array]) -> str | None:
    """A sentence on why an analysis of variance cannot compare these samples, or None."""
    if len(samples) < 2:
        return "There is one setting, so there is nothing to compare."
    if all(len(sample) == 1 for sample in samples):
        return "Each setting has one seed, and a test needs at least two."
    if any(varies(sample) for sample in samples):
        return None
    if varies(np.concatenate(samples)):
        return "The settings differ, but their seeds do not, and a test needs some variance."
    return "Every seed of every setting has the same value, so there is no difference to test."


def anova(samples: Sequence[Array]) -> Anova | None:
    """The one-way analysis of variance, which assumes that all samples have equal variances."""
    if why_untestable(samples):
        return None
    result = scipy.stats.f_oneway(*samples)
    within = sum(map(len, samples)) - len(samples)
    # Equal means can leave F a rounding error below zero, where SciPy has no p.
    ratio = max(float(result.statistic), 0.0)
    return Anova(ratio, len(samples) - 1, within, float(result.pvalue) if ratio else 1.0)


def curve_anova(samples: Sequence[Array]) -> dict[str, Anova]:
    """A randomised two-way ANOVA, after Piater, Cohen, Zhang and Atighetchi (1998).

    Each sample is (seeds, points). The effects are `setting` (do the curves differ in height?) and,
    given two points or more, `interaction` (do they differ in shape?). The points of a curve depend
    on each other, so p comes from shuffling whole curves among the settings.

    Piater et al. divide both effects by one error term. A shuffle then moves a true effect into
    that term, and the other effect seems real too. Here each effect has a separate error term, as
    in a split-plot design.
    """
    if why_untestable(samples):
        return {}
    curves = np.concatenate(samples)
    negligible = np.sum(curves**2) * ROUNDING**2
    curves = curves - curves.mean(axis=0)  # the effect of training, which no shuffle changes
    seeds, points = curves.shape
    counts = np.array([len(sample) for sample in samples])
    starts = np.cumsum(counts) - counts
    heights = curves.mean(axis=1, keepdims=True)
    shapes = curves - heights
    if points > seeds:  # a rotation keeps all sums of squares, in fewer columns
        shapes = np.transpose(np.linalg.qr(shapes.T, mode="r"))
    rng = np.random.default_rng(0)
    orders = [np.arange(seeds), *(rng.permutation(seeds) for _ in range(RESAMPLES))]

    def squares_between(rows: Array) -> float:
        return float(np.sum((1 / counts) @ np.add.reduceat(rows, starts) ** 2))

    def test(deviations: Array, df: int) -> Anova:
        df_between = (len(samples) - 1) * df
        df_within = (seeds - len(samples)) * df
        total = np.sum(deviations**2)
        if total <= negligible:  # all curves are alike in this respect
            return Anova(0.0, df_between, df_within, 1.0)
        between = np.array([squares_between(deviations[order]) for order in orders])
        observed = between[0]
        # The total is the same in every shuffle, so F rises with its numerator.
        p = np.mean(between >= observed - total * 1e-9)
        within = max(total - observed, total * ROUNDING)
        ratio = observed / df_between / (within / df_within)
        return Anova(float(ratio), df_between, df_within, float(p))

    effects = {"setting": test(heights, 1)}
    if points > 1:
        effects["interaction"] = test(shapes, points - 1)
    return effects


def least_shuffled_p(counts: Sequence[int]) -> float:
    """The smallest p that `curve_anova` can give for settings with these numbers of seeds.

    That is the chance that a shuffle keeps the seeds of each setting together.
    """
    swaps = Counter(counts).values()  # settings with equally many seeds can change places
    return math.prod(map(math.factorial, [*counts, *swaps])) / math.factorial(sum(counts))


def against_baseline(
    samples: Sequence[Array], baseline: Array, paired: Sequence[bool] = ()
) -> list[Contrast]:
    """Test each sample against a baseline, with Holm's correction.

    A sample that `paired` marks gets a paired t-test, and any other gets Welch's.
    """
    contrasts = [
        _paired(sample, baseline) if is_paired else _welch(sample, baseline)
        for sample, is_paired in itertools.zip_longest(samples, paired)
    ]
    tested = sorted((c.p, i) for i, c in enumerate(contrasts) if c.p is not None)
    corrected = 0.0
    for rank, (p, i) in enumerate(tested):
        corrected = min(max(corrected, p * (len(tested) - rank)), 1.0)
        contrasts[i] = contrasts[i]._replace(p=corrected)
    return contrasts


def _paired(sample: Array, baseline: Array) -> Contrast:
    differences = sample - baseline
    mean = float(differences.mean())
    if np.ptp(differences) <= ROUNDING * np.abs([sample, baseline]).max():
        return Contrast(mean, paired=True)
    half = float(half_width(differences))
    p = float(scipy.stats.ttest_rel(sample, baseline).pvalue)
    return Contrast(mean, mean - half, mean + half, p, paired=True)


def _welch(sample: Array, baseline: Array) -> Contrast:
    difference = float(sample.mean() - baseline.mean())
    if min(len(sample), len(baseline)) < 2 or not (varies(sample) or varies(baseline)):
        return Contrast(difference)
    # SciPy's ttest_ind warns of a sample without spread, as at the cap, which is no fault here.
    squared_errors = np.array([x.var(ddof=1) / len(x) for x in (sample, baseline)])
    standard_error = np.sqrt(squared_errors.sum())
    df = squared_errors.sum() ** 2 / np.sum(
        squared_errors**2 / [len(sample) - 1, len(baseline) - 1]
    )
    half = float(scipy.stats.t.ppf(1 - ALPHA / 2, df) * standard_error)
    p = float(2 * scipy.stats.t.sf(abs(difference) / standard_error, df))
    return Contrast(difference, difference - half, difference + half, p)
