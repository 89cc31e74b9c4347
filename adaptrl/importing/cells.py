"""Parsing a column of text as numbers. A column's index holds line numbers, for errors."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from adaptrl.core.arrays import Array
from adaptrl.core.errors import UserError

GAPS = ("", "nan", "NaN", "NA", "null", "None")
MAX_COUNT = 10**12
THOUSANDS = "which may have a mark for thousands; write it without"


def refuse(column: pd.Series, is_wrong: pd.Series, path: Path, cause: str) -> None:
    """Raise an error for the first wrong cell, if there is one."""
    wrong_cells = column[is_wrong]
    if wrong_cells.empty:
        return
    line, cell = wrong_cells.index[0], wrong_cells.iloc[0]
    if pd.isna(cell):
        shown = "missing"
    elif isinstance(cell, str):
        shown = f"{cell!r:.40}"
    else:
        shown = f"{cell:.15g}"
    raise UserError(f"{path}, line {line}: {column.name} is {shown}, {cause}")


def cleaned(column: pd.Series) -> pd.Series:
    """A column without spaces around its cells, and with NaN for any spelling of a gap."""
    column = column.str.strip()
    return column.mask(column.isin(GAPS))


def as_numbers(column: pd.Series, path: Path) -> Array:
    """Parse a column as floats, or small integers if exact. A comma is a decimal mark."""
    plain = column.str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-")
    try:
        values = plain.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    except ValueError:  # Arrow is exact and quick, but does not say where it failed
        values = pd.to_numeric(plain, errors="coerce").to_numpy(float, na_value=np.nan)
    is_wrong = column.notna() & ~np.isfinite(values)
    if is_wrong.any():
        is_grouped = re.search(r"\d\W\d{3}\b", column[is_wrong].iloc[0])
        refuse(column, is_wrong, path, THOUSANDS if is_grouped else "which is no number")
    with np.errstate(invalid="ignore"):
        for dtype in np.int8, np.int16, np.int32:
            integers = values.astype(dtype)
            if (integers == values).all():
                return integers
    return values


def examples_of_marks(column: pd.Series) -> pd.DataFrame:
    """The first cell of each kind that `check_marks` tells apart."""
    column = column.dropna()
    kinds = {
        "has_comma": column.str.contains(",", regex=False),
        "has_point": column.str.contains(".", regex=False),
        "is_doubtful": column.str.fullmatch(r"\D?[1-9]\d{0,2}[.,]\d{3}"),
    }
    first = pd.DataFrame(kinds, dtype=bool).drop_duplicates()
    return first.assign(text=column.loc[first.index])


def check_marks(
    examples: pd.DataFrame, path: Path, name: str, is_count: bool, separator: str
) -> None:
    """Refuse 1,200 or 1.200 where the rest of the column does not show what the mark means."""
    text = examples.text.rename(name)
    commas, points = examples.has_comma, examples.has_point
    if commas.any() and points.any():
        example = f"line {text[points].index[0]} has {text[points].iloc[0]!r}"
        refuse(text, commas, path, f"and {example}; use one decimal mark, and none for thousands")
    is_marked = commas | points
    # Semicolons are a sign of those languages in which a point marks thousands.
    is_suspect = commas.any() or is_count or (separator == ";" and not is_marked.all())
    if is_suspect and examples.is_doubtful[is_marked].all():
        refuse(text, is_marked, path, THOUSANDS)


def filled(column: pd.Series, path: Path) -> pd.Series:
    """Return a column, or refuse it if a cell is missing."""
    refuse(column, column.isna(), path, "and every row needs one")
    return column


def whole(column: pd.Series, path: Path, least: int) -> pd.Series:
    """Return a column as integers, or refuse it unless all are whole numbers from `least`."""
    is_right = column.between(least, MAX_COUNT) & (column % 1 == 0)
    refuse(column, ~is_right, path, f"and must be a whole number from {least}")
    return column if column.dtype.kind == "i" else column.astype(np.int64)
