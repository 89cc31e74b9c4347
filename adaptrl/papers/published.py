"""The papers' numbers, and ours beside them."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adaptrl.core.arrays import Array
from adaptrl.papers.claims import UNNAMED_READING, headers
from adaptrl.papers.results import Results
from adaptrl.present.publish import Content, Sheet
from adaptrl.present.tables import Table, mean_and_sd, number

COLUMNS = ("seeds", "ours", "our median", "paper", "deviation")
AGREES, NEAR = 0.1, 0.25  # the largest relative deviations that earn those verdicts
MAX_UNFOLDED_ROWS = 40

Compared = tuple[list[str], dict[str, Any]]  # a row's labels, and a result of `compare`


@functools.cache
def published() -> pd.DataFrame:
    """The numbers that the papers print, one a row."""
    path = Path(__file__).with_name("published.csv")
    return pd.read_csv(path, comment="#", dtype={"table": str}).fillna({"setting": ""})


def compare(values: Array, entry: Any) -> dict[str, Any]:
    """Statistics of `values` (one a seed), and their deviation from a row of `published()`."""
    mean = float(values.mean())
    return {
        "seeds": len(values),
        "mean": mean,
        "sd": float(values.std(ddof=1)) if len(values) > 1 else None,
        "median": float(np.median(values)),
        "published_mean": entry.mean,
        "published_sd": None if np.isnan(entry.sd) else entry.sd,
        "deviation": mean / entry.mean - 1,
    }


def cells(numbers: dict[str, Any]) -> list[str]:
    """Format a result of `compare` as the table cells for `COLUMNS`."""
    return [
        str(numbers["seeds"]),
        mean_and_sd(numbers["mean"], numbers["sd"]),
        number(numbers["median"]),
        mean_and_sd(numbers["published_mean"], numbers["published_sd"], 2),
        f"{numbers['deviation']:+z.0%}",
    ]


def _agreement(deviation: float) -> str:
    if abs(deviation) <= AGREES:
        return "agrees"
    return "is near" if abs(deviation) <= NEAR else "differs"


def side_by_side(
    label_columns: Sequence[str],
    comparisons: Callable[[Results], Iterable[Compared]],
    caveat: str,
    results: Results,
) -> Iterator[Content]:
    """A table of each published number beside ours under each reading, with a verdict."""
    by_reading = [comparisons(view) for view in results.by_reading().values()]
    rows, records = [], []
    for same_number in zip(*by_reading, strict=True):
        labels, numbers = same_number[0]
        row = [*labels, f"{numbers['published_mean']:g}"]
        for reading, (labels, numbers) in zip(results.readings, same_number, strict=True):
            deviation = numbers["deviation"]
            verdict = _agreement(deviation)
            row += [str(numbers["seeds"]), number(numbers["mean"]), f"{deviation:+z.0%}", verdict]
            keys = dict(zip(label_columns, labels, strict=True))
            records.append({**keys, "reading": reading, **numbers, "verdict": verdict})
        rows.append(row)
    header = [*label_columns, "paper", *headers(results, "seeds", "mean", "deviation", "verdict")]
    caption = (
        f"Our mean “agrees” if it is within {AGREES:.0%} of the paper's, and “is near” if it is "
        f"within {NEAR:.0%}. {UNNAMED_READING if len(results.readings) > 1 else ''} {caveat}"
    )
    table = Table(header, rows, caption, text_columns=len(label_columns))
    folded_under = "Each number, with its verdict" if len(rows) > MAX_UNFOLDED_ROWS else ""
    yield Sheet("numbers", table, pd.DataFrame(records), folded_under)
