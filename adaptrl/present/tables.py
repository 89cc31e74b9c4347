"""Tables as CSV and LaTeX. In both, text stays text."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from adaptrl.core.text import printable
from adaptrl.runs.files import replacing

NOTHING = "–"
LONG_TABLE = 32  # rows that fit a page
WIDE_TABLE = 7  # columns

LATEX = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}",
    "[": "{[}", "]": "{]}", "*": "{*}",  # after a row's end, they would be its arguments
    "±": r"$\pm$", "×": r"$\times$", "−": "$-$", "≤": r"$\le$", "≥": r"$\ge$", "≈": r"$\approx$",
    "–": "--", "…": r"\dots{}", "λ": r"$\lambda$",
}  # fmt: skip


@dataclass(frozen=True)
class Table:
    """A table to be read: its cells are plain text, already rounded."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    text_columns: int = 1  # so many are set flush left, and the rest flush right


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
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


def write_latex(table: Table, path: Path) -> None:
    """A table that fits the width of the text. Its first line names the packages that it needs."""
    columns = ["l" if i < table.text_columns else "r" for i in range(len(table.header))]
    head, *body = (" & ".join(map(latex, row)) + r" \\" for row in (table.header, *table.rows))
    caption = rf"\caption{{{latex(table.caption)}}}"
    top, rest = [r"\toprule", head, r"\midrule"], [*body, r"\bottomrule"]
    if len(body) > LONG_TABLE:
        # A table that runs over pages cannot be scaled, so its labels wrap, and it may be turned.
        columns[max(table.text_columns - 1, 0)] = r">{\raggedright}p{0.22\linewidth}"
        around = "landscape" if len(columns) > WIDE_TABLE else "center"
        lines = [
            r"% \usepackage{array,booktabs,longtable,pdflscape}",
            rf"\begin{{{around}}}\scriptsize\setlength{{\tabcolsep}}{{2pt}}",
            rf"\begin{{longtable}}{{{''.join(columns)}}}",
            caption + r" \\", *top, r"\endfirsthead", *top, r"\endhead", *rest,
            r"\end{longtable}", rf"\end{{{around}}}",
        ]  # fmt: skip
    else:
        lines = [
            r"% \usepackage{booktabs,graphicx}",
            r"\begin{table}", r"\centering\small", caption,
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(columns)}}}", *top, *rest,
            r"\end{tabular}}", r"\end{table}",
        ]  # fmt: skip
    with replacing(path) as file:
        file.write("\n".join([*lines, ""]).encode())


def latex(text: str) -> str:
    pieces = re.split(r"(?<=-)(?=-)", printable(text))  # two hyphens would become a dash
    return "{}".join("".join(map(_latex_character, piece)) for piece in pieces)


def _latex_character(char: str) -> str:
    if "α" <= char <= "ω" and char not in "λος":
        return f"$\\{unicodedata.name(char).split()[-1].lower()}$"
    return LATEX.get(char, char)


def decimals(values: Sequence[float]) -> int:
    """So many that the smallest of these shows about four digits, and at most four."""
    smallest = min((abs(value) for value in values if value), default=100)
    return min(max(3 - math.floor(math.log10(smallest)), 1), 4)


def number(value: float | None, digits: int = 1) -> str:
    return NOTHING if value is None else f"{value:z.{digits}f}"


def mean_and_sd(mean: float, sd: float | None, digits: int = 1) -> str:
    return number(mean, digits) + ("" if sd is None else f" ± {number(sd, digits)}")


def interval(low: float | None, high: float | None, digits: int = 1) -> str:
    return NOTHING if low is None else f"[{number(low, digits)}, {number(high, digits)}]"


def p_value(p: float | None) -> str:
    return "< 0.001" if p is not None and p < 0.001 else number(p, 3)


def percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if 0 < share < 0.001:
        return "< 0.1%"
    return "> 99.9%" if 0.999 < share < 1 else f"{share:.1%}"
