"""A self-contained HTML page, from a list of blocks. All text is escaped."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from adaptrl.core import VERSION
from adaptrl.present.tables import Table
from adaptrl.runs.files import replacing


@dataclass(frozen=True)
class Heading:
    """A heading. Those of level 2 make the table of contents, grouped by those of level 1."""

    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    """Running text."""

    text: str


@dataclass(frozen=True)
class Listing:
    """Source code, shown as it is."""

    text: str


@dataclass(frozen=True)
class Notice:
    """Warnings, in a box that stands out. Without lines there is no box."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Image:
    """A picture with its caption. The page embeds the file."""

    path: Path  # a PNG or a GIF
    caption: str

    @property
    def encoded(self) -> str:
        """The file's content in Base64."""
        return base64.b64encode(self.path.read_bytes()).decode()


@dataclass(frozen=True)
class Links:
    """Links to files beside the page."""

    names: Sequence[str]


@dataclass(frozen=True)
class Folded:
    """Blocks that show after a click on the title."""

    title: str
    blocks: Iterable[Any]  # until the page is published, they may be any of its contents


Block = Heading | Paragraph | Listing | Notice | Image | Table | Links | Folded


def write_page(path: Path, title: str, blocks: Sequence[Block]) -> None:
    """Write the blocks as one HTML file, with a table of contents."""
    contents: list[tuple[int, str, list[tuple[int, str]]]] = [(0, "", [])]
    for position, block in enumerate(blocks):
        if isinstance(block, Heading) and block.level == 1:
            contents.append((position, block.text, []))
        elif isinstance(block, Heading) and block.level == 2:
            contents[-1][2].append((position, block.text))
    page = _template("page.html").render(
        title=title, blocks=blocks, contents=contents, version=VERSION
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def as_html(blocks: Sequence[Block]) -> str:
    """Some blocks as a piece of HTML, for a notebook's page."""
    return _template("notebook.html").render(blocks=blocks)


def _template(name: str) -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("adaptrl.present"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    return templates.get_template(name)
