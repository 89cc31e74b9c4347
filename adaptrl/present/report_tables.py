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


def _mean(findings: Findings, measure: str, run: int, digits: int) -> str:
    own = findings.measures[measure]
    return bold(
        mean_and_sd(own.summaries[run].mean, own.summaries[run].sd, digits), run in own.best
    )


def ranked(findings: Findings) -> Table:
    comparison = findings.comparison
    digits = {measure: measure_digits(findings, measure) for measure in findings.measures}
    rows = []
    for i, (run, label) in enumerate(zip(comparison.runs, comparison.labels, strict=True)):
        spreads = [_mean(findings, m, i, digits[m]) if m in digits else NOTHING for m in MEASURES]
        rows.append([str(i + 1), label, str(len(run.seeds)), *spreads, percent(run.capped("last"))])
    for label, run in comparison.unscored:
        cells = [str(run.seed_count), *["diverged"] * len(MEASURES), NOTHING]
        rows.append([str(len(comparison.runs) + 1), label, *cells])
    text = f"mean ± sd over seeds, ranked by last. {coverage(comparison)}"
    caption = _caption(comparison, f"{text} {BOLD}" if len(comparison.runs) > 1 else text)
    return Table(["rank", "setting", "seeds", *MEASURES, "last at cap"], rows, caption, 2)


def sizes(comparison: Comparison) -> Table | None:
    """A table of the final values of the agents' own columns, or None if they have none."""
    names = list(dict.fromkeys(name for run in comparison.runs for name in run.columns))
    ends = {
        label: {name: run.curves(name)[:, -1] for name in run.columns}
        for run, label in zip(comparison.runs, comparison.labels, strict=True)
        if run.columns
    }
    digits = {
        name: decimals([own[name].mean() for own in ends.values() if name in own]) for name in names
    }

    rows = [
        [label, *(spread(own[name], digits[name]) if name in own else NOTHING for name in names)]
        for label, own in ends.items()
    ]
    caption = _caption(comparison, "the agents at the end, mean ± sd over seeds.", False)
    header = ["setting", *(name.replace("_", " ") for name in names)]
    return Table(header, rows, caption) if rows else None


def evaluations(comparison: Comparison) -> Table | None:
    """A table of the results of `adaptrl evaluate`, or None if there are none."""
    found = [
        (label, each)
        for run, label in zip(comparison.runs, comparison.labels, strict=True)
        for each in run.evaluations
    ]
    if not found:
        return None
    digits = decimals([each.seeds[0][0] for _, each in found])
    changed, rows = any(each.changes for _, each in found), []
    for _, alike in sorted(grouped(found, lambda pair: pair[1].changes).items()):
        samples = {label: np.transpose(each.seeds)[0] for label, each in alike}
        best = best_of(samples, Metric(alike[0][1].metric).sign)
        for label, each in alike:
            means, medians, capped = np.transpose(each.seeds)
            rows.append([
                label, *[each.changes or "none"] * changed, str(len(means)), str(each.episodes),
                bold(spread(means, digits), label in best), number(medians.mean(), digits),
                percent(capped.mean()),
            ])  # fmt: skip
    header = [
        "setting",
        *["change"] * changed,
        "seeds",
        "episodes",
        "mean ± sd",
        "median",
        "at cap",
    ]
    units = " ".join(dict.fromkeys(Metric(each.metric).sentence("episode") for _, each in found))
    caption = (
        f"{comparison.title}: the saved agents, frozen, on fresh starts that all share. Each "
        f"seed's mean, median and share at the cap are averaged over seeds. {units}"
    )
    caption += f" {BOLD}" * (len(comparison.runs) > 1)
    if not comparison.runs[0].is_frozen:
        caption += " The runs' own tests went on learning, which frees an agent from a loop."
    if comparison.is_reconstruction:
        caption += " The layout is a reconstruction."
    return Table(header, rows, caption, 1 + changed)


def estimates(findings: Findings, measure: str) -> Table:
    comparison, measured = findings.comparison, findings.measures[measure]
    digits = measure_digits(findings, measure)
    groups = {} if measured.pairs is None else {"group": letters(measured.pairs, measured.ranking)}
    rows = []
    for i in measured.ranking:
        s = measured.summaries[i]
        rows.append([
            comparison.labels[i],
            _mean(findings, measure, i, digits),
            interval(s.ci_low, s.ci_high, digits),
            number(s.median, digits),
            number(s.iqm, digits),
            interval(s.iqm_low, s.iqm_high, digits),
            percent(comparison.runs[i].capped(measure)),
            *(own[i] for own in groups.values()),
        ])  # fmt: skip
    header = ["setting", "mean ± sd", "95% CI", "median", "IQM", "95% CI", "at cap", *groups]
    caption = _caption(comparison, f"{describe(comparison, measure)}.")
    if groups:
        caption += f" Settings that share no group differ at {ALPHA:.0%}. {BOLD}"
    return Table(header, rows, caption)


def contrasts(findings: Findings) -> Table | None:
    comparison = findings.comparison
    if findings.baseline is None or len(comparison.runs) == 1:
        return None
    rows, kinds = [], set()
    for i in findings.measures["last"].contrasts:
        for measure, measured in findings.measures.items():
            c, digits = measured.contrasts[i], measure_digits(findings, measure)
            kinds.add(test := "paired" if c.paired else "Welch")
            bounds = interval(c.ci_low, c.ci_high, digits)
            rows.append(
                [
                    comparison.labels[i],
                    measure,
                    number(c.difference, digits),
                    bounds,
                    p_value(c.p),
                    test,
                ]
            )
    header = ["setting", "measure", "difference", "95% CI", "p", "test"]
    tests = {
        "paired": "t-tests paired by seed",
        "Welch": "Welch's t-tests, as the seeds do not match",
    }
    text = (
        f"each setting minus {comparison.labels[findings.baseline]}, by "
        f"{' or else '.join(tests[kind] for kind in tests if kind in kinds)}. Holm's correction "
        "applies to p within each measure, and not to the intervals. A test needs two seeds on "
        "each side, and some spread."
    )
    columns = len(header) - (len(kinds) == 1)
    return Table(header[:columns], [row[:columns] for row in rows], _caption(comparison, text), 2)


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
