"""The papers' numbers, and ours beside them."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adaptrl.core.arrays import Array
from adaptrl.papers.claims import UNMARKED, headers
from adaptrl.papers.results import Results
from adaptrl.present.publish import Content, Sheet
from adaptrl.present.tables import Table, mean_and_sd, number

COLUMNS = ("seeds", "ours", "our median", "paper", "deviation")
AGREEMENT = {0.1: "agrees", 0.25: "is near", np.inf: "differs"}

Compared = tuple[list[str], dict[str, Any]]  # a row's labels, and a result of `beside`


@functools.cache
def published() -> pd.DataFrame:
    path = Path(__file__).with_name("published.csv")
    return pd.read_csv(path, comment="#", dtype={"table": str}).fillna({"setting": ""})


def beside(values: Array, printed: Any) -> dict[str, Any]:
    """Statistics of `values` (one a seed), and their deviation from a row of `published`."""
    mean = float(values.mean())
    return {
        "seeds": len(values),
        "mean": mean,
        "sd": float(values.std(ddof=1)) if len(values) > 1 else None,
        "median": float(np.median(values)),
        "published_mean": printed.mean,
        "published_sd": None if np.isnan(printed.sd) else printed.sd,
        "deviation": mean / printed.mean - 1,
    }


def cells(numbers: dict[str, Any]) -> list[str]:
    """Format a result of `beside` as the table cells for `COLUMNS`."""
    return [
        str(numbers["seeds"]),
        mean_and_sd(numbers["mean"], numbers["sd"]),
        number(numbers["median"]),
        mean_and_sd(numbers["published_mean"], numbers["published_sd"], 2),
        f"{numbers['deviation']:+z.0%}",
    ]


def side_by_side(
    labels: Sequence[str], compared: Callable[[Results], Iterable[Compared]], caveat: str,
    results: Results,
) -> Iterator[Content]:  # fmt: skip
    """Each published number beside ours under each reading, with a verdict."""
    rows, numbers = [], []
    for alike in zip(*map(compared, results.each().values()), strict=True):
        row = [*alike[0][0], f"{alike[0][1]['published_mean']:g}"]
        for reading, (own, both) in zip(results.readings, alike, strict=True):
            word = next(word for most, word in AGREEMENT.items() if abs(both["deviation"]) <= most)
            row += [str(both["seeds"]), number(both["mean"]), f"{both['deviation']:+z.0%}", word]
            keys = dict(zip(labels, own, strict=True)) | {"reading": reading}
            numbers.append(keys | both | {"verdict": word})
        rows.append(row)
    header = [*labels, "paper", *headers(results, "seeds", "mean", "deviation", "verdict")]
    caption = (
        "Our mean agrees if it is within 10% of the paper's, and is near within 25%. "
        f"{UNMARKED if len(results.readings) > 1 else ''} {caveat}"
    )
    folded = "Each number, with its verdict" if len(rows) > 40 else ""
    yield Sheet("numbers", Table(header, rows, caption, len(labels)), pd.DataFrame(numbers), folded)
