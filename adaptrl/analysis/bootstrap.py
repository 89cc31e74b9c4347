"""Estimates with 95% bootstrap intervals over seeds. No interval reaches past what the data allow.

Scores over several envs come as strata, one sample for each env, and are resampled within each
(Agarwal and others, "Deep Reinforcement Learning at the Edge of the Statistical Precipice").
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from adaptrl.analysis.statistics import ALPHA, RESAMPLES
from adaptrl.core.arrays import Array

Strata = Sequence[Array]


class Estimate(NamedTuple):
    value: Array
    low: Array  # with one seed, both ends are the value
    high: Array


def mean(values: Array) -> Estimate:
    """The mean over axis 0, which has a number or a curve for each seed."""
    _, *ends = _estimate(_weights(len(values), np.random.default_rng(0)) @ values, len(values))
    return Estimate(values.mean(0), *np.clip(ends, values.min(0), values.max(0)))  # for rounding


def profile(strata: Strata, thresholds: Array) -> Estimate:
    """The share of seeds that score above each threshold, with equal weight for each env."""
    rng = np.random.default_rng(0)
    shares = [_weights(len(own), rng) @ (own[:, None] > thresholds) for own in strata]
    return _estimate(np.mean(shares, axis=0), min(map(len, strata)))


def improvement(ours: Strata, theirs: Strata) -> Estimate:
    """The chance that one of our seeds beats one of theirs on a random env. A tie counts half."""
    rng, chances = np.random.default_rng(0), []
    for one, other in zip(ours, map(np.sort, theirs), strict=True):
        below = np.pad(np.cumsum(_weights(len(other), rng), axis=1), [(0, 0), (1, 0)])
        left, right = (below[:, np.searchsorted(other, one, side)] for side in ("left", "right"))
        chances.append(np.sum(_weights(len(one), rng) * (left + right) / 2, axis=1))
    return _estimate(np.mean(chances, axis=0), min(map(len, [*ours, *theirs])))


def _weights(seeds: int, rng: np.random.Generator) -> Array:
    """Each seed's share in the sample itself, which is row 0, and in each resample."""
    counts = rng.multinomial(seeds, np.full(seeds, 1 / seeds), RESAMPLES)
    return np.asarray(np.vstack([np.ones(seeds), counts]) / seeds)


def _estimate(drawn: Array, seeds: int) -> Estimate:
    """Row 0, with Hesterberg's expanded percentile interval of the others.

    The plain percentiles take the seeds' spread for exact, and cover far less than 95% with few.
    """
    reach = scipy.stats.t.ppf(1 - ALPHA / 2, seeds - 1) * math.sqrt(seeds / max(seeds - 1, 1))
    tail = scipy.stats.norm.sf(reach) if seeds > 1 else 0.0
    return Estimate(drawn[0], *np.quantile(drawn[1:], [tail, 1 - tail], axis=0))
