"""A paper's claims, each split into cases that the runs pass or fail."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from adaptrl.analysis.statistics import ALPHA, against_baseline
from adaptrl.config.mappings import DEFAULT
from adaptrl.core.arrays import Array
from adaptrl.papers.results import Results
from adaptrl.present.publish import Content, Sheet
from adaptrl.present.tables import Table, p_value

SCALE = (
    "A claim holds if all its cases pass, holds partly if at least a third do, and otherwise does "
    "not hold. A case that says nothing is left out, and a claim with no other cannot be decided. "
    "The rules are our reading of the paper's words. Numbers are means over seeds, and "
    "“significantly” means p < 0.05 without correction: in Welch's t-test, or in a paired one "
    "within a run."
)
ANSWERS = {True: "yes", False: "no", None: "undecided"}
UNMARKED = "Columns that name no reading are for the default one."


class Case(NamedTuple):
    """One check of a claim, such as on one maze, with its numbers and its outcome."""

    name: str
    evidence: str
    passed: bool | None  # None: it says nothing either way


@dataclass(frozen=True)
class Claim:
    text: str  # with the place where the paper makes it
    rule: str  # when a case passes
    cases: Callable[[Results], Iterable[Case]]


def verdict(cases: Sequence[Case]) -> str:
    passed, decided = _tally(cases)
    if passed == decided:
        return "holds" if decided else "cannot be decided"
    return "partly" if 3 * passed >= decided else "does not hold"


def _tally(cases: Sequence[Case]) -> tuple[int, int]:
    return sum(bool(case.passed) for case in cases), sum(case.passed is not None for case in cases)


def both(one: Case, other: Case) -> Case:
    """Join two cases into one that passes only if both do. It has the name of the first."""
    evidence = f"{one.evidence}; {other.name}: {other.evidence}"
    return Case(one.name, evidence, one.passed and other.passed)


def lower(
    name: str, values: Array, others: Array, significantly: bool = True, paired: bool = False
) -> Case:
    """A case that passes if the mean of `values` is below that of `others`."""
    (contrast,) = against_baseline([values], others, [paired])
    significant = contrast.p is not None and contrast.p < ALPHA
    test = "no test possible" if contrast.p is None else f"p = {p_value(contrast.p)}"
    evidence = f"{values.mean():.4g} against {others.mean():.4g} ({test.replace('= <', '<')})"
    return Case(name, evidence, contrast.difference < 0 and (significant or not significantly))


def ratio(name: str, values: Array, others: Array, low: float = 0, high: float = 1e300) -> Case:
    """A case that passes if the mean of `values` is `low` to `high` times that of `others`."""
    ours, theirs = values.mean(), others.mean()
    evidence = f"{ours:.4g} against {theirs:.4g} " + (
        f"({ours / theirs:.2f} times)" if theirs else ""
    )
    return Case(name, evidence, bool(low * theirs <= ours <= high * theirs))


def between(name: str, values: Array, low: float = 0, high: float = 1e300) -> Case:
    return Case(name, f"{values.mean():.4g}", bool(low <= values.mean() <= high))


def headers(results: Results, *names: str) -> list[str]:
    """Column headers for each reading. The default's have no prefix, as in older CSV files."""
    return [n if r == DEFAULT else f"{r} {n}" for r in results.readings for n in names]


def verdict_sheets(claims: Sequence[Claim], caveat: str, results: Results) -> Iterator[Content]:
    verdicts, evidence = [], []
    for number, claim in enumerate(claims, 1):
        found = [list(claim.cases(view)) for view in results.each().values()]
        cells = [cell for own in found for cell in (verdict(own), "{} of {}".format(*_tally(own)))]
        verdicts.append([str(number), claim.text, claim.rule, *cells])
        for alike in zip(*found, strict=True):
            cells = [cell for case in alike for cell in (case.evidence, ANSWERS[case.passed])]
            evidence.append([str(number), alike[0].name, *cells])
    if len(results.readings) > 1:
        caveat = f"{UNMARKED} {caveat}"
    header = ["number", "claim", "a case passes if", *headers(results, "verdict", "cases")]
    yield Sheet("claims", Table(header, verdicts, f"{SCALE} {caveat}".strip(), text_columns=3))
    header = ["claim", "case", *headers(results, "evidence", "passes")]
    caption = f"The cases behind each verdict. {caveat}".strip()
    table = Table(header, evidence, caption, text_columns=len(header) - 1)
    yield Sheet("evidence", table, folded_under="The evidence, case by case")
