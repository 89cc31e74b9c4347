"""A report's default tests. They hold their level when settings differ in spread or in seed count.

Welch's ANOVA and the test of Games and Howell estimate their degrees of freedom, and that estimate
is too high with few seeds or many settings. So a pair has those of its smaller sample here, which
errs on the safe side, and a difference counts only if both tests find it.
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
    if len(tested := [sample for sample in samples if len(sample) > 1]) < 2:
        return "Only one setting has two seeds or more, and a test needs two such settings."
    return why_untestable(tested)


def verdict(samples: Sequence[Array]) -> Verdict | None:
    """Test the means. A sample of one seed has no spread to go by, and differs from none."""
    if why_no_verdict(samples):
        return None
    tested = [n for n, sample in enumerate(samples) if len(sample) > 1]
    own = [samples[n] for n in tested]
    welch, pairs = welch_anova(own), np.ones((len(samples), len(samples)))
    pairs[np.ix_(tested, tested)] = np.maximum(games_howell(own), welch.p)
    return Verdict(welch._replace(p=float(pairs.min())), pairs)


def level_with(
    ranking: Sequence[int], samples: Sequence[Array], found: Verdict | None
) -> list[int]:
    """The best of several samples, and those that equal it or that a test cannot tell from it."""

    def is_level(n: int) -> bool:
        if found and min(len(samples[n]), len(samples[ranking[0]])) > 1:
            return bool(found.pairs[ranking[0], n] >= ALPHA)
        return bool(samples[n].mean() == samples[ranking[0]].mean())

    return [*filter(is_level, ranking)] if len(samples) > 1 else []


def best_of(samples: Mapping[T, Array], sign: int) -> list[T]:
    """The same for samples by name. `sign` is 1 if higher is better, and else -1."""
    names, own = [*samples], [*samples.values()]
    ranking = sorted(range(len(own)), key=lambda n: -sign * own[n].mean())
    return [names[n] for n in level_with(ranking, own, verdict(own))]


def _moments(samples: Sequence[Array]) -> tuple[Array, Array, Array]:
    """Each sample's count, its mean, and the variance of that mean, which is never quite 0."""
    counts = np.array([len(sample) for sample in samples])
    least = (ROUNDING * np.abs(np.concatenate(samples)).max()) ** 2
    noise = np.array([max(sample.var(axis=0, ddof=1).sum(), least) for sample in samples])
    return counts, np.array([sample.mean(axis=0) for sample in samples]), noise / counts


def welch_anova(samples: Sequence[Array]) -> Anova:
    """Welch's one-way ANOVA. Unlike SciPy's it takes a sample without spread, as at the cap."""
    (counts, means, noise), k = _moments(samples), len(samples)
    shares = (1 / noise) / np.sum(1 / noise)
    doubt = np.sum((1 - shares) ** 2 / (counts - 1)) / (k**2 - 1)
    ratio = np.sum((means - shares @ means) ** 2 / noise) / (k - 1) / (1 + 2 * (k - 2) * doubt)
    df = float(1 / (3 * doubt))
    return Anova(float(ratio), k - 1, df, float(scipy.stats.f.sf(ratio, k - 1, df)))


def games_howell(samples: Sequence[Array]) -> Array:
    """The Games-Howell test: a symmetric matrix of p-values, corrected for all pairs."""
    (counts, means, noise), k = _moments(samples), len(samples)
    a, b = np.triu_indices(k, 1)
    q = np.abs(means[a] - means[b]) / np.sqrt((noise[a] + noise[b]) / 2)
    df, p = np.minimum(counts[a], counts[b]) - 1, np.ones(len(q))
    for own in np.unique(df):
        p[df == own] = studentized_range.tail(q[df == own], k, own)
    # Where neither varies, the only evidence is that the seeds fell apart by setting.
    is_flat = np.array([not varies(sample) for sample in samples])
    by_chance = np.minimum(2 * len(q) / scipy.special.comb(counts[a] + counts[b], counts[a]), 1)
    matrix = np.ones((k, k))
    matrix[a, b] = matrix[b, a] = np.maximum(p, by_chance * (is_flat[a] & is_flat[b]))
    return matrix


def curve_verdicts(samples: Sequence[Array]) -> dict[str, Anova]:
    """The randomised ANOVA of curves, with each p raised to that of a test without shuffles.

    Shuffling curves among the settings assumes that all have one spread.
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
    counts, means, noise = _moments(samples)
    # How many independent points a setting's curves are worth.
    powers = [np.linalg.svdvals(sample - sample.mean(axis=0)) ** 2 for sample in samples]
    worth = np.array([own.sum() ** 2 / np.sum(own**2) if own.any() else 1.0 for own in powers])
    a, b = np.triu_indices(len(samples), 1)
    ratio = scipy.spatial.distance.pdist(means, "sqeuclidean") / (noise[a] + noise[b])
    points = np.minimum(worth[a], worth[b])
    p = scipy.stats.f.sf(ratio, points, points * (np.minimum(counts[a], counts[b]) - 1))
    return min(float(p.min()) * len(p), 1.0)
