"""A text file of columns, as a program, a spreadsheet or a person has saved it.

pandas parses it, a block at a time. What could be misread is refused with its line.
"""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from adaptrl.core.errors import UserError, one_line
from adaptrl.core.text import warn
from adaptrl.importing import cells

MAX_BYTES = 250_000_000
MAX_COLUMNS = 10_000
HEADER_LINES = 20  # that may come before the names of the columns
BLOCK = 2**21  # characters
SEPARATORS = ",;\t| "
MONITOR_MARK = 't_start"'  # in the first line of a Monitor file
SUMMARY_ROW = r'\n"?(?i:(grand )?totals?|sum|mean|average):?"?[,;\t| ]'


@dataclass(frozen=True)
class Table:
    """A file and its header."""

    path: Path
    head: list[str]  # its lines, up to and with the header
    separator: str

    @property
    def names(self) -> list[str]:
        return self._split(self.head[-1].lstrip(" ").removeprefix("#"))

    def find(self, *wanted: str) -> str | None:
        """The first of the `wanted` columns that the table has, ignoring case and punctuation."""
        names = self.names
        for word in wanted:
            if found := [n for n in names if n == word] or [n for n in names if _alike(n, word)]:
                return found[0]
        return None

    def read(
        self, numbers: Collection[str], counts: Collection[str] = (), texts: Collection[str] = ()
    ) -> pd.DataFrame:
        """Read the named columns, indexed by line. Empty cells are NaN. `counts` count things."""
        places = {name: self._place(name) for name in (*numbers, *counts, *texts)}
        examples = {name: list[pd.DataFrame]() for name in (*numbers, *counts)}
        lines, pieces = [], {name: list[Any]() for name in places}
        for line, block in self._blocks(max(places.values())):
            rows = self._parse(block, line, places)
            lines.append(rows.index.to_numpy())
            for name in places:
                if name in examples:
                    examples[name].append(cells.examples_of_marks(rows[name]))
                    pieces[name].append(cells.as_numbers(rows[name], self.path))
                else:
                    pieces[name].append(pd.Categorical(rows[name]))
        for name, found in examples.items():
            cells.check_marks(pd.concat(found), self.path, name, name in counts, self.separator)
        columns = {
            name: (np.concatenate if name in examples else union_categoricals)(pieces.pop(name))
            for name in places
        }
        return pd.DataFrame(columns, pd.Index(np.concatenate(lines), copy=False), copy=False)

    def _split(self, line: str) -> list[str]:
        line = " ".join(line.split()) if self.separator == " " else line
        row = next(csv.reader([line[:100_000]], delimiter=self.separator, skipinitialspace=True))
        return [cell.strip() for cell in row]

    def _place(self, name: str) -> int:
        if self.names.count(name) > 1:
            raise UserError(f"{self.path}, line {len(self.head)}: it has two columns {name}")
        return self.names.index(name)

    def _blocks(self, last_used: int) -> Iterator[tuple[int, str]]:
        """Yield (lines before, block of whole rows without comments). The last block is empty."""
        # In a spreadsheet, errors such as #DIV/0! start like a comment.
        comment = re.compile(rf"(?m)^ *#([ \da-z].*|[A-Z][a-z]+ .*|[^{self.separator}\t\n]*)$")
        line = len(self.head)
        with _opened(self.path) as file:
            file.read(sum(map(len, self.head)))
            while block := _whole_rows(file):
                if not block.endswith("\n"):
                    block = self._without_cut_row(block, line, last_used)
                self._check_is_one_log(block, line)
                yield line, comment.sub("", block) if "#" in block else block
                line += block.count("\n")
        yield line, ""

    def _without_cut_row(self, block: str, line: int, last_used: int) -> str:
        """Drop a last row that a stopped program left half written, as it may lack digits."""
        rest, _, last = block.rpartition("\n")
        usual = self._split(rest.rpartition("\n")[2]) or self.names
        row = self._split(last)
        if not any(row) or row[0].startswith("#") or len(row) >= min(len(usual), last_used + 2):
            return block + "\n"
        line += block.count("\n") + 1
        warn(f"{self.path}, line {line}: this last row is cut off, so it is left out")
        return block.removesuffix(last)

    def _check_is_one_log(self, block: str, line: int) -> None:
        second = (
            "a second header starts here; give each log a file, or delete it if the run went on"
        )
        signs = {
            re.escape(MONITOR_MARK): second,
            re.escape(self.head[-1]): second,
            "\0": "it is damaged (it has NULs)",
            SUMMARY_ROW: "this row sums up the others; delete it",
        }
        block = "\n" + block
        for sign, cause in signs.items():
            if found := re.search(sign, block):
                line += block.count("\n", 0, found.start() + 1)
                raise UserError(f"{self.path}, line {line}: {cause}")

    def _parse(self, block: str, line: int, places: dict[str, int]) -> pd.DataFrame:
        """The wanted columns as text, without blank rows."""
        width = len(self.names)
        too_long = f"it has more values than the header, which has {width}"
        try:
            # pandas checks the length of each row but the first, so that is made a blank one.
            rows = pd.read_csv(
                io.StringIO("\n" + block), sep=self.separator.replace(" ", r"\s+"),
                names=range(width + 1), index_col=False, skip_blank_lines=False,
                dtype=dict.fromkeys(places.values(), "string[pyarrow]"), skipinitialspace=True,
                keep_default_na=False, na_values=[""], low_memory=False,
            )  # fmt: skip
        except pd.errors.ParserError as error:
            if found := re.search(r"in line (\d+)", str(error)):
                place, cause = line + int(found[1]) - 1, too_long
            elif found := re.search(r"string starting at row (\d+)", str(error)):
                place, cause = line + int(found[1]), "a quotation mark is never closed"
            else:
                raise UserError(f"{self.path} is damaged ({one_line(error)})") from None
            raise UserError(f"{self.path}, line {place}: {cause}") from None
        rows.index = pd.Index(np.arange(line, line + len(rows), dtype=np.int32))
        for place in rows[width].dropna().index:
            raise UserError(f"{self.path}, line {place}: {too_long}")
        rows = rows.dropna(how="all")
        return pd.DataFrame({name: cells.cleaned(rows[place]) for name, place in places.items()})


