"""What a command prints of its results: for each env, one verdict and one table."""

import textwrap

from adaptrl.analysis.findings import Findings
from adaptrl.core.text import columns, printable
from adaptrl.present import report_sentences, report_tables
from adaptrl.present.report_across import all_envs
from adaptrl.present.study import Study
from adaptrl.present.tables import Table

INDENT = "  "


def section(title: str, verdict: str, table: Table | None = None, most: int | None = None) -> str:
    """A title, and below it a verdict and at `most` so many rows of a table."""
    lines = textwrap.wrap(printable(verdict), 98, break_long_words=False, break_on_hyphens=False)
    if table:
        rows = table.rows[:most]
        cells = [[printable(cell) for cell in row] for row in (table.header, *rows)]
        lines += columns(cells).split("\n")
        if len(table.rows) > len(rows):
            lines.append(f"and {len(table.rows) - len(rows)} more")
    return f"\n{INDENT}".join([printable(title), *lines])


def overview(study: Study) -> list[str]:
    """A section for each comparison, and one on all envs if there are several."""
    sections = []
    for findings in study.findings:
        verdict = report_sentences.answer(findings, study.measure)
        ranking = report_tables.ranked(findings)
        title = findings.comparison.title
        if findings.comparison.is_reconstruction:
            title += " (a reconstruction)"
        sections.append(section(title, verdict, ranking, study.top))
        if contrasts := report_tables.contrasts(findings):
            most = len(findings.measures) * study.top
            sections.append(section(_baseline_title(findings), "", contrasts, most))
    return sections + [section(phase.title, phase.verdict()) for phase in all_envs(study)]


def _baseline_title(findings: Findings) -> str:
    assert findings.baseline is not None
    paired = [contrast.paired for contrast in findings.measures["last"].contrasts.values()]
    if all(paired):
        tests = "paired t-tests"
    elif any(paired):
        tests = "t-tests"
    else:
        tests = "Welch's t-tests"
    baseline = findings.comparison.labels[findings.baseline]
    return f"Each setting minus {baseline} ({tests}, p after Holm's correction)"
