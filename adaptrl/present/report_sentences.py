"""The sentences of a report: what was measured, under which conditions, and what was found."""

from collections.abc import Iterable, Sequence

from adaptrl.analysis.comparisons import Comparison
from adaptrl.analysis.findings import MAX_POSTHOC, Findings
from adaptrl.analysis.runs import Run
from adaptrl.analysis.statistics import ALPHA, RESAMPLES, Anova, least_shuffled_p
from adaptrl.analysis.unequal_spreads import why_no_verdict
from adaptrl.core.metric import COUNTED_AT_CAP, Metric
from adaptrl.core.text import counted, listed
from adaptrl.present.tables import decimals, number, p_value

TRAINING = "These are training episodes, in which the agents explore, and not tests."
CONTINUING = "The task has no episodes: this is what the agents earned while they learned."
BOLD = "Bold marks the best mean, and those that do not differ significantly (Games-Howell test)."
BEST = {  # by measure: what a verdict says of one setting, and of several
    "first": ("starts best", "start equally well"),
    "last": ("ends best", "end equally well"),
    "curve": ("learns best", "learn equally well"),
    "area": ("learns best", "learn equally well"),
}


def circumstances(
    comparison: Comparison, with_metric: bool = True, across: bool = False
) -> list[str]:
    """The sentences that explain a comparison's numbers. They go into every table's caption.

    With `across`, they are worded for a caption that covers several envs.
    """
    first = comparison.runs[0]
    sentences = []
    if with_metric:
        sentences.append(comparison.metric.sentence(first.episode))
    if first.phase == "learn":
        sentences.append(CONTINUING if first.is_continuing else TRAINING)
    elif first.settings.get("protocol.frozen_tests") is None:
        sentences.append("The runs do not record whether tests were frozen.")
    elif first.is_frozen:
        sentences.append("Tests were frozen: they changed nothing in the agent.")
    else:
        sentences.append("Tests were not frozen: the agents still updated values.")
    budget = "protocol.total_steps" if first.x == "steps" else "protocol.episodes"
    if first.length != first.settings.get(budget) and not first.is_cut:
        if across:
            sentences.append(f"In each env, all seeds are cut to the {first.unit} of the shortest.")
        else:
            length = f"{first.length:,} {first.unit}"
            sentences.append(f"All seeds are cut to the {length} of the shortest.")
    if comparison.is_reconstruction:
        if across:
            subject = "The mazes are reconstructions"
        else:
            subject = f"The layout of {comparison.env} is a reconstruction"
        sentences.append(f"{subject} of Lanzi and Loiacono's.")
    if comparison.why_empty and with_metric:
        sentences.append(comparison.why_empty)
    return sentences + import_caveats(comparison.runs) + _seed_caveats(comparison)


def _seed_caveats(comparison: Comparison) -> list[str]:
    """Sentences on seeds that diverged, are unfinished or stale, or served a search."""
    runs = comparison.runs
    sentences = []
    if diverged := sum(len(run.diverged) for run in runs):
        sentences.append(f"{counted(diverged, 'seed')} diverged. {COUNTED_AT_CAP}")
    if labels := [label for label, _ in comparison.unscored]:
        sentences.append(f"There is no mean for {', '.join(labels)}, as seeds diverged.")
    if agents := _agents(run for run in runs if run.is_unfinished):
        sentences.append(f"Some seeds of {agents} are unfinished, and left out.")
    if agents := _agents(run for run in runs for seed in run.seeds if seed.stale):
        sentences.append(f"Some seeds of {agents} are stale: their code or inputs have changed.")
    if any(seed.is_trial for run in runs for seed in run.stored):
        sentences.append(
            "Some seeds helped a search to choose these settings, which flatters them."
        )
    return sentences


def _agents(runs: Iterable[Run]) -> str:
    return ", ".join(sorted({run.agent for run in runs}))


def import_caveats(runs: Sequence[Run]) -> list[str]:
    """Sentences on how the numbers of imported runs differ from those of native ones."""
    imported = [run for run in runs if run.is_imported]
    sentences = []
    if agents := _agents(run for run in imported if "agent.rows" in run.settings):
        sentences.append(
            f"The values of {agents} are means that the other library took, not episodes."
        )
    for run in imported:
        if "agent.env_id" in run.settings:
            sentences.append(f"{run.agent} ran on the retired {run.settings['agent.env_id']}.")
    return list(dict.fromkeys(sentences))


