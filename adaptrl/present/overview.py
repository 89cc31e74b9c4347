"""What `report` and `tune` print of a study: for each env, one verdict and one table."""

from collections.abc import Sequence

from adaptrl.analysis.findings import Findings
from adaptrl.present import report_sentences, report_tables
from adaptrl.present.report_across import AllEnvs
from adaptrl.present.study import Study
from adaptrl.present.terminal import section


def overview(study: Study, phases: Sequence[AllEnvs]) -> list[str]:
    """A section for each comparison, and one for each of the `phases` over all envs."""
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
    return sections + [section(phase.title, phase.verdict()) for phase in phases]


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
