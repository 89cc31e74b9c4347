"""Writing tables as LaTeX, at a size that can be read, with all text escaped.

A table that is too wide wraps its text columns, and then stacks its other columns in blocks. One
that is too long goes on in further floats, since `longtable` fails in two columns.
"""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from adaptrl.core.text import printable
from adaptrl.present.tables import Bold, Table
from adaptrl.runs.files import replacing

POINTS = {"column": 228.0, "page": 466.0}  # just within those of a two-column `article`
GAP = 6.0  # between two columns, or twice that where there is room
MIN_TEXT = 55.0  # the width below which a text column is not wrapped
MAX_LINES, HEAD_LINES = 44, 3  # of one float; of a block's header and rules
FLOATS_AT_ONCE = 8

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


def _width(text: str) -> float:
    """The width of a text in points, in Computer Modern at 8 pt, erring on the wide side."""
    narrow, wide = " .,:;'!|il[]()ftjr", "mwMW%=+±×<>−…-"
    return (1.15 if isinstance(text, Bold) else 1) * sum(
        3.4 if c in narrow else 8.0 if c in wide else 42.0 if "U+" in _character(c)
        else 6.8 if c.isupper() else 4.75 if c.isalpha() else 4.3
        for c in text
    )  # fmt: skip


def write_latex(table: Table, path: Path, width: str = "page") -> None:
    """Write a table as LaTeX, labelled `tab:` + the file's stem. Line 1 names its packages."""
    around = "table*" if width == "page" else "table"
    label = re.sub(r"[^A-Za-z0-9_.-]", "-", path.stem)
    lines = [r"% \usepackage{array,booktabs,graphicx}"]
    gap = 2 * GAP if sum(_widths(table)) + 2 * GAP * len(table.header) <= POINTS[width] else GAP
    for number, blocks in enumerate(_floats(table, POINTS[width])):
        lines += [r"\clearpage"] * (number > 0 and number % FLOATS_AT_ONCE == 0)
        lines += [rf"\begin{{{around}}}[tbp]", r"\centering"]
        if number:
            lines.append(r"\addtocounter{table}{-1}\caption[]{Continued.}")
        else:
            lines += [rf"\caption{{{latex(table.caption)}}}", rf"\label{{tab:{label}}}"]
        lines += [
            rf"\smallskip\footnotesize\setlength{{\tabcolsep}}{{{gap / 2:g}pt}}",
            *blocks,
            rf"\end{{{around}}}",
        ]
    with replacing(path) as file:
        file.write("\n".join([*lines, ""]).encode())


def _widths(table: Table) -> list[float]:
    return [max(map(_width, column)) for column in zip(table.header, *table.rows, strict=True)]


def _floats(table: Table, room: float) -> Iterator[list[str]]:
    natural = _widths(table)
    texts, others = range(table.text_columns), range(table.text_columns, len(natural))
    # Text gives way down to a quarter of the room, before the numbers are stacked.
    numbers = [natural[i] + GAP for i in others]
    allowed = min(max(room - sum(numbers), 0.25 * room), room - max(numbers, default=0))
    widths = [
        *_shrunk([natural[i] for i in texts], allowed - GAP * (len(texts) - 1)),
        *natural[len(texts) :],
    ]
    blocks, left = [[*texts]], room + GAP - sum(widths[i] + GAP for i in texts)
    for i in others:
        if sum(widths[j] + GAP for j in blocks[-1] if j in others) + widths[
            i
        ] + GAP > left + 0.01 and len(blocks[-1]) > len(texts):
            blocks.append([*texts])
        blocks[-1].append(i)

    kinds = [
        "r" if i in others else "l" if widths[i] == natural[i]
        else rf">{{\raggedright\arraybackslash}}p{{{widths[i]:.0f}pt}}"
        for i in range(len(widths))
    ]  # fmt: skip

    def line(row: Sequence[str], block: list[int]) -> str:
        own = (
            _broken(row[i], widths[i]) if widths[i] < natural[i] else latex(row[i]) for i in block
        )
        return " & ".join(own) + r" \\"

    def tabular(rows: Sequence[Sequence[str]], block: list[int]) -> str:
        return "\n".join([
            # In a narrower class than the one aimed at, smaller is better than over the margin.
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{@{{}}{''.join(kinds[i] for i in block)}@{{}}}}",
            r"\toprule", line(table.header, block), r"\midrule",
            *(line(row, block) for row in rows), r"\bottomrule", r"\end{tabular}}\par\smallskip",
        ])  # fmt: skip

    floats: list[dict[int, list[Sequence[str]]]] = [{0: []}]  # the rows of each, by block
    used = HEAD_LINES + _width(table.caption) * 1.5 / room
    wrapped = [i for i in texts if widths[i] < natural[i]]
    for block, row in itertools.product(range(len(blocks)), table.rows):
        height = 1 + max((int(1.2 * _width(row[i]) / widths[i]) for i in wrapped), default=0)
        used += height + HEAD_LINES * (block not in floats[-1])
        if used > MAX_LINES and any(floats[-1].values()):
            floats.append({})
            used = height + HEAD_LINES
        floats[-1].setdefault(block, []).append(row)
    for own in floats:
        yield [tabular(rows, blocks[block]) for block, rows in own.items()]


def _shrunk(widths: list[float], room: float) -> list[float]:
    """Column widths narrowed to fit `room`, the widest first, but not below MIN_TEXT."""
    limit = max(widths, default=0)
    while limit > MIN_TEXT and sum(min(width, limit) for width in widths) > room:
        limit -= 1
    return [min(width, limit) for width in widths]


def _broken(text: str, width: float) -> str:
    """A text as LaTeX, with break points in each word that is wider than `width`."""

    def pieces(word: str) -> list[str]:
        parts = [""]
        for char in unicodedata.normalize("NFC", word):
            if parts[-1] and _width(parts[-1] + char) > width:
                parts.append("")
            parts[-1] += char
        return parts

    return " ".join(r"\allowbreak{}".join(map(latex, pieces(word))) for word in text.split())
