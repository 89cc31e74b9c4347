"""A paper's claims, each split into cases that the runs pass or fail."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from adaptrl.analysis.statistics import ALPHA, against_baseline
from adaptrl.config.mappings import DEFAULT, LITERAL
from adaptrl.core.arrays import Array
from adaptrl.papers.open_points import OpenPoint
from adaptrl.papers.results import Results
from adaptrl.present.publish import Content, Sheet
from adaptrl.present.tables import NOTHING, Table, p_value

SCALE = (
    "A claim holds if all its cases pass, holds partly if at least a third do, and otherwise does "
    "not hold. A case that says nothing is left out, and a claim with no other cannot be decided. "
    "The rules are our reading of the paper's words. Numbers are means over seeds, and "
    "“significantly” means p < 0.05 without correction: in Welch's t-test, or in a paired one "
    "within a run."
)
FAILS, DEPENDS = "does not hold", "depends on an open point"
AS_PRINTED = (
    "Under the literal reading, a claim does not hold only if it also fails under the alternative "
    "to each open point. Otherwise it depends on the points that are named."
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
    return "partly" if 3 * passed >= decided else FAILS


def _tally(cases: Sequence[Case]) -> tuple[int, int]:
    return sum(bool(case.passed) for case in cases), sum(case.passed is not None for case in cases)


def both(one: Case, other: Case) -> Case:
    """Join two cases into one that passes only if both do. It has the name of the first."""
    evidence = f"{one.evidence}; {other.name}: {other.evidence}"
    return Case(one.name, evidence, one.passed and other.passed)


def either(one: Case, other: Case) -> Case:
    """Join two cases into one that passes if either does."""
    return both(one, other)._replace(passed=one.passed or other.passed)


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


def retrials(claim: Claim, points: Iterable[OpenPoint], results: Results) -> dict[str, Results]:
    """If a claim fails as printed, the results under each open point that bears on it.

    Their jobs are added to `results`.
    """
    literal = results.under(LITERAL)
    if LITERAL not in results.readings or verdict([*claim.cases(literal)]) != FAILS:
        return {}
    return {point.name: view for point in points if (view := literal.otherwise(point))}


def _outcome(cases: Sequence[Case]) -> list[str]:
    return [verdict(cases), "{} of {}".format(*_tally(cases))]


def verdict_sheets(
    claims: Sequence[Claim], points: Sequence[OpenPoint], caveat: str, results: Results
) -> Iterator[Content]:
    verdicts, evidence, retried = [], [], []
    has_literal = LITERAL in results.readings
    for number, claim in enumerate(claims, 1):
        found = {reading: [*claim.cases(view)] for reading, view in results.each().items()}
        outcomes = {reading: _outcome(cases) for reading, cases in found.items()}
        saving = []
        for name, view in retrials(claim, points, results).items():
            lost = [words for words in sorted(view.asked) if not view.run(words).seeds]
            cases = [Case(w, "every seed diverged", False) for w in lost] or [*claim.cases(view)]
            details = "; ".join(f"{case.name}: {case.evidence}" for case in cases)
            retried.append([str(number), name, *_outcome(cases), details])
            if verdict(cases) in ("holds", "partly"):
                saving.append(f"{name} ({verdict(cases)})")
                outcomes[LITERAL][0] = DEPENDS
        cells = [cell for outcome in outcomes.values() for cell in outcome]
        cells += ["; ".join(saving) or NOTHING] * has_literal
        verdicts.append([str(number), claim.text, claim.rule, *cells])
        for alike in zip(*found.values(), strict=True):
            cells = [cell for case in alike for cell in (case.evidence, ANSWERS[case.passed])]
            evidence.append([str(number), alike[0].name, *cells])
    if len(results.readings) > 1:
        caveat = f"{UNMARKED} {caveat}"
    header = ["number", "claim", "a case passes if", *headers(results, "verdict", "cases")]
    header += ["depends on"] * has_literal
    caption = " ".join([SCALE, *[AS_PRINTED] * has_literal, caveat]).strip()
    yield Sheet("claims", Table(header, verdicts, caption, text_columns=len(header)))
    header = ["claim", "case", *headers(results, "evidence", "passes")]
    caption = f"The cases behind each verdict. {caveat}".strip()
    table = Table(header, evidence, caption, text_columns=len(header) - 1)
    yield Sheet("evidence", table, folded_under="The evidence, case by case")
    if retried:
        header = ["claim", "open point", "verdict", "cases", "evidence"]
        caption = f"Each claim that fails as printed, under each alternative. {caveat}".strip()
        table = Table(header, retried, caption, text_columns=len(header))
        yield Sheet("retrials", table, folded_under="The failed claims under other readings")
