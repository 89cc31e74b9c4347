"""Pictures and tables on their way to files, and onto a page."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from adaptrl.analysis import page
from adaptrl.analysis.style import save
from adaptrl.analysis.tables import Table, write_table
from adaptrl.drawing.view import Picture


class Sheet(NamedTuple):
    name: str  # of its files
    table: Table
    numbers: pd.DataFrame | None = None  # for the CSV file, where the table's cells are rounded
    folded_under: str = ""  # a title, if the page shows it only after a click


Exhibit = Picture | Sheet | page.Block


def publish(exhibits: Iterable[Exhibit], folder: Path) -> Iterator[page.Block]:
    """Write each picture as PNG and PDF, and each sheet as CSV and LaTeX."""
    for exhibit in exhibits:
        if isinstance(exhibit, Picture):
            yield page.Picture(save(exhibit.figure, folder / exhibit.name), exhibit.caption)
        elif isinstance(exhibit, Sheet):
            write_table(exhibit.table, folder / exhibit.name, exhibit.numbers)
            title = exhibit.folded_under
            yield page.Folded(title, [exhibit.table]) if title else exhibit.table
        else:
            yield exhibit
