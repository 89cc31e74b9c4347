"""The papers' numbers, and ours beside them."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adaptrl.core.arrays import Array
from adaptrl.present.tables import mean_and_sd, number

COLUMNS = ("seeds", "ours", "our median", "paper", "deviation")


@functools.cache
def published() -> pd.DataFrame:
    path = Path(__file__).with_name("published.csv")
    return pd.read_csv(path, comment="#", dtype={"table": str}).fillna({"setting": ""})


def beside(values: Array, printed: Any) -> dict[str, Any]:
    """One number a seed, against a row of `published`."""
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
    """A result of `beside`, under `COLUMNS`."""
    return [
        str(numbers["seeds"]),
        mean_and_sd(numbers["mean"], numbers["sd"]),
        number(numbers["median"]),
        mean_and_sd(numbers["published_mean"], numbers["published_sd"], 2),
        f"{numbers['deviation']:+z.0%}",
    ]
