"""What a paper is made of. Any module of this package with a `SUITE` can be named to `figures`."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from adaptrl import papers
from adaptrl.drawing.exhibits import Exhibit
from adaptrl.errors import UserError, suggest
from adaptrl.papers.claims import Claim, verdict_sheets
from adaptrl.papers.results import Results

DEFAULT = ("lanzi", "baumann")


@dataclass(frozen=True)
class Item:
    """One table or figure."""

    name: str
    title: str
    # Names from conf/experiment, each with any overrides that narrow it: "NAME agent=xcsf_tc".
    experiments: Sequence[str]
    make: Callable[[Results], Iterable[Exhibit]]


@dataclass(frozen=True)
class Suite:
    title: str
    note: str
    items: Sequence[Item]
    claims: Sequence[Claim] = ()
    caveat: str = ""  # for the captions of the claims
    seed_limits: Mapping[str, int] = field(default_factory=dict)  # by run, for those at the cap

    def contents(self) -> list[Item]:
        """The items, after one for the claims."""
        if not self.claims:
            return list(self.items)
        experiments = [*dict.fromkeys(name for item in self.items for name in item.experiments)]
        verdicts = functools.partial(verdict_sheets, self.claims, self.caveat)
        return [Item("claims", "Claims", experiments, verdicts), *self.items]


def suites() -> dict[str, Suite]:
    names = sorted(module.name for module in pkgutil.iter_modules(papers.__path__))
    modules = {name: importlib.import_module(f"{papers.__name__}.{name}") for name in names}
    return {name: module.SUITE for name, module in modules.items() if hasattr(module, "SUITE")}


def choose(words: Sequence[str]) -> dict[str, tuple[Suite, list[Item]]]:
    """The items that words such as `lanzi` and `baumann/table1` name, by suite."""
    known = suites()
    contents = {name: suite.contents() for name, suite in known.items()}
    names = [*known, *(f"{name}/{item.name}" for name in known for item in contents[name])]
    words = words or DEFAULT
    for word in words:
        if word not in names:
            raise UserError(f"there is no paper, table or figure {word}; {suggest(word, names)}")
    return {
        name: (
            known[name],
            [item for item in contents[name] if {name, f"{name}/{item.name}"} & set(words)],
        )
        for name in (word.partition("/")[0] for word in words)
    }
