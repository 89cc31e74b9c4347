"""Reading the file of a text map: a plain or Woods map, a Pacman layout, or a Moving AI map."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.core.errors import UserError

MAX_SIDE = 64
MAX_BYTES = 100_000


class Alphabet(NamedTuple):
    """The symbols of one kind of map."""

    wall: str
    free: str
    goal: str
    start: str
    legend: str  # explains them in an error


PLAIN = Alphabet(
    wall="#OQT",
    free=".* ",
    goal="GF",
    start="S",
    legend="use # O Q T for walls, . * or a space for free cells, G F for the goal, "
    "S for the start",
)
GHOSTS_AND_CAPSULES = "G1234o"
PACMAN = Alphabet(
    wall="%",
    free=" " + GHOSTS_AND_CAPSULES,
    goal=".",
    start="P",
    legend="a Pacman layout has % for walls, spaces for free cells, . for food and P for the start",
)
# G is ground and S a swamp. Water cannot be entered from land.
MOVING_AI = Alphabet(
    wall="@OTW",
    free=".GS",
    goal="",
    start="",
    legend="a Moving AI map has @ O T W for walls, and . G S for free cells",
)


@dataclass(frozen=True)
class TextMap:
    """The cells of a map, and where each stands in its file."""

    path: Path
    alphabet: Alphabet
    cells: Array  # of characters, (row, column)
    first_line: int
    indents: list[int]

    def place(self, row: int, column: int) -> str:
        """A cell's file, line and column, to begin an error with."""
        return f"{self.path}, line {self.first_line + row}, column {self.indents[row] + column + 1}"

    def where(self, characters: str) -> Array:
        """A mask of the cells that hold any of these characters."""
        return np.isin(self.cells, list(characters))


class Size(NamedTuple):
    """A height or a width, as a header states it."""

    cells: int
    line: int


def read_map(path: Path) -> TextMap:
    """Read a map of any of the known kinds, and check its size, symbols and shape."""
    lines = _lines(path)
    sizes = _take_header(lines)
    filled = [number for number, line in enumerate(lines) if line.strip()]
    if not filled:
        raise UserError(f"{path} is empty; draw a map in it: {PLAIN.legend}")
    lines = lines[filled[0] : filled[-1] + 1]
    if sizes:
        alphabet = MOVING_AI
    elif lines[0].lstrip().startswith("%"):
        alphabet = PACMAN
    else:
        alphabet = PLAIN
    rows, indents = _rows_and_indents(lines, alphabet)
    width = max(map(len, rows))
    if max(width, len(rows)) > MAX_SIDE:
        raise UserError(
            f"{path} has {len(rows)} rows of up to {width} cells; the limit is {MAX_SIDE} each way"
        )
    cells = np.array([list(row.ljust(width)) for row in rows])
    text_map = TextMap(path, alphabet, cells, first_line=filled[0] + 1, indents=indents)
    _check_symbols(text_map, rows)
    _check_shape(text_map, rows, sizes)
    return text_map


def _rows_and_indents(lines: list[str], alphabet: Alphabet) -> tuple[list[str], list[int]]:
    """Each line's cells without the space around them, and the width of that space on its left."""
    rows = [line.strip() for line in lines]
    indents = [len(line) - len(line.lstrip()) for line in lines]
    if _are_equally_long(rows) and all(row[0] in alphabet.wall for row in rows):
        return rows, indents
    # A space at the end of a row may be a free cell, so only the common margin goes.
    margin = min(indent for indent, row in zip(indents, rows, strict=True) if row)
    rows = [line[margin:].rstrip() for line in lines]
    if _are_equally_long(lines):
        width = max(map(len, rows))
        rows = [row.ljust(width) for row in rows]
    return rows, [margin] * len(rows)


def _are_equally_long(texts: list[str]) -> bool:
    return len({len(text) for text in texts}) == 1


def _check_symbols(text_map: TextMap, rows: list[str]) -> None:
    alphabet = text_map.alphabet
    symbols = alphabet.wall + alphabet.free + alphabet.goal + alphabet.start
    for row, text in enumerate(rows):
        for column, symbol in enumerate(text):
            if symbol not in symbols:
                raise UserError(
                    f"{text_map.place(row, column)}: {symbol!r} is unknown; {alphabet.legend}"
                )


def _check_shape(text_map: TextMap, rows: list[str], sizes: dict[str, Size]) -> None:
    path, alphabet, cells = text_map.path, text_map.alphabet, text_map.cells
    lengths = [len(text) for text in rows]
    usual = max(lengths, key=lengths.count)
    for row, text in enumerate(rows):
        if len(text) != usual:
            hint = ", with . for a free cell at either end" if alphabet is PLAIN else ""
            raise UserError(
                f"{text_map.place(row, min(len(text), usual))}: this row has {len(text)} cells, "
                f"and others have {usual}; make them equal{hint}"
            )
    if min(cells.shape) > 1 and (cells[:, 1::2] == " ").all() and (cells[:, ::2] != " ").all():
        raise UserError(
            f"{text_map.place(0, 1)}: a space follows every symbol; delete the spaces or, if they "
            "are free cells, write . for them"
        )
    for name, size in zip(("height", "width"), cells.shape, strict=True):
        if name in sizes and sizes[name].cells != size:
            raise UserError(
                f"{path}, line {sizes[name].line}: the {name} is {sizes[name].cells}, but the map "
                f"below has {size} cells that way"
            )


def _take_header(lines: list[str]) -> dict[str, Size]:
    """Read the height and width from a Moving AI map's header, and blank its lines in place."""
    sizes = {}
    for number, line in enumerate(lines):
        if size := re.fullmatch(r"\s*(height|width)\s+(\d{1,9})\s*", line.lower()):
            sizes[size[1]] = Size(int(size[2]), number + 1)
        elif not re.fullmatch(r"\s*(type\s+\w+|map)?\s*", line.lower()):
            break
        lines[number] = ""
    return sizes


def _lines(path: Path) -> list[str]:
    if not path.is_file():
        raise UserError(f"env.map={path} is not a file; name a text file")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is too large for a map; the limit is {MAX_SIDE} cells each way")
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
