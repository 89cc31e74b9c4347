"""The tables of a report, and the sentences that go with them."""

from collections.abc import Sequence

import numpy as np

from adaptrl.analysis.comparisons import Comparison, agent_settings, conditions
from adaptrl.analysis.findings import MAX_POSTHOC, Findings
from adaptrl.analysis.posthoc import letters
from adaptrl.analysis.runs import Run, grouped
from adaptrl.analysis.statistics import ALPHA, RESAMPLES, Anova, least_shuffled_p
from adaptrl.analysis.unequal_spreads import best_of, why_no_verdict
from adaptrl.core.curves import MEASURES
from adaptrl.core.metric import DIVERGED, Metric
from adaptrl.core.schema import spell
from adaptrl.core.text import counted, listed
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

TRAINING = "These are training episodes, with their exploration, and no tests."
CONTINUING = "The task has no episodes: this is what the agents earned while they learned."
BOLD = "Bold are the best, and those that a Games-Howell test cannot tell from it."
TESTING = {
    True: "Tests were frozen: they changed nothing in the agent.",
    False: "Tests were not frozen: the agents still updated values.",
    None: "The runs do not record whether tests were frozen.",
}


def circumstances(
    comparison: Comparison, with_metric: bool = True, across: bool = False
) -> list[str]:
    """The sentences that explain a comparison's numbers. They go into every caption."""
    first, frozen = comparison.runs[0], comparison.runs[0].settings.get("protocol.frozen_tests")
    words = [comparison.metric.sentence(first.episode)] * with_metric
    if first.phase == "learn":
        words.append(CONTINUING if first.is_continuing else TRAINING)
    else:
        words.append(TESTING[frozen if frozen is None else bool(frozen)])
    nominal = first.settings.get(
        "protocol.total_steps" if first.x == "steps" else "protocol.episodes"
    )
    if first.length != nominal and not first.is_cut:
        words.append(
            f"All seeds are cut to the {first.length:,} {first.unit} of the shortest."
            if not across
            else f"In each env, all seeds are cut to the {first.unit} of the shortest."
        )
    if comparison.is_reconstruction:
        which = (
            "The mazes are reconstructions"
            if across
            else f"The layout of {comparison.env} is a reconstruction"
        )
        words.append(f"{which} of Lanzi and Loiacono's.")
    if comparison.why_empty and with_metric:
        words.append(comparison.why_empty)
    words += imported_marks(comparison.runs)
    if lost := sum(len(run.diverged) for run in comparison.runs):
        words.append(f"{counted(lost, 'seed')} diverged. {DIVERGED[True]}")
    if names := [label for label, _ in comparison.unscored]:
        words.append(f"There is no mean for {', '.join(names)}, as seeds diverged.")
    if agents := {run.agent for run in comparison.runs if run.is_unfinished}:
        words.append(f"Some seeds of {', '.join(sorted(agents))} are unfinished, and left out.")
    if agents := {run.agent for run in comparison.runs for seed in run.seeds if seed.stale}:
        words.append(f"Some seeds of {', '.join(sorted(agents))} are stale.")
    if any(seed.is_trial for run in comparison.runs for seed in run.stored):
        words.append("Some seeds helped a search to choose these settings, which flatters them.")
    return words


def imported_marks(runs: Sequence[Run]) -> list[str]:
    """Sentences on how the numbers of imported runs differ from ours."""
    imported, words = [run for run in runs if run.is_imported], []
    if agents := ", ".join(sorted({r.agent for r in imported if "agent.rows" in r.settings})):
        words.append(f"The values of {agents} are means that the other library took, not episodes.")
    for run in (run for run in imported if "agent.env_id" in run.settings):
        words.append(f"{run.agent} ran on the retired {run.settings['agent.env_id']}.")
    return [*dict.fromkeys(words)]


def _caption(comparison: Comparison, text: str, with_metric: bool = True) -> str:
    return " ".join([f"{comparison.title}: {text}", *circumstances(comparison, with_metric)])


def describe(comparison: Comparison, measure: str) -> str:
    """What a measure averages, with the stretch that it covers."""
    run, (start, end) = comparison.runs[0], comparison.span(measure)
    stretch = f"from {start:,} to {end:,} {run.unit}"
    is_from_start = start <= (1 if run.x == "episodes" else 0)
    if measure == "area" and is_from_start:
        return f"the whole curve, averaged over all {run.length:,} {run.unit}"
    if measure == "area":
        return f"the curve, averaged {stretch}"
    if measure == "curve":
        every = f"the curve, sampled every {run.seeds[0].spacing.sample_every:,} {run.unit}"
        return every if is_from_start else f"{every} from {start:,} on"
    if end - start < run.window and not (measure == "first" and is_from_start):
        return f"the tests {stretch}" if start < end else f"the tests after {end:,} {run.unit}"
    if run.is_continuing:
        return f"the {measure} {run.window:,} {run.unit}"
    return f"the {run.episode}s of the {measure} {run.window:,} {run.unit}"