def read_head(path: Path) -> list[str]:
    """The lines among which a file's header must be."""
    with _opened(path) as file:
        return [*itertools.islice(io.StringIO(file.read(2**20)), HEADER_LINES)]


def find_header(path: Path, fits: Callable[[Table], object]) -> Table | None:
    """The table whose header fits, if a line and a separator give one."""
    return next(filter(fits, _candidates(path)), None)


def likely_columns(path: Path) -> list[str]:
    """For a message, the names in the line that looks most like a header."""

    def likeness(table: Table) -> tuple[bool, bool, int]:
        words = sum(name[:1].isalpha() for name in table.names)
        return words > 1, table.separator != " ", words

    best = max(_candidates(path), key=likeness, default=None)
    return [*filter(None, best.names)] if best and likeness(best)[0] else []


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")


def _candidates(path: Path) -> Iterator[Table]:
    """Yield a table for each possible separator and header. Spaces come last: titles have them."""
    head = read_head(path)
    for separator, end in itertools.product(SEPARATORS, range(1, len(head) + 1)):
        if 1 < len((table := Table(path, head[:end], separator)).names) <= MAX_COLUMNS:
            yield table


def _alike(*names: str) -> bool:
    return len({re.sub(r"[\W_]+", " ", name.lower()).strip() for name in names}) == 1


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    check_size(path, path.stat().st_size)
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from None


def _whole_rows(file: TextIO) -> str:
    """The next block of a file. A quoted cell may span some lines."""
    block, more = file.read(BLOCK) + file.readline(), itertools.islice(file, 100)
    while block.count('"') % 2 and (line := next(more, "")):
        block += line
    return block
