"""Tables to be read, and their numbers as text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from adaptrl.core.arrays import Array

NOTHING = "–"


@dataclass(frozen=True)
class Table:
    """A table to be read: its cells are plain text, already rounded."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    text_columns: int = 1  # how many columns are set flush left; the rest are flush right


class Bold(str):
    """The text of a cell that is set in bold."""


def bold(text: str, is_bold: bool) -> str:
    """The text of a cell, set in bold if `is_bold`."""
    return Bold(text) if is_bold else text


def decimals(values: Sequence[float], shown: int = 4) -> int:
    """The decimals (1 to 4) at which the smallest of `values` shows about `shown` digits."""
    smallest = min((abs(value) for value in values if value), default=100)
    return min(max(shown - 1 - math.floor(math.log10(smallest)), 1), 4)


def number(value: float | None, digits: int = 1) -> str:
    """A number with `digits` decimals, or a dash for None."""
    return NOTHING if value is None else f"{value:z.{digits}f}"


def mean_and_sd(mean: float, sd: float | None, digits: int = 1) -> str:
    """Text such as `21.3 ± 1.2`, or only the mean if there is no standard deviation."""
    if sd is None:
        return number(mean, digits)
    return f"{number(mean, digits)} ± {number(sd, digits)}"


def spread(sample: Array, digits: int = 1) -> str:
    """A sample's mean and standard deviation, such as `21.3 ± 1.2`."""
    return mean_and_sd(sample.mean(), sample.std(ddof=1) if len(sample) > 1 else None, digits)


def interval(low: float | None, high: float | None, digits: int = 1) -> str:
    """Text such as `[20.1, 22.5]`, or a dash if there is no interval."""
    return NOTHING if low is None else f"[{number(low, digits)}, {number(high, digits)}]"


def p_value(p: float | None) -> str:
    """A p-value with three decimals, `< 0.001`, or a dash for None."""
    return "< 0.001" if p is not None and p < 0.001 else number(p, 3)


def percent(share: float) -> str:
    """Format a share as a percentage that is never rounded to 0% or 100%."""
    if math.isnan(share):
        return NOTHING
    if 0 < share < 0.001:
        return "< 0.1%"
    return "> 99.9%" if 0.999 < share < 1 else f"{share:.1%}"