def coverage(comparison: Comparison) -> str:
    """The sentences on which stretches the measures cover."""
    run, start = comparison.runs[0], comparison.span("area")[0]
    which = "First and last cover" if "first" in comparison.measures else "Last covers"
    words = f"{which} {run.window:,} of {run.length:,} {run.unit}."
    if start > 1 and "area" in comparison.measures:
        words += f" Curves begin after {start:,} {run.unit}, and no measure covers those before."
    if comparison.ends < run.length:
        words += (
            f" Each seed's curve ends with its last whole {run.episode} that has a value, "
            f"at the earliest after {comparison.ends:,} {run.unit}."
        )
    return words


def _mean(findings: Findings, measure: str, run: int, digits: int) -> str:
    own = findings.measures[measure]
    return bold(
        mean_and_sd(own.summaries[run].mean, own.summaries[run].sd, digits), run in own.best
    )


def ranked(findings: Findings) -> Table:
    comparison = findings.comparison
    digits = {measure: _digits(findings, measure) for measure in findings.measures}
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
    digits = _digits(findings, measure)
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
            c, digits = measured.contrasts[i], _digits(findings, measure)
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


def answer(findings: Findings, measure: str) -> str:
    """One sentence on which setting is best."""
    comparison, measured = findings.comparison, findings.measures[measure]
    means = {comparison.labels[n]: measured.summaries[n].mean for n in measured.best or [0]}
    best = measured.summaries[measured.ranking[0]].mean
    first = " and equally ".join([label for label in means if means[label] == best][:5])
    others = [label for label in means if means[label] != best]
    mean = number(best, _digits(findings, measure))
    score = f"a mean of {mean} ({comparison.metric.noun}) over {describe(comparison, measure)}"
    if len(comparison.runs) == 1:
        return f"{first} has {score}."
    outcome = "it differs from every other setting that was tested"
    if not measured.verdict or len(measured.samples[measured.ranking[0]]) == 1:
        outcome = "these seeds allow no test"
    elif others:
        outcome = f"no difference was found from {listed(others, 5)}"
    return f"The best is {first}, with {score}; {outcome}."


def verdict(findings: Findings, measure: str) -> str:
    """What the analysis of variance says, or why there is none."""
    measured, runs = findings.measures[measure], findings.comparison.runs
    words = []
    if all(run.capped(measure) == 1 for run in runs):
        words.append(f"Every {runs[0].episode} ended at the cap.")
    if measured.verdict is None:
        return " ".join([*words, str(why_no_verdict(measured.samples))])
    test = measured.verdict.anova
    outcome = "the settings differ" if test.p < ALPHA else "no difference was found"
    words.append(f"Games-Howell and Welch's ANOVA: {outcome}, {_f_test(test)}.")
    if any(len(run.seeds) == 1 for run in runs):
        words.append("Settings with one seed are not tested.")
    if measured.pairs is None:
        words.append(f"Pairs are not listed above {MAX_POSTHOC} settings; use --baseline.")
    return " ".join(words)


def curve_verdict(findings: Findings) -> str | None:
    if not findings.curve_anova:
        return None
    aspects = {"setting": "height", "interaction": "shape"}
    words = [
        f"{'they differ' if test.p < ALPHA else 'no difference was found'} in {aspects[effect]}, "
        + _f_test(test)
        for effect, test in findings.curve_anova.items()
    ]
    text = f"Randomised two-way ANOVA, {RESAMPLES} shuffles of whole curves: {'; '.join(words)}."
    counts = [len(run.seeds) for run in findings.comparison.runs if len(run.seeds) > 1]
    if (floor := least_shuffled_p(counts)) >= ALPHA:
        text += f" With so few seeds it cannot find a difference: the least p is about {floor:.2f}."
    return text


def _f_test(test: Anova) -> str:
    p = p_value(test.p)
    relation = p if p.startswith("<") else f"= {p}"
    return f"F({test.df_between}, {round(test.df_within, 1):.10g}) = {test.F:.2f}, p {relation}"


def _digits(findings: Findings, measure: str) -> int:
    return decimals([summary.mean for summary in findings.measures[measure].summaries])
