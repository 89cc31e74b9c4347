"""The tables of a report."""

import numpy as np

from adaptrl.analysis.comparisons import Comparison, agent_settings, conditions
from adaptrl.analysis.findings import Findings
from adaptrl.analysis.posthoc import letters
from adaptrl.analysis.runs import grouped
from adaptrl.analysis.statistics import ALPHA
from adaptrl.analysis.unequal_spreads import best_of
from adaptrl.core.curves import MEASURES
from adaptrl.core.metric import Metric
from adaptrl.core.schema import spell
from adaptrl.present.report_sentences import BOLD, circumstances, coverage, describe, measure_digits
from adaptrl.present.tables import (
    NOTHING,
    Table,
    bold,
    decimals,
    interval,
    mean_and_sd,
    number,
    p_value,
    percent,
    spread,
)


def _caption(comparison: Comparison, text: str, with_metric: bool = True) -> str:
    return " ".join([f"{comparison.title}: {text}", *circumstances(comparison, with_metric)])


def _mean(findings: Findings, measure: str, position: int, digits: int) -> str:
    """The cell with a run's mean ± sd, in bold if it is tied with the best."""
    measured = findings.measures[measure]
    summary = measured.summaries[position]
    return bold(mean_and_sd(summary.mean, summary.sd, digits), position in measured.best)


def ranked(findings: Findings) -> Table:
    """The ranking table: each setting's mean ± sd of every measure, best first by `last`."""
    comparison = findings.comparison
    digits = {measure: measure_digits(findings, measure) for measure in findings.measures}
    rows = []
    for i, (run, label) in enumerate(zip(comparison.runs, comparison.labels, strict=True)):
        means = [_mean(findings, m, i, digits[m]) if m in digits else NOTHING for m in MEASURES]
        rows.append([str(i + 1), label, str(len(run.seeds)), *means, percent(run.capped("last"))])
    for label, run in comparison.unscored:
        cells = [str(run.seed_count), *["diverged"] * len(MEASURES), NOTHING]
        rows.append([str(len(comparison.runs) + 1), label, *cells])
    text = f"mean ± sd over seeds, ranked by “last”. {coverage(comparison)}"
    caption = _caption(comparison, f"{text} {BOLD}" if len(comparison.runs) > 1 else text)
    return Table(["rank", "setting", "seeds", *MEASURES, "last at cap"], rows, caption, 2)


def sizes(comparison: Comparison) -> Table | None:
    """A table of the final values of columns such as `neurons`, or None if the runs have none."""
    runs = comparison.runs
    names = list(dict.fromkeys(name for run in runs for name in run.columns))
    if not names:
        return None
    rows = {n: [comparison.labels[n]] for n, run in enumerate(runs) if run.columns}
    for name in names:
        finals = {n: runs[n].curves(name)[:, -1] for n in rows if name in runs[n].columns}
        digits = decimals([sample.mean() for sample in finals.values()])
        for n, row in rows.items():
            row.append(spread(finals[n], digits) if n in finals else NOTHING)
    text = "agent sizes and other columns at the end of the run, mean ± sd over seeds."
    header = ["setting", *(name.replace("_", " ") for name in names)]
    return Table(header, list(rows.values()), _caption(comparison, text, with_metric=False))


def evaluations(comparison: Comparison) -> Table | None:
    """A table of the results of `adaptrl evaluate`, or None if there are none."""
    results = [
        (label, result)
        for run, label in zip(comparison.runs, comparison.labels, strict=True)
        for result in run.evaluations
    ]
    if not results:
        return None
    digits = decimals([result.seeds[0][0] for _, result in results])
    has_changes = any(result.changes for _, result in results)
    rows = []
    for changes, group in sorted(grouped(results, lambda pair: pair[1].changes).items()):
        samples = {label: np.transpose(result.seeds)[0] for label, result in group}
        best = best_of(samples, Metric(group[0][1].metric).sign)
        for label, result in group:
            means, medians, capped = np.transpose(result.seeds)
            row = [label, changes or "none"] if has_changes else [label]
            row += [str(len(means)), str(result.episodes)]
            row.append(bold(spread(means, digits), label in best))
            row += [number(medians.mean(), digits), percent(capped.mean())]
            rows.append(row)
    names = ["setting", "change"] if has_changes else ["setting"]
    header = [*names, "seeds", "episodes", "mean ± sd", "median", "at cap"]
    sentences = [
        f"{comparison.title}: the saved agents, without learning, all from the same fresh start "
        "states. Each seed's mean, median and share at the cap are averaged over seeds.",
        *dict.fromkeys(Metric(result.metric).sentence("episode") for _, result in results),
    ]
    if len(comparison.runs) > 1:
        sentences.append(BOLD)
    if not comparison.runs[0].is_frozen:
        sentences.append(
            "In the tests during training the agents went on learning, which can free an agent "
            "that is stuck in a loop."
        )
    if comparison.is_reconstruction:
        sentences.append("The layout is a reconstruction.")
    return Table(header, rows, " ".join(sentences), text_columns=len(names))


