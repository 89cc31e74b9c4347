"""One seed's file, reduced to its measures and to curves of a few hundred points."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from adaptrl.analysis.windows import default_window, first_and_last
from adaptrl.store.episodes import BASE_COLUMNS, read_header, read_table
from adaptrl.store.files import DamagedFileError, reading

Array = NDArray[Any]

MEASURES = ("first", "last", "curve")
# Lanzi and Loiacono's curves average the last 10 test problems, and are sampled every 100.
SMOOTHING = 10
SAMPLE_EVERY = 100
MAX_POINTS = 200


@dataclass(frozen=True)
class Seed:
    number: int
    header: Mapping[str, Any]  # the file's metadata, if it has kept it
    episodes: int  # learning episodes, after any cut
    window: int
    scores: dict[str, float]  # by measure
    capped: dict[str, float]  # by measure: the share of its tests that ended at the cap
    sampled: Array  # the metric every SAMPLE_EVERY learning episodes
    learned: Array  # the learning episodes at each point of `curves`
    curves: dict[str, Array]  # the metric and each of the agent's own columns, for plots


def read_seed(
    path: Path, metric: str, test_every: int, until: int | None = None, window: int | None = None
) -> Seed:
    """Measure the tests of one file, up to `until` learning episodes."""
    header, table = read_header(path), read_table(path)
    with reading(path):
        is_test = pc.equal(table["phase"].cast(pa.string()), "test").to_numpy()
        learned = table["learned"].to_numpy().astype(np.int64, casting="same_kind")
        rows = np.flatnonzero(is_test & (learned <= (until or math.inf)))
        if not len(rows):
            raise DamagedFileError(f"{path} holds no tests" + (" that early" if until else ""))
        rows = rows[np.argsort(learned[rows], kind="stable")]
        learned = learned[rows]

        def column(name: str) -> Array:
            return np.asarray(table[name].to_numpy()[rows], float)

        values, at_cap = column(metric), 1 - column("terminated")
        numbers = pc.unique(table["seed"]).to_pylist()
        if len(numbers) > 1 or not np.isfinite(values + at_cap).all():
            raise DamagedFileError(f"{path} is damaged (it has gaps, or more than one seed)")

        episodes = int(learned[-1])
        window = min(window or default_window({"test_every": test_every}, episodes), episodes)
        samples = _every(math.ceil(SAMPLE_EVERY / test_every) * test_every, episodes)
        sampled = _trailing_means(learned, values, samples, SMOOTHING)

        def measured(tests: Array) -> dict[str, float]:
            first, last = first_and_last(learned, tests, window)
            curve = float(_trailing_means(learned, tests, samples, SMOOTHING).mean())
            return {"first": first, "last": last, "curve": curve}

        stride = _stride(episodes, test_every)
        points = np.union1d(_every(stride, episodes), [episodes])
        curves = {metric: _trailing_means(learned, values, points, stride)}
        for name in _own_columns(table):
            sizes = column(name)[_tests_until(learned, points) - 1]
            if np.isfinite(sizes).all():
                curves[name] = sizes
        return Seed(
            int(numbers[0]), header, episodes, window, measured(values), measured(at_cap),
            sampled, points, curves,
        )  # fmt: skip


def _stride(episodes: int, test_every: int) -> int:
    """The learning episodes between two plotted points: whole rounds, and few in a short run."""
    wanted = max(episodes / MAX_POINTS, min(SMOOTHING, episodes / SMOOTHING))
    return math.ceil(wanted / test_every) * test_every


def _every(step: int, episodes: int) -> Array:
    """The multiples of `step` in a run, or else its end."""
    return np.arange(min(step, episodes), episodes + 1, step)


def _tests_until(learned: Array, points: Array) -> Array:
    return np.maximum(np.searchsorted(learned, points, "right"), 1)


def _trailing_means(learned: Array, values: Array, points: Array, span: int) -> Array:
    """At each point, the mean of the tests that follow the last `span` learning episodes."""
    stops = _tests_until(learned, points)
    starts = np.searchsorted(learned, learned[stops - 1] - span, "right")
    totals = np.concatenate([[0], np.cumsum(values)])
    return np.asarray((totals[stops] - totals[starts]) / (stops - starts))


def _own_columns(table: Any) -> list[str]:
    """Such as `neurons`, but not the index or the settings that a detour through pandas adds."""
    return [
        field.name
        for field in table.schema
        if field.name not in (*BASE_COLUMNS, "index", "__index_level_0__")
        and "." not in field.name
        and (pa.types.is_integer(field.type) or pa.types.is_floating(field.type))
    ]
