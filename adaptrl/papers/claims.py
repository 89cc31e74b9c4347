"""A paper's claims, each split into cases that the runs pass or fail."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from adaptrl.analysis.statistics import ALPHA, against_baseline
from adaptrl.core.arrays import Array
from adaptrl.papers.results import Results
from adaptrl.present.publish import Content, Sheet
from adaptrl.present.tables import Table, p_value

SCALE = (
    "A claim holds if all its cases pass, holds partly if at least a third do, and otherwise does "
    "not hold. The rules are our reading of the paper's words. Numbers are means over seeds, and "
    "“significantly” means p < 0.05 in Welch's t-test, without correction."
)


class Case(NamedTuple):
    name: str
    evidence: str
    passed: bool


@dataclass(frozen=True)
class Claim:
    text: str  # with the place where the paper makes it
    rule: str  # when a case passes
    cases: Callable[[Results], Iterable[Case]]


def verdict(cases: Sequence[Case]) -> str:
    passed = sum(case.passed for case in cases)
    if passed == len(cases):
        return "holds"
    return "partly" if 3 * passed >= len(cases) else "does not hold"


def lower(name: str, values: Array, others: Array, significantly: bool = True) -> Case:
    """Is the mean of `values` below that of `others`?"""
    (contrast,) = against_baseline([values], others)
    significant = contrast.p is not None and contrast.p < ALPHA
    test = "no test possible" if contrast.p is None else f"p = {p_value(contrast.p)}"
    evidence = f"{values.mean():.4g} against {others.mean():.4g} ({test.replace('= <', '<')})"
    return Case(name, evidence, contrast.difference < 0 and (significant or not significantly))


def ratio(name: str, values: Array, others: Array, low: float = 0, high: float = 1e300) -> Case:
    """Is the mean of `values` between `low` and `high` times that of `others`?"""
    ours, theirs = values.mean(), others.mean()
    evidence = f"{ours:.4g} against {theirs:.4g} ({ours / theirs:.2f} times)"
    return Case(name, evidence, bool(low * theirs <= ours <= high * theirs))


def between(name: str, values: Array, low: float = 0, high: float = 1e300) -> Case:
    return Case(name, f"{values.mean():.4g}", bool(low <= values.mean() <= high))


def verdict_sheets(claims: Sequence[Claim], caveat: str, results: Results) -> Iterator[Content]:
    verdicts, evidence = [], []
    for number, claim in enumerate(claims, 1):
        cases = list(claim.cases(results))
        tally = f"{sum(case.passed for case in cases)} of {len(cases)}"
        verdicts.append([str(number), claim.text, claim.rule, verdict(cases), tally])
        evidence += [
            [str(number), case.name, case.evidence, "yes" if case.passed else "no"]
            for case in cases
        ]
    header = ["number", "claim", "a case passes if", "verdict", "cases"]
    yield Sheet("claims", Table(header, verdicts, f"{SCALE} {caveat}".strip(), text_columns=3))
    header = ["claim", "case", "evidence", "passes"]
    table = Table(
        header, evidence, f"The cases behind each verdict. {caveat}".strip(), text_columns=3
    )
    yield Sheet("evidence", table, folded_under="The evidence, case by case")
