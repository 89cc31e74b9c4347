"""Estimates and tests. The seed is the unit: a sample holds one number, or one curve, a seed.

A result that the data cannot give is None, never NaN.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from adaptrl.core.arrays import Array

ALPHA = 0.05
RESAMPLES = 1999
ROUNDING = 1e-12  # a relative spread below this is no spread


class Summary(NamedTuple):
    seeds: int
    mean: float
    sd: float | None
    ci_low: float | None  # Student's t, 95%
    ci_high: float | None
    median: float
    iqm: float  # the mean without the lowest and the highest quarter of the seeds
    iqm_low: float | None  # percentile bootstrap, 95%
    iqm_high: float | None


class Anova(NamedTuple):
    F: float
    df_between: int
    df_within: int
    p: float


class Contrast(NamedTuple):
    """A sample's mean minus the baseline's."""

    difference: float
    ci_low: float | None = None  # 95%, for this contrast alone
    ci_high: float | None = None
    p: float | None = None  # corrected for all the contrasts


def margin(values: Array) -> Array:
    """Half the width of the 95% interval of the mean over axis 0, which needs two seeds."""
    seeds = len(values)
    error = values.std(axis=0, ddof=1) / np.sqrt(seeds)
    return np.asarray(stats.t.ppf(1 - ALPHA / 2, seeds - 1) * error)


def summarise(values: Array) -> Summary:
    def iqm(sample: Array, axis: int = 0) -> Array:
        return np.asarray(stats.trim_mean(sample, 0.25, axis))

    mean, median = float(values.mean()), float(np.median(values))
    if len(values) == 1:
        return Summary(1, mean, None, None, None, median, mean, None, None)
    half = float(margin(values))
    low, high = stats.bootstrap(
        (values,), iqm, n_resamples=RESAMPLES, batch=500, confidence_level=1 - ALPHA,
        method="percentile", rng=np.random.default_rng(0),
    ).confidence_interval  # fmt: skip
    return Summary(
        len(values), mean, float(values.std(ddof=1)), mean - half, mean + half,
        median, float(iqm(values)), float(low), float(high),
    )  # fmt: skip


def varies(sample: Array) -> bool:
    """Do the seeds of a sample differ?"""
    return bool(np.ptp(sample, axis=0).max() > ROUNDING * np.abs(sample).max())


def why_untestable(samples: Sequence[Array]) -> str | None:
    """A sentence, if an analysis of variance cannot compare these samples."""
    if len(samples) < 2:
        return "There is one setting, so there is nothing to compare."
    if all(len(sample) == 1 for sample in samples):
        return "Each setting has one seed, and a test needs at least two."
    if any(varies(sample) for sample in samples):
        return None
    if varies(np.concatenate(samples)):
        return "The settings differ, but their seeds do not, so there is no noise to test against."
    return "Every seed of every setting has the same value, so there is no difference to test."


def anova(samples: Sequence[Array]) -> Anova | None:
    """The one-way analysis of variance."""
    if why_untestable(samples):
        return None
    result = stats.f_oneway(*samples)
    within = sum(map(len, samples)) - len(samples)
    # Equal means can leave F a rounding error below zero, where SciPy has no p.
    ratio = max(float(result.statistic), 0.0)
    return Anova(ratio, len(samples) - 1, within, float(result.pvalue) if ratio else 1.0)


def curve_anova(samples: Sequence[Array]) -> dict[str, Anova]:
    """The randomised two-way ANOVA of Piater, Cohen, Zhang and Atighetchi (1998).

    Each sample is (seeds, points). F is that of the usual setting × training analysis. Its usual
    distribution does not apply, as the points of a curve depend on each other, so p comes from
    shuffling whole curves among the settings. The effects are `setting` (do the curves differ in
    height?) and, given two points or more, `interaction` (do they differ in shape?).
    """
    if why_untestable(samples):
        return {}
    curves = np.concatenate(samples)
    curves = curves - curves.mean(axis=0)  # the effect of training, which no shuffle changes
    (seeds, points), counts = curves.shape, np.array([len(sample) for sample in samples])
    starts = np.cumsum(counts) - counts
    heights = curves.mean(axis=1, keepdims=True)
    shapes = curves - heights
    if points > seeds:  # a rotation keeps all sums of squares, in fewer columns
        shapes = np.transpose(np.linalg.qr(shapes.T, mode="r"))
    parts = np.hstack([heights * np.sqrt(points), shapes])
    total = np.sum(parts**2)
    df_between = (len(samples) - 1) * np.array([1, max(points - 1, 1)])
    df_within = (seeds - len(samples)) * points

    def ratios(order: Array) -> Array:
        between = (1 / counts) @ np.add.reduceat(parts[order], starts) ** 2
        within = max(total - between.sum(), total * ROUNDING)
        return np.asarray([between[0], between[1:].sum()] / df_between / (within / df_within))

    rng = np.random.default_rng(0)
    observed = ratios(np.arange(seeds))
    shuffled = np.array([ratios(rng.permutation(seeds)) for _ in range(RESAMPLES)])
    as_large = np.sum(shuffled >= observed * (1 - 1e-9) - ROUNDING, axis=0)
    p = (as_large + 1) / (RESAMPLES + 1)
    return {
        effect: Anova(float(observed[i]), int(df_between[i]), df_within, float(p[i]))
        for i, effect in enumerate(("setting", "interaction")[:points])
    }


def least_shuffled_p(counts: Sequence[int]) -> float:
    """The chance that a shuffle keeps the seeds of each setting together, and so leaves F as is."""
    swaps = Counter(counts).values()  # settings with equally many seeds can change places
    return math.prod(map(math.factorial, [*counts, *swaps])) / math.factorial(sum(counts))


def against_baseline(samples: Sequence[Array], baseline: Array) -> list[Contrast]:
    """Welch's t-tests, which let each setting have its own spread, with Holm's correction."""
    contrasts = [_welch(sample, baseline) for sample in samples]
    tested = sorted((c.p, i) for i, c in enumerate(contrasts) if c.p is not None)
    corrected = 0.0
    for rank, (p, i) in enumerate(tested):
        corrected = min(max(corrected, p * (len(tested) - rank)), 1.0)
        contrasts[i] = contrasts[i]._replace(p=corrected)
    return contrasts


def _welch(sample: Array, baseline: Array) -> Contrast:
    difference = float(sample.mean() - baseline.mean())
    if min(len(sample), len(baseline)) < 2 or not (varies(sample) or varies(baseline)):
        return Contrast(difference)
    # SciPy's ttest_ind warns of a sample without spread, as at the cap, which is no fault here.
    noise = np.array([x.var(ddof=1) / len(x) for x in (sample, baseline)])
    error = np.sqrt(noise.sum())
    df = noise.sum() ** 2 / np.sum(noise**2 / [len(sample) - 1, len(baseline) - 1])
    half = float(stats.t.ppf(1 - ALPHA / 2, df) * error)
    p = float(2 * stats.t.sf(abs(difference) / error, df))
    return Contrast(difference, difference - half, difference + half, p)
