"""Writing tables as CSV files whose text no spreadsheet will run as a formula."""

import re
from pathlib import Path

import pandas as pd

from adaptrl.runs.files import replacing


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a CSV file, with an apostrophe before text that a spreadsheet takes for a formula."""
    frame = frame.rename(columns=_no_formula)
    for position, (_, column) in enumerate(frame.items()):
        if not pd.api.types.is_numeric_dtype(column):
            safe = {cell: _no_formula(cell) for cell in column.dropna().unique()}
            frame.isetitem(position, column.map(safe).array)
    with replacing(path) as file:
        frame.to_csv(file, index=False, errors="replace")


def _no_formula(cell: object) -> object:
    if not isinstance(cell, str) or re.fullmatch(r"[-+][\d.,± %]*", cell):
        return cell
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
