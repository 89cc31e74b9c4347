"""Estimates with 95% intervals over seeds, for bands, error bars and scores over several envs.

A bootstrap cannot reach past its data, and so covers far less than 95% with few seeds. These
intervals can. Scores over several envs come as strata: one sample for each env.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from adaptrl.analysis.statistics import ALPHA, UNLIMITED, Limits, margin
from adaptrl.core.arrays import Array

Strata = Sequence[Array]


class Estimate(NamedTuple):
    value: Array
    low: Array
    high: Array


def mean(values: Array, limits: Limits = UNLIMITED) -> Estimate:
    """The mean over axis 0, with Student's interval cut to the `limits` of the true mean.

    With one seed there is no interval, and both ends are the value.
    """
    value = values.mean(axis=0)
    half = margin(values) if len(values) > 1 else 0.0
    low, high = np.maximum(value - half, limits[0]), np.minimum(value + half, limits[1])
    return Estimate(value, np.minimum(low, value), np.maximum(high, value))


def profile(strata: Strata, thresholds: Array) -> Estimate:
    """The share of seeds that score above each threshold, with equal weight for each env."""
    shares = [(sample[:, None] > thresholds).mean(axis=0) for sample in strata]
    return _share(np.mean(shares, axis=0), [len(sample) for sample in strata])


def improvement(ours: Strata, theirs: Strata) -> Estimate:
    """The chance that one of our seeds beats one of theirs on a random env. A tie counts half.

    It varies no more than the share of wins in as many separate duels as the seeds allow
    (Birnbaum and Klose, "Bounds for the Variance of the Mann-Whitney Statistic").
    """
    chances, duels = [], []
    for one, other in zip(ours, map(np.sort, theirs), strict=True):
        beaten = np.searchsorted(other, one, "left") + np.searchsorted(other, one, "right")
        chances.append(beaten.mean() / 2 / len(other))
        duels.append(min(len(one), len(other)))
    return _share(np.mean(chances, axis=0), duels)


def _share(share: Array, counts: Sequence[int]) -> Estimate:
    """A mean of shares, each among so many seeds, with Clopper and Pearson's interval."""
    trials = len(counts) ** 2 / sum(1 / count for count in counts)  # their sum, if all are equal
    hits, misses = share * trials, (1 - share) * trials
    low = np.where(hits > 0, scipy.stats.beta.ppf(ALPHA / 2, hits, misses + 1), 0.0)
    high = np.where(misses > 0, scipy.stats.beta.isf(ALPHA / 2, hits + 1, misses), 1.0)
    return Estimate(share, low, high)
