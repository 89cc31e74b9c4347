"""What `adaptrl.report` returns: a report's numbers and figures, which a notebook can show."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from adaptrl.present.page import Block, Folded, Heading, Image, Notice, Paragraph, as_html
from adaptrl.present.publish import Content, Picture, Sheet
from adaptrl.present.reporting import make_report


class Report:
    """A report that has been written. A notebook shows its first table and its figures.

    Attributes:
        summary: The rows of summary.csv: one for each comparison, measure and setting.
        figures: The matplotlib figures, by the names of their files.
        page: The path of index.html.
    """

    def __init__(self, places: Sequence[str], flags: Mapping[str, Any]) -> None:
        contents: list[Content] = []
        self.page: Path
        self.page, self._overview = make_report(places, flags, contents.append)
        sheets = {each.name: each.numbers for each in contents if isinstance(each, Sheet)}
        self.summary = pd.DataFrame(sheets["summary"]).reset_index(drop=True)
        self.figures: dict[str, Figure] = {
            each.name: each.figure for each in contents if isinstance(each, Picture)
        }
        self._html = as_html(self._blocks(contents))  # a later report may replace the files

    def __repr__(self) -> str:
        return self._overview

    def _repr_html_(self) -> str:
        return self._html

    def _blocks(self, contents: Sequence[Content]) -> list[Block]:
        """What the page shows at once, and then its other figures, folded."""
        first_folded = next(n for n, each in enumerate(contents) if isinstance(each, Folded))
        blocks: list[Block] = []
        for content in contents[:first_folded]:
            if isinstance(content, Picture):
                blocks.append(self._image(content))
            elif isinstance(content, Sheet) and content.table:
                blocks.append(content.table)
            elif isinstance(content, Heading | Paragraph | Notice):
                blocks.append(content)
        others = [each for each in contents[first_folded:] if isinstance(each, Picture)]
        if others:
            blocks.append(Folded("More figures", [self._image(each) for each in others]))
        return [*blocks, Paragraph(f"The whole report: {self.page}")]

    def _image(self, picture: Picture) -> Image:
        return Image(self.page.with_name(f"{picture.name}.png"), picture.caption)
