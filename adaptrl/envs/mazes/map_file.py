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
    legend: str


PLAIN = Alphabet(
    "#OQT", ".* ", "GF", "S",
    "use # O Q T for walls, . * or a space for free cells, G F for the goal, S for the start",
)  # fmt: skip
GHOSTS_AND_CAPSULES = "G1234o"
PACMAN = Alphabet(
    "%", " " + GHOSTS_AND_CAPSULES, ".", "P",
    "a Pacman layout has % for walls, spaces for free cells, . for food and P for the start",
)  # fmt: skip
# G is ground and S a swamp. Water cannot be entered from land.
MOVING_AI = Alphabet(
    "@OTW", ".GS", "", "", "a Moving AI map has @ O T W for walls, and . G S for free cells"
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
        return f"{self.path}, line {self.first_line + row}, column {self.indents[row] + column + 1}"

    def where(self, characters: str) -> Array:
        return np.isin(self.cells, [*characters])


class Size(NamedTuple):
    """A height or a width, as a header states it."""

    cells: int
    line: int


def read_map(path: Path) -> TextMap:
    lines = _lines(path)
    sizes = _take_header(lines)
    filled = [number for number, line in enumerate(lines) if line.strip()]
    if not filled:
        raise UserError(f"{path} is empty; draw a map in it: {PLAIN.legend}")
    lines, first_line = lines[filled[0] : filled[-1] + 1], filled[0] + 1
    alphabet = MOVING_AI if sizes else PACMAN if lines[0].lstrip().startswith("%") else PLAIN
    rows = [line.strip() for line in lines]
    indents = [len(line) - len(line.lstrip()) for line in lines]
    if len(set(map(len, rows))) > 1 or not all(row[0] in alphabet.wall for row in rows):
        # A space at the end of a row may be a free cell, so only the common margin goes.
        margin = min(indent for indent, row in zip(indents, rows, strict=True) if row)
        rows, indents = [line[margin:].rstrip() for line in lines], [margin] * len(rows)
        if len(set(map(len, lines))) == 1:
            rows = [row.ljust(max(map(len, rows))) for row in rows]
    width = max(map(len, rows))
    if max(width, len(rows)) > MAX_SIDE:
        raise UserError(
            f"{path} has {len(rows)} rows of up to {width} cells; the limit is {MAX_SIDE} each way"
        )
    cells = np.array([[*row.ljust(width)] for row in rows])
    found = TextMap(path, alphabet, cells, first_line, indents)
    is_drawn = np.arange(width) < np.array([*map(len, rows)])[:, None]
    for row, column in np.argwhere(is_drawn & ~found.where("".join(alphabet[:4])))[:1]:
        raise UserError(
            f"{found.place(row, column)}: {rows[row][column]!r} is unknown; {alphabet.legend}"
        )
    _check_shape(found, rows, sizes)
    return found


def _check_shape(found: TextMap, rows: list[str], sizes: dict[str, Size]) -> None:
    path, alphabet, cells = found.path, found.alphabet, found.cells
    usual = max(map(len, rows), key=[*map(len, rows)].count)
    for row, text in enumerate(rows):
        if len(text) != usual:
            hint = ", with . for a free cell at either end" if alphabet is PLAIN else ""
            raise UserError(
                f"{found.place(row, min(len(text), usual))}: this row has {len(text)} cells, and "
                f"others have {usual}; make them equal{hint}"
            )
    if min(cells.shape) > 1 and (cells[:, 1::2] == " ").all() and (cells[:, ::2] != " ").all():
        raise UserError(
            f"{found.place(0, 1)}: a space follows every symbol; delete the spaces or, if they "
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
