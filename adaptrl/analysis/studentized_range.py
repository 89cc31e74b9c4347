"""The tail of the studentized range, for many values at once.

SciPy's `studentized_range` integrates adaptively, value by value, which takes minutes for the
19,900 pairs of 200 settings. Here both integrals run over fixed grids. Tests compare the two.
"""

import functools
from typing import Any

import numpy as np
from scipy import interpolate, special

from adaptrl.core.arrays import Array

WIDEST = 30  # a wider range of normals counts as this wide; its chance is below 1e-90
STEP = 0.1
NODES = 256
BATCH = 1024


def tail(q: Array, means: int, df: int) -> Array:
    """P(Q > q), where Q is the range of `means` standard normals over an estimate s of their sd."""
    batches = np.array_split(np.asarray(q, float), len(q) // BATCH + 1)
    return np.concatenate([_tail(batch, means, df) for batch in batches])


def _tail(q: Array, means: int, df: int) -> Array:
    """Integrate P(range > q·s) over log s, from below the integrand's peak to above s = 1."""
    half_width = 9 / np.sqrt(2 * df)  # about nine standard deviations of log s
    peak = -0.5 * np.log1p(q**2 / (2 * df))
    lowest = peak - half_width - 16 / df  # with few degrees of freedom, the left tail is long
    log_s, step = np.linspace(lowest, min(half_width, 2.5), NODES, retstep=True)
    s = np.exp(log_s)
    log_density = np.log(2) + df / 2 * (np.log(df / 2) + 2 * log_s - s**2) - special.gammaln(df / 2)
    log_tail = _log_range_tail(means)(np.minimum(q * s, WIDEST))
    return np.asarray(np.minimum(np.exp(log_density + log_tail).sum(axis=0) * step, 1))


@functools.cache
def _grid() -> tuple[Array, Array, Array]:
    """Widths w, maxima z, and log P(a normal lies above z - w, given that it lies below z)."""
    widths = np.arange(0, WIDEST + STEP, STEP)
    z = np.arange(-8, WIDEST / 2 + 6, STEP)
    with np.errstate(divide="ignore"):
        return widths, z, np.log1p(-special.ndtr(z - widths[:, None]) / special.ndtr(z))


@functools.cache
def _log_range_tail(means: int) -> Any:
    """log P(range > w): the largest lies at z, and not all the others lie within w of it."""
    widths, z, log_within = _grid()
    largest = means * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) * special.ndtr(z) ** (means - 1)
    chances = -np.expm1((means - 1) * log_within) @ largest * STEP
    return interpolate.CubicSpline(widths, np.log(chances))
