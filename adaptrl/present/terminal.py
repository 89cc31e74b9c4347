"""The form in which commands print a result: a title, a verdict and a table."""

import textwrap

from adaptrl.core.text import columns, printable
from adaptrl.present.tables import Table

INDENT = "  "


def section(title: str, verdict: str, table: Table | None = None, most: int | None = None) -> str:
    """A title, and below it a verdict and at `most` so many rows of a table."""
    lines = textwrap.wrap(printable(verdict), 98, break_long_words=False, break_on_hyphens=False)
    if table:
        rows = table.rows[:most]
        cells = [[printable(cell) for cell in row] for row in (table.header, *rows)]
        lines += columns(cells).split("\n")
        if len(table.rows) > len(rows):
            lines.append(f"and {len(table.rows) - len(rows)} more")
    return f"\n{INDENT}".join([printable(title), *lines])
