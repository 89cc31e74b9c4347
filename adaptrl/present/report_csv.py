"""The unrounded numbers of a report, as CSV files."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from adaptrl.analysis.comparisons import Comparison
from adaptrl.analysis.findings import Findings, MeasureStatistics
from adaptrl.analysis.runs import Run
from adaptrl.analysis.statistics import ALPHA, Anova, Summary
from adaptrl.core.arrays import Array
from adaptrl.core.curves import MEASURES
from adaptrl.present.publish import Sheet

SHARED = ("env", "comparison", "metric", "measure", "window")
LATER = ("x", "phase")  # at the end, where they move no other column
SPAN = ("start", "end", "why_empty")  # of the summary, after those
COLUMNS = {
    "summary": (
        "run",
        "agent",
        "setting",
        "rank",
        *Summary._fields,
        "capped",
        "fingerprint",
        "diverged",
    ),
    "anova": Anova._fields,
    "posthoc": ("test", "a", "b", "difference", "p", "significant"),
    "pairs": ("a", "b", "difference", "p", "significant"),
    "curve_anova": ("effect", *Anova._fields),
    "baseline": (
        "setting",
        "baseline",
        "difference",
        "ci_low",
        "ci_high",
        "p",
        "significant",
        "paired",
    ),
}


def csv_files(all_findings: Sequence[Findings]) -> Iterator[Sheet]:
    """The CSV files of a report. One without rows is still written, with its header."""
    frames: dict[str, list[pd.DataFrame]] = {name: [] for name in COLUMNS}
    for findings in all_findings:
        for measure in MEASURES:
            shared = _shared_cells(findings.comparison, measure)
            for name, rows in _rows(findings, measure):
                frame = pd.DataFrame(rows, columns=list(COLUMNS[name]))
                if len(frame):
                    frames[name].append(frame.assign(**shared))
    for name, parts in frames.items():
        columns = [*SHARED, *COLUMNS[name], *LATER]
        if name == "summary":
            columns += SPAN
        frame = pd.concat(parts) if parts else pd.DataFrame()
        frame = frame.reindex(columns=columns)
        integers = {column: "Int64" for column in ("rank", "start", "end") if column in columns}
        yield Sheet(name, None, frame.astype(integers))


def _shared_cells(comparison: Comparison, measure: str) -> dict[str, Any]:
    """The cells that are the same in all rows on one measure of a comparison."""
    run = comparison.runs[0]
    cells: dict[str, Any] = {
        "env": comparison.env,
        "comparison": comparison.name,
        "metric": str(comparison.metric),
        "measure": measure,
        "window": run.window,
        "x": run.x,
        "phase": run.phase,
    }
    if measure in comparison.measures:
        cells["start"], cells["end"] = comparison.span(measure)
    else:
        cells["why_empty"] = comparison.why_empty
    return cells


def _summary_row(label: str, run: Run, **cells: Any) -> list[Any]:
    """A run's row of summary.csv. Estimates that `cells` lacks are left empty."""
    row = {
        "run": str(run.folders[0].path),
        "agent": run.agent,
        "setting": label,
        "seeds": run.seed_count,
        "diverged": len(run.diverged),
        **cells,
    }
    return [row.get(column) for column in COLUMNS["summary"]]


def _rows(findings: Findings, measure: str) -> Iterator[tuple[str, Any]]:
    """The name of each file that has rows on a measure, and those rows."""
    comparison = findings.comparison
    if measure not in findings.measures:
        yield "summary", [_summary_row(label, run) for label, run in comparison.settings]
        return
    runs, labels = comparison.runs, comparison.labels
    measured = findings.measures[measure]
    summary = [
        _summary_row(
            labels[i],
            runs[i],
            rank=rank,
            capped=runs[i].capped(measure),
            fingerprint=" ".join(runs[i].fingerprints),
            **measured.summaries[i]._asdict(),
        )
        for rank, i in enumerate(measured.ranking, 1)
    ]
    summary += [_summary_row(label, run, rank=len(runs) + 1) for label, run in comparison.unscored]
    yield "summary", summary
    if measured.verdict:
        yield "anova", [measured.verdict.anova]
    if measure == "curve":
        yield "curve_anova", [(effect, *test) for effect, test in findings.curve_anova.items()]
    if findings.baseline is not None:
        baseline = labels[findings.baseline]
        rows = []
        for i, (difference, low, high, p, paired) in measured.contrasts.items():
            is_significant = p is not None and p < ALPHA
            rows.append((labels[i], baseline, difference, low, high, p, is_significant, paired))
        yield "baseline", rows
    if measured.pairs is not None:
        yield "pairs", _pair_columns(measured, labels, measured.pairs)
    for test, p_values in measured.posthoc.items():
        yield "posthoc", {"test": test} | _pair_columns(measured, labels, p_values)


def _pair_columns(measured: MeasureStatistics, labels: Sequence[str], p: Array) -> dict[str, Array]:
    """A matrix of p-values as columns, with a row for each pair. Setting `a` is the better one."""
    ranking = np.array(measured.ranking)
    better, worse = np.triu_indices(len(ranking), 1)
    a, b = ranking[better], ranking[worse]
    names = np.array(labels, object)
    means = np.array([summary.mean for summary in measured.summaries])
    return {
        "a": names[a],
        "b": names[b],
        "difference": means[a] - means[b],
        "p": p[a, b],
        "significant": p[a, b] < ALPHA,
    }
