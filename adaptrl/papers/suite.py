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
CLAIMS_ITEM = "claims"


@dataclass(frozen=True)
class Item:
    """One table or figure."""

    name: str
    title: str
    # Names from conf/experiment, each with any overrides that narrow it: "NAME agent=xcsf_tc".
    experiments: Sequence[str]
    make: Callable[[Results], Iterable[Content]]
    compares_readings: bool = False  # it sets the readings side by side; else it is made for each
    is_costly: bool = False  # it is made only if it is named, or under both readings


@dataclass(frozen=True)
class Suite:
    """All that `figures` can make for one paper or study."""

    title: str
    note: str  # the paragraph below the title
    items: Sequence[Item]
    claims: Sequence[Claim] = ()
    caveat: str = ""  # for the captions of the claims
    open_points: Sequence[OpenPoint] = ()
    departures: str = ""  # how the default reading departs from the paper
    readings: Sequence[str] = (DEFAULT,)  # unless the user names others
    seeds: int | None = 10  # unless the user gives a count; None: as many as the experiments have

    def all_items(self) -> list[Item]:
        """All items, led by the tables of claims and open points if the suite has claims."""
        if not self.claims:
            return list(self.items)
        experiments = _experiments_of(item for item in self.items if not item.is_costly)
        verdicts = functools.partial(verdict_sheets, self.claims, self.open_points, self.caveat)
        return [
            Item(CLAIMS_ITEM, "Claims", experiments, verdicts, compares_readings=True),
            Item("open_points", "Open points", [], lambda _: open_points_sheet(self.open_points)),
            *self.items,
        ]


class Choice(NamedTuple):
    """The items of one suite that the user asked for, and the readings to make them under."""

    suite: Suite
    items: list[Item]
    readings: Sequence[str]


def _experiments_of(items: Iterable[Item]) -> list[str]:
    return [experiment for item in items for experiment in item.experiments]


def _find_suites() -> dict[str, Suite]:
    """The `SUITE` of each module in this package that has one, by the module's name."""
    names = sorted(module.name for module in pkgutil.iter_modules(papers.__path__))
    modules = {name: importlib.import_module(f"{papers.__name__}.{name}") for name in names}
    return {name: module.SUITE for name, module in modules.items() if hasattr(module, "SUITE")}


def choose(words: Sequence[str], readings: Sequence[str] = ()) -> dict[str, Choice]:
    """The items that words such as `lanzi` and `baumann/table1` name, by suite."""
    words = words or PAPERS
    suites = _find_suites()
    valid = list(suites)
    for name, suite in suites.items():
        valid += [f"{name}/{item.name}" for item in suite.all_items()]
    chosen = {}
    for word in words:
        if word not in valid:
            raise UserError(f"there is no paper, table or figure {word}; {suggest(word, valid)}")
        name = word.partition("/")[0]
        suite = suites[name]
        suite_readings = readings or suite.readings
        items = []
        for item in suite.all_items():
            comes_with_suite = suite_readings == READINGS or not item.is_costly
            if f"{name}/{item.name}" in words or (name in words and comes_with_suite):
                items.append(item)
        chosen[name] = Choice(suite, items, suite_readings)
    return chosen


def require(chosen: Mapping[str, Choice], results: Results, seeds: int | str | None) -> None:
    """Add the chosen items' jobs to `results`.

    `seeds` is a count, or "paper" for the papers' counts, or None for each suite's default.
    """
    for suite, items, readings in chosen.values():
        count = None if isinstance(seeds, str) else (seeds or suite.seeds)
        for reading in readings:
            view = results.under(reading)
            view.require(_experiments_of(items), count)
            results.short_of_seeds |= view.short_of_seeds


def suites_with_retrials(chosen: Mapping[str, Choice]) -> list[Suite]:
    """The suites in which a claim that fails under the literal reading brings further runs."""
    return [
        suite
        for suite, items, readings in chosen.values()
        if suite.open_points
        and LITERAL in readings
        and any(item.name == CLAIMS_ITEM for item in items)
    ]


def require_retrials(chosen: Mapping[str, Choice], results: Results) -> None:
    """Add the jobs that try each failed claim again with the alternatives to the open points.

    The jobs from `require` must have been computed.
    """
    for suite in suites_with_retrials(chosen):
        for claim in suite.claims:
            retrials(claim, suite.open_points, results.under(LITERAL, (LITERAL,)))


def contents(
    chosen: Mapping[str, Choice], results: Results, notices: list[str]
) -> Iterator[Content]:
    """Yield the contents of the whole page. Each paper's files go into a folder of its own."""
    departures = [
        suite.departures
        for suite, _, readings in chosen.values()
        if suite.departures and LITERAL not in readings
    ]
    if departures:
        yield Paragraph(
            "These results are for the default reading, which departs from the papers. "
            f"{' '.join(departures)} To see the agents as printed too, use --reading both."
        )
    yield Notice(notices)
    for name, (suite, items, readings) in chosen.items():
        yield Heading(suite.title, 1)
        yield Paragraph(suite.note)
        for item in items:
            yield Heading(item.title)
            is_made_once = item.compares_readings or not item.experiments
            if is_made_once or readings == (DEFAULT,):
                for content in item.make(results.under(readings[0], readings)):
                    yield _in_folder(content, name)
            else:
                for reading in readings:
                    for content in item.make(results.under(reading, readings)):
                        yield _in_folder(_naming_reading(content, reading), name)


def _in_folder(content: Content, folder: str) -> Content:
    if isinstance(content, Picture | Sheet):
        return content._replace(name=f"{folder}/{content.name}")
    return content


def _naming_reading(content: Content, reading: str) -> Content:
    """Name the reading in the caption of a picture or sheet, and a literal one in its files too."""
    if not isinstance(content, Picture | Sheet):
        return content
    if reading == LITERAL:
        content = content._replace(name=f"{content.name}_{LITERAL}")
    prefix = f"{reading.title()} reading. "
    if isinstance(content, Picture):
        return content._replace(caption=prefix + content.caption)
    if content.table:
        table = replace(content.table, caption=prefix + content.table.caption)
        content = content._replace(table=table)
    if content.folded_under:
        content = content._replace(folded_under=prefix + content.folded_under)
    return content
