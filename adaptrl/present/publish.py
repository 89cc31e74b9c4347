"""The one way from pictures and tables to their files, and onto a page."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from adaptrl.present.page import Block, Folded, Image, write_page
from adaptrl.present.style import save
from adaptrl.present.tables import Table, write_csv, write_latex
from adaptrl.runs.files import remove_leftovers


class Picture(NamedTuple):
    """It is written as PNG and PDF."""

    name: str  # of its files
    caption: str
    figure: Figure


class Sheet(NamedTuple):
    """A table that is written as LaTeX and CSV."""

    name: str  # of its files
    table: Table | None  # None removes the files of an earlier page
    numbers: pd.DataFrame | None = None  # for the CSV file, where the table's cells are rounded
    folded_under: str = ""  # a title, if the page shows it only after a click
    has_csv: bool = True


Content = Picture | Sheet | Block


def publish(title: str, contents: Iterable[Content], folder: Path) -> Path:
    """Write all files into a folder, each as soon as it is made, and return the page's path."""
    remove_leftovers(folder)
    write_page(folder / "index.html", title, list(_blocks(contents, folder)))
    return folder / "index.html"


def _blocks(contents: Iterable[Content], folder: Path) -> Iterator[Block]:
    for content in contents:
        if isinstance(content, Picture):
            yield Image(save(content.figure, folder / content.name), content.caption)
        elif not isinstance(content, Sheet):
            yield content
        elif (table := content.table) is None:
            (folder / f"{content.name}.tex").unlink(missing_ok=True)
        else:
            write_latex(table, folder / f"{content.name}.tex")
            if content.has_csv:
                if (numbers := content.numbers) is None:
                    numbers = pd.DataFrame(list(table.rows), columns=list(table.header))
                write_csv(numbers, folder / f"{content.name}.csv")
            yield Folded(content.folded_under, [table]) if content.folded_under else table
