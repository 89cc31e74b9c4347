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

HOLDS, PARTLY, FAILS = "holds", "partly", "does not hold"
UNDECIDED, DEPENDS = "cannot be decided", "depends on an open point"
ANSWERS = {True: "yes", False: "no", None: "undecided"}

# Sentences for captions.
VERDICT_RULES = (
    "A claim holds if all its cases pass, and holds partly if at least a third do. Otherwise it "
    "does not hold. Undecided cases are left out, and if all are undecided, the claim cannot be "
    "decided. The rules are our reading of the paper's words. Numbers are means over seeds. "
    "“Significantly” means p < 0.05 without correction, in Welch's t-test, or in a paired t-test "
    "if both samples come from one run."
)
RETRIAL_RULE = (
    "A claim that fails under the literal reading is tried again with the alternative to each "
    "open point. If it then holds at least partly, it depends on that point, which the last "
    "column names. It does not hold only if it fails with every alternative."
)
UNNAMED_READING = "Columns that name no reading are for the default one."


class Case(NamedTuple):
    """One check of a claim, such as on one maze, with its numbers and its outcome."""

    name: str
    evidence: str
    passed: bool | None  # None: it says nothing either way


@dataclass(frozen=True)
class Claim:
    """A statement of a paper, with the rule by which we test it."""

    text: str  # with the section in which the paper makes it
    rule: str  # when a case passes, in words
    cases: Callable[[Results], Iterable[Case]]


def verdict(cases: Sequence[Case]) -> str:
    """Judge a claim by the share of its decided cases that pass."""
    passed, decided = _tally(cases)
    if decided == 0:
        return UNDECIDED
    if passed == decided:
        return HOLDS
    return PARTLY if 3 * passed >= decided else FAILS


def _tally(cases: Sequence[Case]) -> tuple[int, int]:
    """Count the cases that pass, and those that are decided."""
    decided = [case.passed for case in cases if case.passed is not None]
    return sum(decided), len(decided)


def both(first: Case, second: Case) -> Case:
    """Join two cases into one that passes only if both do. It has the name of the first."""
    evidence = f"{first.evidence}; {second.name}: {second.evidence}"
    return Case(first.name, evidence, first.passed and second.passed)


def either(first: Case, second: Case) -> Case:
    """Join two cases into one that passes if either does."""
    return both(first, second)._replace(passed=first.passed or second.passed)


def lower(
    name: str, values: Array, baseline: Array, significantly: bool = True, paired: bool = False
) -> Case:
    """A case that passes if the mean of `values` is below that of `baseline`."""
    (contrast,) = against_baseline([values], baseline, [paired])
    is_significant = contrast.p is not None and contrast.p < ALPHA
    if contrast.p is None:
        test = "no test possible"
    else:
        test = f"p = {p_value(contrast.p)}".replace("= <", "<")
    evidence = f"{values.mean():.4g} against {baseline.mean():.4g} ({test})"
    return Case(name, evidence, contrast.difference < 0 and (is_significant or not significantly))


def ratio(name: str, values: Array, baseline: Array, low: float = 0, high: float = 1e300) -> Case:
    """A case that passes if the mean of `values` is `low` to `high` times that of `baseline`."""
    # The default of `high` is finite, since infinity times a baseline of 0 is NaN.
    mean, baseline_mean = values.mean(), baseline.mean()
    evidence = f"{mean:.4g} against {baseline_mean:.4g} "
    if baseline_mean:
        evidence += f"({mean / baseline_mean:.2f} times)"
    return Case(name, evidence, bool(low * baseline_mean <= mean <= high * baseline_mean))


def between(name: str, values: Array, low: float = 0, high: float = 1e300) -> Case:
    """A case that passes if the mean of `values` lies between `low` and `high`."""
    return Case(name, f"{values.mean():.4g}", bool(low <= values.mean() <= high))


def headers(results: Results, *names: str) -> list[str]:
    """Column headers for each reading. The default's have no prefix, as in older CSV files."""
    return [
        name if reading == DEFAULT else f"{reading} {name}"
        for reading in results.readings
        for name in names
    ]


