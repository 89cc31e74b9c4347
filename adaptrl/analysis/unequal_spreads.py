"""A report's default tests. They keep their 5% level under unequal variances and sample sizes.

Welch's ANOVA and the Games-Howell test estimate their degrees of freedom, and that estimate is too
high with few seeds or many settings. So here a pair has the degrees of freedom of its smaller
sample, which is conservative, and a difference counts only if both tests find it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import scipy

from adaptrl.analysis import studentized_range
from adaptrl.analysis.statistics import ALPHA, ROUNDING, Anova, curve_anova, varies, why_untestable
from adaptrl.core.arrays import Array

T = TypeVar("T")


class Verdict(NamedTuple):
    """Whether any settings differ, and which."""

    anova: Anova  # Welch's F, with the least p of `pairs`
    pairs: Array  # the symmetric matrix of corrected p-values


def why_no_verdict(samples: Sequence[Array]) -> str | None:
    """A sentence on why these samples cannot be tested, or None if they can."""
    if cause := why_untestable(samples):
        return cause
    tested = [sample for sample in samples if len(sample) > 1]
    if len(tested) < 2:
        return "Only one setting has two seeds or more, and a test needs two such settings."
    return why_untestable(tested)


def verdict(samples: Sequence[Array]) -> Verdict | None:
    """Test whether the means differ. A sample of one seed is not tested, and gets p = 1."""
    if why_no_verdict(samples):
        return None
    positions = [n for n, sample in enumerate(samples) if len(sample) > 1]
    tested = [samples[n] for n in positions]
    welch = welch_anova(tested)
    pairs = np.ones((len(samples), len(samples)))
    pairs[np.ix_(positions, positions)] = np.maximum(games_howell(tested), welch.p)
    return Verdict(welch._replace(p=float(pairs.min())), pairs)


def tied_with_best(
    ranking: Sequence[int], samples: Sequence[Array], test: Verdict | None
) -> list[int]:
    """The positions of the best sample, and of those that do not differ significantly from it.

    Where there is no test, only an equal mean ties. A single sample is not called the best.
    """
    if len(samples) < 2:
        return []
    best = ranking[0]

    def is_tied(n: int) -> bool:
        if test and min(len(samples[n]), len(samples[best])) > 1:
            return bool(test.pairs[best, n] >= ALPHA)
        return bool(samples[n].mean() == samples[best].mean())

    return [n for n in ranking if is_tied(n)]


def best_of(samples: Mapping[T, Array], sign: int) -> list[T]:
    """The names of the best sample, and of those that do not differ significantly from it.

    `sign` is 1 if higher is better, and else -1.
    """
    names, scores = list(samples), list(samples.values())
    ranking = sorted(range(len(scores)), key=lambda n: -sign * scores[n].mean())
    return [names[n] for n in tied_with_best(ranking, scores, verdict(scores))]


def _moments(samples: Sequence[Array]) -> tuple[Array, Array, Array]:
    """Each sample's size, mean and squared standard error. The last is never quite 0."""
    counts = np.array([len(sample) for sample in samples])
    means = np.array([sample.mean(axis=0) for sample in samples])
    floor = (ROUNDING * np.abs(np.concatenate(samples)).max()) ** 2
    variances = np.array([max(sample.var(axis=0, ddof=1).sum(), floor) for sample in samples])
    return counts, means, variances / counts


def welch_anova(samples: Sequence[Array]) -> Anova:
    """Welch's one-way ANOVA. Unlike SciPy's, it takes a sample without variance, as at the cap."""
    k = len(samples)
    counts, means, squared_errors = _moments(samples)
    weights = (1 / squared_errors) / np.sum(1 / squared_errors)
    # Welch's correction term allows for the weights being estimates.
    correction = np.sum((1 - weights) ** 2 / (counts - 1)) / (k**2 - 1)
    mean_square = np.sum((means - weights @ means) ** 2 / squared_errors) / (k - 1)
    ratio = mean_square / (1 + 2 * (k - 2) * correction)
    df = float(1 / (3 * correction))
    return Anova(float(ratio), k - 1, df, float(scipy.stats.f.sf(ratio, k - 1, df)))


def games_howell(samples: Sequence[Array]) -> Array:
    """The Games-Howell test: a symmetric matrix of p-values, corrected for all pairs."""
    k = len(samples)
    counts, means, squared_errors = _moments(samples)
    a, b = np.triu_indices(k, 1)
    q = np.abs(means[a] - means[b]) / np.sqrt((squared_errors[a] + squared_errors[b]) / 2)
    pair_df = np.minimum(counts[a], counts[b]) - 1
    p = np.ones(len(q))
    for df in np.unique(pair_df):
        p[pair_df == df] = studentized_range.tail(q[pair_df == df], k, df)
    # If both samples are constant, the only evidence is that they do not overlap. So p is at least
    # that of a permutation test, with Bonferroni's correction.
    is_constant = np.array([not varies(sample) for sample in samples])
    permutation_p = np.minimum(2 * len(q) / scipy.special.comb(counts[a] + counts[b], counts[a]), 1)
    p = np.where(is_constant[a] & is_constant[b], np.maximum(p, permutation_p), p)
    matrix = np.ones((k, k))
    matrix[a, b] = matrix[b, a] = p
    return matrix


def curve_verdicts(samples: Sequence[Array]) -> dict[str, Anova]:
    """The randomised ANOVA of curves, made safe for unequal variances.

    Shuffling curves among the settings assumes equal variances. So each p is raised to that of a
    test which does not.
    """
    if why_no_verdict(samples):
        return {}
    samples = [sample for sample in samples if len(sample) > 1]
    heights = verdict([sample.mean(axis=1) for sample in samples])
    shapes = [sample - sample.mean(axis=1, keepdims=True) for sample in samples]
    least = {"setting": heights.anova.p if heights else 0.0, "interaction": _shapes_p(shapes)}
    return {
        effect: test._replace(p=max(test.p, least[effect]))
        for effect, test in curve_anova(samples).items()
    }


def _shapes_p(samples: Sequence[Array]) -> float:
    """The least p of any pair of mean curves, by Box's F approximation and Bonferroni's rule."""
    if why_untestable(samples):
        return 0.0
    counts, means, squared_errors = _moments(samples)
    effective_df = np.array([_effective_df(sample) for sample in samples])
    a, b = np.triu_indices(len(samples), 1)
    squared_distances = scipy.spatial.distance.pdist(means, "sqeuclidean")
    ratio = squared_distances / (squared_errors[a] + squared_errors[b])
    df = np.minimum(effective_df[a], effective_df[b])
    p = scipy.stats.f.sf(ratio, df, df * (np.minimum(counts[a], counts[b]) - 1))
    return min(float(p.min()) * len(p), 1.0)


def _effective_df(curves: Array) -> float:
    """Box's effective degrees of freedom, which are fewer than the correlated points of a curve."""
    eigenvalues = np.linalg.svdvals(curves - curves.mean(axis=0)) ** 2
    if not eigenvalues.any():
        return 1.0
    return float(eigenvalues.sum() ** 2 / np.sum(eigenvalues**2))