def estimates(findings: Findings, measure: str) -> Table:
    """The table of one measure: each setting's mean, median and IQM, and its groups."""
    comparison = findings.comparison
    measured = findings.measures[measure]
    digits = measure_digits(findings, measure)
    groups = None if measured.pairs is None else letters(measured.pairs, measured.ranking)
    rows = []
    for i in measured.ranking:
        summary = measured.summaries[i]
        row = [
            comparison.labels[i],
            _mean(findings, measure, i, digits),
            interval(summary.ci_low, summary.ci_high, digits),
            number(summary.median, digits),
            number(summary.iqm, digits),
            interval(summary.iqm_low, summary.iqm_high, digits),
            percent(comparison.runs[i].capped(measure)),
        ]
        if groups:
            row.append(groups[i])
        rows.append(row)
    header = ["setting", "mean ± sd", "95% CI", "median", "IQM", "95% CI", "at cap"]
    caption = _caption(comparison, f"{describe(comparison, measure)}.")
    if groups:
        header.append("group")
        caption += f" Settings that share no group differ at the {ALPHA:.0%} level. {BOLD}"
    return Table(header, rows, caption)


def contrasts(findings: Findings) -> Table | None:
    """The table of each setting's difference from the baseline, or None if there is no baseline."""
    comparison = findings.comparison
    if findings.baseline is None or len(comparison.runs) == 1:
        return None
    rows = []
    for i in findings.measures["last"].contrasts:
        for measure, measured in findings.measures.items():
            contrast = measured.contrasts[i]
            digits = measure_digits(findings, measure)
            difference = number(contrast.difference, digits)
            ci = interval(contrast.ci_low, contrast.ci_high, digits)
            test = "paired" if contrast.paired else "Welch"
            rows.append([comparison.labels[i], measure, difference, ci, p_value(contrast.p), test])
    header = ["setting", "measure", "difference", "95% CI", "p", "test"]
    tests = {
        "paired": "t-tests paired by seed",
        "Welch": "Welch's t-tests, as the seeds do not match",
    }
    used = [words for test, words in tests.items() if any(row[-1] == test for row in rows)]
    if len(used) == 1:  # the caption names the test, so it needs no column
        header = header[:-1]
        rows = [row[:-1] for row in rows]
    text = (
        f"each setting minus {comparison.labels[findings.baseline]}, by {' or else '.join(used)}. "
        "The p-values of each measure have Holm's correction, and the intervals have none. A test "
        "needs two seeds on each side, and some variance."
    )
    return Table(header, rows, _caption(comparison, text), text_columns=2)


def sources(comparison: Comparison) -> list[Table]:
    """The folder of each setting, and the settings that all share."""
    runs = comparison.runs
    folders = [
        [label, ", ".join(str(f.path) for f in run.folders), " ".join(run.fingerprints)]
        for run, label in zip(runs, comparison.labels, strict=True)
    ]
    shared = conditions(runs[0]) | {
        key: value
        for key, value in agent_settings(runs[0]).items()
        if all(key in run.settings and run.settings[key] == value for run in runs)
    }
    return [
        Table(["setting", "folder", "code fingerprint"], folders, text_columns=3),
        Table(["shared setting", "value"], [[k, spell(v)] for k, v in shared.items()], "", 2),
    ]