def retrials(claim: Claim, points: Iterable[OpenPoint], results: Results) -> dict[str, Results]:
    """The views under which to try a claim again if it fails under the literal reading.

    There is one for each open point that changes a run of the claim, by the point's name. Their
    jobs are added to `results`.
    """
    if LITERAL not in results.readings:
        return {}
    literal = results.under(LITERAL)
    if verdict(list(claim.cases(literal))) != FAILS:
        return {}
    views = {point.name: literal.with_alternative(point) for point in points}
    return {name: view for name, view in views.items() if view is not None}


def _retried_cases(claim: Claim, view: Results) -> list[Case]:
    """A claim's cases under an alternative. A run whose seeds all diverged fails the claim."""
    diverged = [words for words in sorted(view.runs_read) if not view.run(words).seeds]
    if diverged:
        return [Case(words, "every seed diverged", False) for words in diverged]
    return list(claim.cases(view))


class _Judged(NamedTuple):
    """A claim with its cases under each reading, and under each alternative that was tried."""

    number: str
    claim: Claim
    by_reading: dict[str, list[Case]]
    by_open_point: dict[str, list[Case]]


def verdict_sheets(
    claims: Sequence[Claim], points: Sequence[OpenPoint], caveat: str, results: Results
) -> Iterator[Content]:
    """The tables of the verdicts, of the evidence for them, and of the claims tried again."""
    judged = []
    for number, claim in enumerate(claims, 1):
        views = results.by_reading()
        by_reading = {reading: list(claim.cases(view)) for reading, view in views.items()}
        alternatives = retrials(claim, points, results)
        by_open_point = {name: _retried_cases(claim, view) for name, view in alternatives.items()}
        judged.append(_Judged(str(number), claim, by_reading, by_open_point))
    if len(results.readings) > 1:
        caveat = f"{UNNAMED_READING} {caveat}"
    yield _claims_sheet(judged, caveat, results)
    yield _evidence_sheet(judged, caveat, results)
    if any(entry.by_open_point for entry in judged):
        yield _retrials_sheet(judged, caveat)


def _passed_of_decided(cases: Sequence[Case]) -> str:
    passed, decided = _tally(cases)
    return f"{passed} of {decided}"


def _claims_sheet(judged: Sequence[_Judged], caveat: str, results: Results) -> Sheet:
    has_literal = LITERAL in results.readings
    rows = []
    for number, claim, by_reading, by_open_point in judged:
        depends_on = [
            f"{name} ({verdict(cases)})"
            for name, cases in by_open_point.items()
            if verdict(cases) in (HOLDS, PARTLY)
        ]
        row = [number, claim.text, claim.rule]
        for reading, cases in by_reading.items():
            row.append(DEPENDS if reading == LITERAL and depends_on else verdict(cases))
            row.append(_passed_of_decided(cases))
        if has_literal:
            row.append("; ".join(depends_on) or NOTHING)
        rows.append(row)
    header = ["number", "claim", "a case passes if", *headers(results, "verdict", "cases")]
    rules = VERDICT_RULES
    if has_literal:
        header.append("depends on")
        rules += f" {RETRIAL_RULE}"
    caption = f"{rules} {caveat}".strip()
    return Sheet("claims", Table(header, rows, caption, text_columns=len(header)))


def _evidence_sheet(judged: Sequence[_Judged], caveat: str, results: Results) -> Sheet:
    rows = []
    for entry in judged:
        for case_by_reading in zip(*entry.by_reading.values(), strict=True):
            row = [entry.number, case_by_reading[0].name]
            for case in case_by_reading:
                row += [case.evidence, ANSWERS[case.passed]]
            rows.append(row)
    header = ["claim", "case", *headers(results, "evidence", "passes")]
    caption = f"The cases behind each verdict. {caveat}".strip()
    table = Table(header, rows, caption, text_columns=len(header) - 1)
    return Sheet("evidence", table, folded_under="The evidence, case by case")


def _retrials_sheet(judged: Sequence[_Judged], caveat: str) -> Sheet:
    rows = []
    for entry in judged:
        for name, cases in entry.by_open_point.items():
            evidence = "; ".join(f"{case.name}: {case.evidence}" for case in cases)
            rows.append([entry.number, name, verdict(cases), _passed_of_decided(cases), evidence])
    header = ["claim", "open point", "verdict", "cases", "evidence"]
    caption = (
        "Each claim that fails under the literal reading, tried again with the alternative to "
        f"each open point. {caveat}"
    )
    table = Table(header, rows, caption.strip(), text_columns=len(header))
    return Sheet("retrials", table, folded_under="The failed claims under other readings")
