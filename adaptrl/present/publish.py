"""Writing a command's figures and tables to their files, and onto a page that shows them."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from adaptrl.present.csv_files import write_csv
from adaptrl.present.latex import write_latex
from adaptrl.present.outputs import PAGE, replacing_outputs
from adaptrl.present.page import Block, Folded, Image, Links, write_page
from adaptrl.present.style import save
from adaptrl.present.tables import Table
from adaptrl.runs.files import replacing


class Picture(NamedTuple):
    """A figure, which is written as PNG and PDF."""

    name: str  # of its files
    caption: str
    figure: Figure


class Animation(NamedTuple):
    """A GIF with its caption."""

    name: str
    caption: str
    gif: bytes


class Sheet(NamedTuple):
    """A table that is written as LaTeX and CSV."""

    name: str  # of its files
    table: Table | None  # None: only `numbers`, if there are any
    numbers: pd.DataFrame | None = None  # for the CSV file, where the table's cells are rounded
    folded_under: str = ""  # a title, if the page shows it only after a click
    has_csv: bool = True


class TextFile(NamedTuple):
    """A file that lies beside the page, which only links to it."""

    name: str
    text: str


Content = Picture | Animation | Sheet | TextFile | Block


def publish(
    command: str,
    title: str,
    contents: Iterable[Content],
    folder: Path,
    width: str = "page",
    keep: Callable[[Content], None] | None = None,
) -> Path:
    """Replace all of a command's files in a folder, and return the page's path.

    `keep` is given each content in turn: a folded one first, and then what it holds.
    """
    with replacing_outputs(folder, command) as draft:
        write_page(draft / PAGE, title, list(_blocks(contents, draft, width, keep)))
    return folder / PAGE


def _blocks(
    contents: Iterable[Content], folder: Path, width: str, keep: Callable[[Content], None] | None
) -> Iterator[Block]:
    """Write each content's files, and give what the page is to show of it."""
    for content in contents:
        if keep:
            keep(content)
        if isinstance(content, Picture):
            yield Image(save(content.figure, folder / content.name), content.caption)
            yield Links([f"{content.name}.pdf", f"{content.name}.png"])
        elif isinstance(content, Animation):
            path = folder / f"{content.name}.gif"
            with replacing(path) as file:
                file.write(content.gif)
            yield Image(path, content.caption)
            yield Links([f"{content.name}.gif"])
        elif isinstance(content, Sheet):
            shown = _sheet(content, folder, width)
            if content.folded_under:
                yield Folded(content.folded_under, shown)
            else:
                yield from shown
        elif isinstance(content, TextFile):
            with replacing(folder / content.name) as file:
                file.write(content.text.encode(errors="replace"))
            yield Links([content.name])
        elif isinstance(content, Folded):
            yield Folded(content.title, list(_blocks(content.blocks, folder, width, keep)))
        else:
            yield content


def _sheet(sheet: Sheet, folder: Path, width: str) -> list[Block]:
    """Write a sheet's files. Returns its table, if it has one, and the links to the files."""
    blocks: list[Block] = []
    names = []
    numbers = sheet.numbers
    if table := sheet.table:
        blocks.append(table)
        names.append(f"{sheet.name}.tex")
        write_latex(table, folder / names[-1], width)
        if numbers is None:
            numbers = pd.DataFrame(list(table.rows), columns=list(table.header))
    if sheet.has_csv and numbers is not None:
        names.append(f"{sheet.name}.csv")
        write_csv(numbers, folder / names[-1])
    return [*blocks, Links(names)]
