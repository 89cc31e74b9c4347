"""The unrounded numbers of a report, as CSV files."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from adaptrl.analysis.findings import Findings
from adaptrl.analysis.runs import Run
from adaptrl.analysis.statistics import ALPHA, Anova, Contrast, Summary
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
    "baseline": ("setting", "baseline", *Contrast._fields[:4], "significant", "paired"),
}


def csv_files(everything: Sequence[Findings]) -> Iterator[Sheet]:
    """The CSV files of a report. One without rows is still written, with its header."""
    frames: dict[str, list[pd.DataFrame]] = {name: [] for name in COLUMNS}
    for findings in everything:
        comparison, first = findings.comparison, findings.comparison.runs[0]
        for measure in MEASURES:
            keys = (comparison.env, comparison.name, str(comparison.metric), measure, first.window)
            shared: dict[str, Any] = dict(zip(SHARED, keys, strict=True))
            if measure in findings.measures:
                shared |= zip(("start", "end"), comparison.span(measure), strict=True)
                tables = _rows(findings, measure)
            else:
                shared["why_empty"] = comparison.why_empty
                tables = iter([("summary", [_without_mean(*each) for each in comparison.settings])])
            for name, rows in tables:
                frame = pd.DataFrame(rows, columns=list(COLUMNS[name]))
                if len(frame):
                    frames[name].append(frame.assign(**shared, x=first.x, phase=first.phase))
    for name, parts in frames.items():
        frame = pd.concat(parts) if parts else pd.DataFrame()
        columns = [*SHARED, *COLUMNS[name], *LATER, *(SPAN if name == "summary" else ())]
        frame = frame.reindex(columns=columns)
        whole = {column: "Int64" for column in ("rank", "start", "end") if column in columns}
        yield Sheet(name, None, frame.astype(whole))


def _without_mean(label: str, run: Run, rank: int | None = None) -> tuple[Any, ...]:
    """The summary's row for a run that has no value of a measure."""
    names = str(run.folders[0].path), run.agent, label, rank, run.seed_count
    return (*names, *[None] * (len(Summary._fields) + 1), len(run.diverged))


def _rows(findings: Findings, measure: str) -> Iterator[tuple[str, Any]]:
    runs, labels = findings.comparison.runs, findings.comparison.labels
    measured = findings.measures[measure]
    summaries: list[tuple[Any, ...]] = [
        (
            str(runs[i].folders[0].path), runs[i].agent, labels[i], rank, *measured.summaries[i],
            runs[i].capped(measure), " ".join(runs[i].fingerprints), len(runs[i].diverged),
        )
        for rank, i in enumerate(measured.ranking, 1)
    ]  # fmt: skip
    for label, run in findings.comparison.unscored:
        summaries.append(_without_mean(label, run, len(runs) + 1))
    yield "summary", summaries
    if measured.verdict:
        yield "anova", [measured.verdict.anova]
    if measure == "curve":
        yield "curve_anova", [(effect, *test) for effect, test in findings.curve_anova.items()]
    if findings.baseline is not None:
        base = labels[findings.baseline]
        yield "baseline", [
            (labels[i], base, *c[:4], c.p is not None and c.p < ALPHA, c.paired)
            for i, c in measured.contrasts.items()
        ]  # fmt: skip
    a, b = np.array(measured.ranking)[np.array(np.triu_indices(len(runs), 1))]
    means, names_of = np.array([s.mean for s in measured.summaries]), np.array(labels, object)

    def by_pair(p: Array) -> dict[str, Array]:
        columns = names_of[a], names_of[b], means[a] - means[b], p[a, b], p[a, b] < ALPHA
        return dict(zip(COLUMNS["pairs"], columns, strict=True))

    if measured.pairs is not None:
        yield "pairs", by_pair(measured.pairs)
    for test, p in measured.posthoc.items():
        yield "posthoc", {"test": test} | by_pair(p)
