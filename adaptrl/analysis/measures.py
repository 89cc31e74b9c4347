"""One seed's episodes, reduced to its measures and to curves of a few hundred points."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.core.curves import Curve, Spacing
from adaptrl.core.metric import Metric
from adaptrl.runs.episodes import Episodes


@dataclass(frozen=True)
class Measures:
    """One seed's scores and curves."""

    spacing: Spacing
    scores: dict[str, float]  # by measure; NaN if its episodes cannot give one
    capped: dict[str, float]  # by measure: the share of its episodes that ended at the cap
    sampled: Array  # the metric at `spacing.samples`
    begins: int  # where its plotted curve begins
    known_span: tuple[int, int]  # the stretch over which its curve is known
    points: Array  # where each point of `curves` lies
    curves: dict[str, Array]  # the metric and each other column, for plots


def measure_seed(
    episodes: Episodes,
    metric: Metric,
    kind: type[Curve],
    spacing: Spacing,
    recorded: Collection[str],
) -> Measures:
    """Reduce a seed's episodes to its measures and curves. `kind` says how values are joined.

    The `recorded` columns, from the env's `info`, are averaged as the metric is. An agent's
    columns, such as its size, are plotted by their latest value.
    """
    places, columns = episodes.places, episodes.columns
    curve = kind(places, columns[metric])
    points = curve.points(spacing)
    span = max(spacing.stride, spacing.smooth)
    curves = {str(metric): curve.smoothed(points, span)}
    for name, column in columns.items():
        if name in recorded:
            curves[name] = kind(places, column).smoothed(points, span)
        elif name not in ("terminated", metric) and np.isfinite(column[places <= points[-1]]).any():
            sizes = Curve(places, column)
            is_known = np.isfinite(column[0]) | (points >= sizes.first_point)
            curves[name] = np.where(is_known, sizes.latest(points), np.nan)
    capped = kind(places, 1 - columns["terminated"])
    return Measures(
        spacing=spacing,
        scores=curve.measures(spacing),
        capped=capped.measures(spacing),
        sampled=curve.smoothed(spacing.samples, spacing.smoothing),
        begins=curve.first_point,
        known_span=(curve.start, curve.end(spacing)),
        points=points,
        curves=curves,
    )
