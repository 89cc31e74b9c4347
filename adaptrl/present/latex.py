"""Writing tables as LaTeX, with all text escaped.

TeX sets the columns, wraps long text and scales a table down to the margins. So that it need not
scale much, a table of many columns is split into parts, one below the other. A long table goes on
in further floats, since `longtable` fails in two columns.
"""

import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from adaptrl.core.text import printable
from adaptrl.present.tables import Bold, Table
from adaptrl.runs.files import replacing

CHARACTERS = {"column": 50, "page": 98}  # in a line of a two-column `article`, at 8 pt
PADDING = {"column": "3pt", "page": "5pt"}  # on each side of a cell
MAX_LINES = 44  # of one float
HEAD_LINES = 3  # of a tabular's header and rules
FLOATS_AT_ONCE = 8  # LaTeX can hold back only so many

SYMBOLS = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\`{}",
    '"': r"\texttt{\char34}",
    "[": "{[}", "]": "{]}", "*": "{*}",  # after a row's end, they would be its arguments
    "±": r"$\pm$", "×": r"$\times$", "−": "$-$", "≤": r"$\le$", "≥": r"$\ge$", "≈": r"$\approx$",
    "–": "--", "—": "---", "…": r"\dots{}", "→": r"$\to$", "·": r"$\cdot$", "∞": r"$\infty$",
    "λ": r"$\lambda$", "Λ": r"$\Lambda$", "µ": r"$\mu$",
}  # fmt: skip
AS_THEY_ARE = "ßøØæÆœŒłŁ“”‘’§"  # pdflatex has them without a package
ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def latex(text: str) -> str:
    """A text as LaTeX that prints it, whatever characters it has."""
    typed = unicodedata.normalize("NFC", printable(text))
    typed = re.sub(r"(?<![^ \[(])-(?=\d)", "−", typed)
    pieces = re.split(r"(?<=-)(?=-)", typed)  # two hyphens would become a dash
    escaped = "{}".join("".join(map(_character, piece)) for piece in pieces)
    return rf"\textbf{{\boldmath {escaped}}}" if isinstance(text, Bold) else escaped


def _character(char: str) -> str:
    if char in SYMBOLS or char.isascii() or char in AS_THEY_ARE:
        return SYMBOLS.get(char, char)
    if ("α" <= char <= "ω" and char not in "ος") or char in "ΓΔΘΞΠΣΥΦΨΩ":
        name = unicodedata.name(char).split()[-1]
        return f"$\\{name.lower() if char.islower() else name.title()}$"
    letter, *marks = list(unicodedata.normalize("NFD", char))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return char if char <= "ÿ" else f"\\{ACCENTS[marks[0]]}{{{letter}}}"
    # XeLaTeX and LuaLaTeX can set it; pdflatex would stop.
    instead = letter if letter.isascii() and letter.isalpha() else f"{{[}}U+{ord(char):04X}{{]}}"
    return f"\\ifdefined\\Umathchar {char}\\else {instead}\\fi{{}}"


def write_latex(table: Table, path: Path, width: str = "page") -> None:
    """Write a table as LaTeX, labelled `tab:` + the file's stem. Line 1 names its packages."""
    environment = "table*" if width == "page" else "table"
    label = re.sub(r"[^A-Za-z0-9_.-]", "-", path.stem)
    layout = _Layout(table, CHARACTERS[width])
    lines = [r"% \usepackage{array,booktabs,graphicx}"]
    for number, tabulars in enumerate(layout.floats()):
        if number > 0 and number % FLOATS_AT_ONCE == 0:
            lines.append(r"\clearpage")
        lines += [rf"\begin{{{environment}}}[tbp]", r"\centering"]
        if number == 0:
            lines += [rf"\caption{{{latex(table.caption)}}}", rf"\label{{tab:{label}}}"]
        else:
            lines.append(r"\addtocounter{table}{-1}\caption[]{Continued.}")
        lines.append(rf"\smallskip\footnotesize\setlength{{\tabcolsep}}{{{PADDING[width]}}}")
        lines += [layout.tabular(columns, rows) for columns, rows in tabulars.items()]
        lines.append(rf"\end{{{environment}}}")
    with replacing(path) as file:
        file.write("\n".join([*lines, ""]).encode())


Row = Sequence[str]
Columns = tuple[int, ...]


class _Layout:
    """Which columns of a table wrap, and which cells go into which tabular and float."""

    def __init__(self, table: Table, line_length: int) -> None:
        self.table = table
        self.line_length = line_length
        cells = zip(table.header, *table.rows, strict=True)
        lengths = [max(map(_length, column)) for column in cells]
        self.texts = tuple(range(table.text_columns))
        numbers = sum(length + 1 for length in lengths[len(self.texts) :])
        longest_text = max((line_length - numbers) // max(len(self.texts), 1), line_length // 3)
        self.wrapped = [i for i in self.texts if lengths[i] > longest_text]
        self.lengths = [longest_text if i in self.wrapped else n for i, n in enumerate(lengths)]

    def _parts(self) -> list[Columns]:
        """The columns of each part. All begin with the text columns, which name the rows."""
        parts = [self.texts]
        for column in range(len(self.texts), len(self.lengths)):
            length = sum(self.lengths[i] + 1 for i in parts[-1]) + self.lengths[column]
            if length > self.line_length and parts[-1] != self.texts:
                parts.append(self.texts)
            parts[-1] += (column,)
        return parts

    def floats(self) -> list[dict[Columns, list[Row]]]:
        """For each float, the rows that it has of each part."""
        parts = self._parts()
        floats: list[dict[Columns, list[Row]]] = [{parts[0]: []}]
        used = HEAD_LINES + 1.5 * len(self.table.caption) / self.line_length  # in a larger font
        for part in parts:
            for row in self.table.rows:
                used += self._height(row)
                if part not in floats[-1]:
                    used += HEAD_LINES
                if used > MAX_LINES and any(floats[-1].values()):
                    floats.append({})
                    used = HEAD_LINES + self._height(row)
                floats[-1].setdefault(part, []).append(row)
        return floats

    def _height(self, row: Row) -> int:
        """The lines of a row. Wrapped text seldom fills its lines."""
        heights = [math.ceil(1.2 * _length(row[i]) / self.lengths[i]) for i in self.wrapped]
        return max([1, *heights])

    def tabular(self, columns: Columns, rows: Sequence[Row]) -> str:
        """Some columns and rows as LaTeX."""
        lines = [
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{@{{}}{''.join(map(self._alignment, columns))}@{{}}}}",
            r"\toprule",
            self._line(self.table.header, columns),
            r"\midrule",
            *(self._line(row, columns) for row in rows),
            r"\bottomrule",
            r"\end{tabular}}\par\smallskip",
        ]
        return "\n".join(lines)

    def _alignment(self, column: int) -> str:
        if column in self.wrapped:
            share = self.lengths[column] / self.line_length
            return rf">{{\raggedright\arraybackslash}}p{{{share:.2f}\linewidth}}"
        return "l" if column in self.texts else "r"

    def _line(self, row: Row, columns: Columns) -> str:
        cells = [
            _breakable(row[i], self.lengths[i]) if i in self.wrapped else latex(row[i])
            for i in columns
        ]
        return " & ".join(cells) + r" \\"


def _length(text: str) -> int:
    """The characters that pdflatex prints for a text. It prints one that it lacks as a code."""
    return sum(len("[U+4E2D]") if "U+" in _character(char) else 1 for char in text)


def _breakable(text: str, line_length: int) -> str:
    """A text as LaTeX, in which a word that may not fit a line can break anywhere."""
    words = []
    for word in unicodedata.normalize("NFC", text).split():
        may_not_fit = _length(word) > 0.8 * line_length
        words.append(r"\allowbreak{}".join(map(latex, word)) if may_not_fit else latex(word))
    return " ".join(words)
