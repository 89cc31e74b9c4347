"""A text file of columns, as a program, a spreadsheet or a person has saved it.

pandas parses it, a block at a time. What could be misread is refused with its line.
"""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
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
        """The names of the columns, as the header has them."""
        return self._split(self.head[-1].lstrip(" ").removeprefix("#"))

    def find(self, *wanted: str) -> str | None:
        """The first of the `wanted` columns that the table has, ignoring case and punctuation."""
        names = self.names
        for word in wanted:
            if word in names:
                return word
            for name in names:
                if _normalised(name) == _normalised(word):
                    return name
        return None

    def find_all(self, wanted: Iterable[str]) -> list[str]:
        """All of the `wanted` columns that the table has, as it spells them."""
        return [name for word in wanted if (name := self.find(word))]

    def read(
        self, numbers: Collection[str], counts: Collection[str] = (), texts: Collection[str] = ()
    ) -> pd.DataFrame:
        """Read columns of any `numbers`, of whole `counts` and of `texts`, indexed by line.

        Empty cells are NaN.
        """
        places = {name: self._place(name) for name in (*numbers, *counts, *texts)}
        numeric = list(dict.fromkeys([*numbers, *counts]))
        examples: dict[str, list[pd.DataFrame]] = {name: [] for name in numeric}
        pieces: dict[str, list[Any]] = {name: [] for name in places}
        lines = []
        for line, block in self._blocks(max(places.values())):
            rows = self._parse(block, line, places)
            lines.append(rows.index.to_numpy())
            for name in places:
                if name in numeric:
                    examples[name].append(cells.examples_of_marks(rows[name]))
                    pieces[name].append(cells.as_numbers(rows[name], self.path))
                else:
                    pieces[name].append(pd.Categorical(rows[name]))
        for name in numeric:
            is_count = name in counts
            cells.check_marks(pd.concat(examples[name]), self.path, name, is_count, self.separator)
        columns = {}
        for name in places:
            join = np.concatenate if name in numeric else union_categoricals
            columns[name] = join(pieces.pop(name))  # popped, to free the memory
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
        # A cell is complete if another follows it.
        is_complete = len(row) >= min(len(usual), last_used + 2)
        if not any(row) or row[0].startswith("#") or is_complete:
            return block + "\n"
        line += block.count("\n") + 1
        warn(f"{self.path}, line {line}: this last row is cut off, so it is left out")
        return block.removesuffix(last)

    def _check_is_one_log(self, block: str, line: int) -> None:
        """Refuse a block with a second header, a row of totals, or NUL characters."""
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
            if match := re.search(sign, block):
                line += block.count("\n", 0, match.start() + 1)
                raise UserError(f"{self.path}, line {line}: {cause}")

    def _parse(self, block: str, line: int, places: dict[str, int]) -> pd.DataFrame:
        """The wanted columns as text, without blank rows."""
        width = len(self.names)
        too_long = f"it has more values than the header, which has {width}"
        try:
            # pandas checks the length of each row but the first, so that is made a blank one.
            rows = pd.read_csv(
                io.StringIO("\n" + block),
                sep=self.separator.replace(" ", r"\s+"),
                names=range(width + 1),
                index_col=False,
                skip_blank_lines=False,
                dtype=dict.fromkeys(places.values(), "string[pyarrow]"),
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
            )
        except pd.errors.ParserError as error:
            if match := re.search(r"in line (\d+)", str(error)):
                place, cause = line + int(match[1]) - 1, too_long
            elif match := re.search(r"string starting at row (\d+)", str(error)):
                place, cause = line + int(match[1]), "a quotation mark is never closed"
            else:
                raise UserError(f"{self.path} is damaged ({one_line(error)})") from None
            raise UserError(f"{self.path}, line {place}: {cause}") from None
        rows.index = pd.Index(np.arange(line, line + len(rows), dtype=np.int32))
        surplus = rows[width].dropna()
        if not surplus.empty:
            raise UserError(f"{self.path}, line {surplus.index[0]}: {too_long}")
        rows = rows.dropna(how="all")
        return pd.DataFrame({name: cells.cleaned(rows[place]) for name, place in places.items()})


def read_head(path: Path) -> list[str]:
    """The lines among which a file's header must be."""
    with _opened(path) as file:
        return list(itertools.islice(io.StringIO(file.read(2**20)), HEADER_LINES))


def find_header(path: Path, fits: Callable[[Table], object]) -> Table | None:
    """Try each line and separator as a file's header, and return the first table that `fits`."""
    return next(filter(fits, _candidates(path)), None)


def likely_columns(path: Path) -> list[str]:
    """For a message, the names in the line that looks most like a header."""

    def words(table: Table) -> int:
        return sum(name[:1].isalpha() for name in table.names)

    tables = [table for table in _candidates(path) if words(table) > 1]
    if not tables:
        return []
    best = max(tables, key=lambda table: (table.separator != " ", words(table)))
    return [name for name in best.names if name]


def check_size(path: Path, size: int) -> None:
    """Refuse a file that holds too many bytes to import."""
    if size > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")


def _candidates(path: Path) -> Iterator[Table]:
    """Yield a table for each possible separator and header. Spaces come last: titles have them."""
    head = read_head(path)
    for separator, end in itertools.product(SEPARATORS, range(1, len(head) + 1)):
        table = Table(path, head[:end], separator)
        if 1 < len(table.names) <= MAX_COLUMNS:
            yield table


def _normalised(name: str) -> str:
    """A column's name in lower case, and with spaces for its punctuation."""
    return re.sub(r"[\W_]+", " ", name.lower()).strip()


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
    block = file.read(BLOCK) + file.readline()
    for _ in range(100):
        if block.count('"') % 2 == 0:
            break
        block += file.readline()
    return block
