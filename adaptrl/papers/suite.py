"""A paper's tables, figures and claims. `figures` accepts any module here that has a `SUITE`."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from adaptrl import papers
from adaptrl.config.mappings import DEFAULT, LITERAL, READINGS
from adaptrl.core.errors import UserError, suggest
from adaptrl.papers.claims import Claim, retrials, verdict_sheets
from adaptrl.papers.open_points import OpenPoint, open_points_sheet
from adaptrl.papers.results import Results
from adaptrl.present.page import Heading, Notice, Paragraph
from adaptrl.present.publish import Content, Picture, Sheet

PAPERS = ("lanzi", "baumann")
CLAIMS = "claims"  # the name of an item


@dataclass(frozen=True)
class Item:
    """One table or figure."""

    name: str
    title: str
    # Names from conf/experiment, each with any overrides that narrow it: "NAME agent=xcsf_tc".
    experiments: Sequence[str]
    make: Callable[[Results], Iterable[Content]]
    compares: bool = False  # it sets the readings side by side; else it is made for each
    is_costly: bool = False  # it is made only if it is named, or under both readings


@dataclass(frozen=True)
class Suite:
    title: str
    note: str
    items: Sequence[Item]
    claims: Sequence[Claim] = ()
    caveat: str = ""  # for the captions of the claims
    open_points: Sequence[OpenPoint] = ()
    departures: str = ""  # of the default reading from the paper
    readings: Sequence[str] = (DEFAULT,)  # unless the user names others
    seeds: int | None = 10  # likewise; None: those of the experiments

    def all_items(self) -> list[Item]:
        """All items, led by the tables of claims and open points if the suite has claims."""
        if not self.claims:
            return list(self.items)
        plain = (item for item in self.items if not item.is_costly)
        experiments = [*dict.fromkeys(name for item in plain for name in item.experiments)]
        verdicts = functools.partial(verdict_sheets, self.claims, self.open_points, self.caveat)
        return [
            Item(CLAIMS, "Claims", experiments, verdicts, compares=True),
            Item("open_points", "Open points", [], lambda _: open_points_sheet(self.open_points)),
            *self.items,
        ]


class Choice(NamedTuple):
    suite: Suite
    items: list[Item]
    readings: Sequence[str]


def suites() -> dict[str, Suite]:
    names = sorted(module.name for module in pkgutil.iter_modules(papers.__path__))
    modules = {name: importlib.import_module(f"{papers.__name__}.{name}") for name in names}
    return {name: module.SUITE for name, module in modules.items() if hasattr(module, "SUITE")}


def choose(words: Sequence[str], readings: Sequence[str] = ()) -> dict[str, Choice]:
    """The items that words such as `lanzi` and `baumann/table1` name, by suite."""
    known = suites()
    items = {name: suite.all_items() for name, suite in known.items()}
    names = [*known, *(f"{name}/{item.name}" for name in known for item in items[name])]
    words = words or PAPERS
    for word in words:
        if word not in names:
            raise UserError(f"there is no paper, table or figure {word}; {suggest(word, names)}")
    chosen = {}
    for name in (word.partition("/")[0] for word in words):
        own = readings or known[name].readings
        wanted = [
            item for item in items[name]
            if f"{name}/{item.name}" in words
            or (name in words and (own == READINGS or not item.is_costly))
        ]  # fmt: skip
        chosen[name] = Choice(known[name], wanted, own)
    return chosen


def require(chosen: Mapping[str, Choice], results: Results, seeds: int | str | None) -> None:
    """Add the chosen items' jobs to `results`.

    `seeds` is a count, or `paper`, or None for each suite's own.
    """
    for suite, items, readings in chosen.values():
        count = None if isinstance(seeds, str) else seeds or suite.seeds
        for reading in readings:
            view = results.under(reading)
            view.require([n for item in items for n in item.experiments], count)
            results.short_of_seeds |= view.short_of_seeds


def to_retry(chosen: Mapping[str, Choice]) -> list[Suite]:
    """The suites whose claims are judged as printed, so that a failure brings further runs."""
    return [
        suite for suite, items, readings in chosen.values()
        if suite.open_points and LITERAL in readings and any(item.name == CLAIMS for item in items)
    ]  # fmt: skip


def require_retrials(chosen: Mapping[str, Choice], results: Results) -> None:
    """Add the jobs that try the failed claims under other readings. The first runs must be read."""
    for suite in to_retry(chosen):
        for claim in suite.claims:
            retrials(claim, suite.open_points, results.under(LITERAL, (LITERAL,)))


def contents(
    chosen: Mapping[str, Choice], results: Results, notices: list[str]
) -> Iterator[Content]:
    """Yield the contents of the whole page. Each paper's files go into a folder of its own."""
    alone = [suite.departures for suite, _, own in chosen.values() if LITERAL not in own]
    if departures := " ".join(filter(None, alone)):
        yield Paragraph(
            "These results are for the default reading, which departs from the papers. "
            f"{departures} For the agents as printed beside these, use --reading both."
        )
    yield Notice(notices)
    for name, (suite, items, readings) in chosen.items():
        yield from (Heading(suite.title, 1), Paragraph(suite.note))
        for item in items:
            yield Heading(item.title)
            is_one = item.compares or not item.experiments
            for reading in readings[:1] if is_one else readings:
                named = "" if is_one or readings == (DEFAULT,) else reading
                for content in item.make(results.under(reading, readings)):
                    yield _placed(content, name, named)


def _placed(content: Content, folder: str, reading: str) -> Content:
    """Put a picture or sheet in `folder`, and name the reading, if any, in caption and file."""
    if not isinstance(content, Picture | Sheet):
        return content
    name = f"{folder}/{content.name}" + (f"_{LITERAL}" if reading == LITERAL else "")
    start = reading and f"{reading.title()} reading. "
    if isinstance(content, Picture):
        return content._replace(name=name, caption=start + content.caption)
    table = content.table and replace(content.table, caption=start + content.table.caption)
    return content._replace(
        name=name, table=table, folded_under=content.folded_under and start + content.folded_under
    )
