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
    """The numbers and figures of a report, as `adaptrl.report` returns them.

    The report's files are already written. As the last value of a notebook cell, this object shows
    the verdict, the main figure and the main table, with the other figures folded below. `print`
    shows the text that the command `adaptrl report` prints.

    Attributes:
        summary: The rows of summary.csv as a DataFrame, one for each run and measure. A measure is
            one number for each seed, such as `last`, the mean of its last tests. The columns
            include `env`, `setting` (the run's label), `measure`, `rank`, `seeds`, `mean`, `sd`,
            and `ci_low` and `ci_high`, the ends of the mean's 95% confidence interval.
        figures: A dict of the matplotlib figures. A key is the name of the figure's files without
            their suffix, such as "maze1-learning". You can change a figure and save it again.
        page: The path of index.html, the page with the whole report. The figures, the LaTeX tables
            and the CSV files are in the same folder.

    Example:
        ```python
        result = adaptrl.report("runs/maze1")
        result.summary.query("measure == 'last'")[["setting", "mean", "sd"]]
        name, figure = next(iter(result.figures.items()))
        figure.savefig(f"{name}.svg")
        ```
    """

    def __init__(self, places: Sequence[str], flags: Mapping[str, Any]) -> None:
        contents: list[Content] = []
        written = make_report(places, flags, contents.append)
        numbers = {sheet.name: sheet.numbers for sheet in contents if isinstance(sheet, Sheet)}
        self.summary: pd.DataFrame = pd.DataFrame(numbers["summary"]).reset_index(drop=True)
        self.figures: dict[str, Figure] = {
            picture.name: picture.figure for picture in contents if isinstance(picture, Picture)
        }
        self.page: Path = written.page
        self._overview = written.overview
        self._html = as_html(self._blocks(contents))  # a later report may replace the files

    def __repr__(self) -> str:
        return self._overview

    def _repr_html_(self) -> str:
        return self._html

    def _blocks(self, contents: Sequence[Content]) -> list[Block]:
        """What the page shows at once, and then its other figures, folded."""
        first_folded = next(n for n, content in enumerate(contents) if isinstance(content, Folded))
        blocks: list[Block] = []
        for content in contents[:first_folded]:
            if isinstance(content, Picture):
                blocks.append(self._image(content))
            elif isinstance(content, Sheet) and content.table:
                blocks.append(content.table)
            elif isinstance(content, Heading | Paragraph | Notice):
                blocks.append(content)
        pictures = [content for content in contents[first_folded:] if isinstance(content, Picture)]
        if pictures:
            blocks.append(Folded("More figures", [self._image(picture) for picture in pictures]))
        return [*blocks, Paragraph(f"The whole report: {self.page}")]

    def _image(self, picture: Picture) -> Image:
        return Image(self.page.with_name(f"{picture.name}.png"), picture.caption)
