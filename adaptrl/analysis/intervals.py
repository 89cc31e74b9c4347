"""Estimates with 95% intervals over seeds, for bands, error bars and scores over several envs.

A bootstrap interval lies within the range of its data, and so covers far less than 95% with few
seeds. These intervals may be wider. Scores over several envs are strata: one sample for each env.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from adaptrl.analysis.statistics import ALPHA, UNLIMITED, Limits, half_width
from adaptrl.core.arrays import Array

Strata = Sequence[Array]


class Estimate(NamedTuple):
    """A point estimate, and the ends of its 95% interval."""

    value: Array
    low: Array
    high: Array


def mean(values: Array, limits: Limits = UNLIMITED) -> Estimate:
    """The mean over axis 0, with Student's interval cut to the `limits` of the true mean.

    With one seed there is no interval, and both ends are the value.
    """
    value = values.mean(axis=0)
    half = half_width(values) if len(values) > 1 else 0.0
    low = np.maximum(value - half, limits[0])
    high = np.minimum(value + half, limits[1])
    return Estimate(value, np.minimum(low, value), np.maximum(high, value))


def profile(strata: Strata, thresholds: Array) -> Estimate:
    """A performance profile: the share of seeds above each threshold. All envs weigh the same."""
    shares = [(sample[:, None] > thresholds).mean(axis=0) for sample in strata]
    return _share(np.mean(shares, axis=0), [len(sample) for sample in strata])


def improvement(first: Strata, second: Strata) -> Estimate:
    """The chance that a seed of `first` beats one of `second` on a random env. A tie counts half.

    Its variance is at most that of the share of wins in as many independent pairs as the smaller
    sample has seeds (Birnbaum and Klose, "Bounds for the Variance of the Mann-Whitney Statistic").
    """
    chances, pair_counts = [], []
    for scores, rivals in zip(first, second, strict=True):
        rivals = np.sort(rivals)
        below = np.searchsorted(rivals, scores, "left")
        below_or_equal = np.searchsorted(rivals, scores, "right")
        chances.append((below + below_or_equal).mean() / 2 / len(rivals))
        pair_counts.append(min(len(scores), len(rivals)))
    return _share(np.mean(chances, axis=0), pair_counts)


def _share(share: Array, counts: Sequence[int]) -> Estimate:
    """The Clopper-Pearson interval of a mean of proportions, whose sample sizes are `counts`."""
    trials = len(counts) ** 2 / sum(1 / count for count in counts)  # their sum, if all are equal
    hits, misses = share * trials, (1 - share) * trials
    low = np.where(hits > 0, scipy.stats.beta.ppf(ALPHA / 2, hits, misses + 1), 0.0)
    high = np.where(misses > 0, scipy.stats.beta.isf(ALPHA / 2, hits + 1, misses), 1.0)
    return Estimate(share, low, high)