def describe(comparison: Comparison, measure: str) -> str:
    """What a measure averages, with the stretch that it covers."""
    run = comparison.runs[0]
    start, end = comparison.span(measure)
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
    run = comparison.runs[0]
    start, _ = comparison.span("area")
    which = "“First” and “last” each cover" if "first" in comparison.measures else "“Last” covers"
    words = f"{which} {run.window:,} of {run.length:,} {run.unit}."
    if start > 1 and "area" in comparison.measures:
        words += f" Curves begin after {start:,} {run.unit}, and no measure covers those before."
    if comparison.ends < run.length:
        words += (
            f" Each seed's curve ends with its last whole {run.episode} that has a value, "
            f"at the earliest after {comparison.ends:,} {run.unit}."
        )
    return words


def answer(findings: Findings, measure: str) -> str:
    """The plain verdict of a comparison: which setting is best, and how sure that is."""
    comparison = findings.comparison
    measured = findings.measures[measure]
    means = {comparison.labels[n]: measured.summaries[n].mean for n in measured.best or [0]}
    best_mean = measured.summaries[measured.ranking[0]].mean
    best = [label for label in means if means[label] == best_mean]
    close = [label for label in means if label not in best]
    score = mean_of(comparison.metric, number(best_mean, measure_digits(findings, measure)))
    if measure in ("first", "last"):
        score += f" in {describe(comparison, measure)}"
    else:
        score += " over the learning curve"
    if len(comparison.runs) == 1:
        return f"{best[0]} has {score}."
    if cause := why_no_verdict(measured.samples):
        certainty = cause
    elif len(measured.samples[measured.ranking[0]]) == 1:
        certainty = "It has one seed, and a test needs at least two."
    elif close:
        certainty = f"The difference from {listed(close, 5)} may be chance."
    elif len(best) == len(comparison.runs):
        certainty = "No difference was found."
    elif any(len(sample) == 1 for sample in measured.samples):
        certainty = "The lead over every setting with two seeds or more is significant."
    else:
        certainty = "The lead over every other setting is significant."
    return f"{are_best(best, measure)}, with {score}. {certainty}"


def are_best(names: Sequence[str], measure: str) -> str:
    """The beginning of a verdict, such as "multiscale ends best"."""
    singular, plural = BEST[measure]
    if len(names) == 1:
        return f"{names[0]} {singular}"
    subject = " and ".join(names) if len(names) == 2 else listed(names, 5)
    return f"{subject} {plural}"


def mean_of(metric: Metric, value: str) -> str:
    """A mean in words, such as "a mean of 21.3 steps" or "a mean return of 234"."""
    if metric.sign > 0:
        return f"a mean {metric.noun} of {value}"
    return f"a mean of {value} {metric.noun}"


def verdict(findings: Findings, measure: str) -> str:
    """What the analysis of variance says, or why there is none."""
    measured = findings.measures[measure]
    runs = findings.comparison.runs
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
    """What the randomised ANOVA says of the curves' height and shape, if there is one."""
    if not findings.curve_anova:
        return None
    aspects = {"setting": "height", "interaction": "shape"}
    results = []
    for effect, test in findings.curve_anova.items():
        outcome = "the curves differ" if test.p < ALPHA else "no difference was found"
        results.append(f"{outcome} in {aspects[effect]}, {_f_test(test)}")
    text = f"Randomised two-way ANOVA, {RESAMPLES} shuffles of whole curves: {'; '.join(results)}."
    counts = [len(run.seeds) for run in findings.comparison.runs if len(run.seeds) > 1]
    floor = least_shuffled_p(counts)
    if floor >= ALPHA:
        text += f" With so few seeds it cannot find a difference: the least p is about {floor:.2f}."
    return text


def _f_test(test: Anova) -> str:
    p = p_value(test.p)
    relation = p if p.startswith("<") else f"= {p}"
    return f"F({test.df_between}, {round(test.df_within, 1):.10g}) = {test.F:.2f}, p {relation}"


def measure_digits(findings: Findings, measure: str) -> int:
    """The decimals that a measure has, in sentences and tables alike."""
    return decimals([summary.mean for summary in findings.measures[measure].summaries])
