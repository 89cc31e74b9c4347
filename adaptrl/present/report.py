"""A report: a page, figures, and tables as LaTeX and CSV."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from adaptrl.analysis.across import Across
from adaptrl.analysis.comparisons import Comparison, leaders
from adaptrl.analysis.findings import Findings
from adaptrl.analysis.runs import optimum
from adaptrl.analysis.selection import Selection
from adaptrl.core.curves import SAMPLE_EVERY, SMOOTHING
from adaptrl.present import report_across, report_plots, report_sentences, report_tables
from adaptrl.present.against import against
from adaptrl.present.curves import bands
from adaptrl.present.file_names import file_stems
from adaptrl.present.page import Folded, Heading, Notice, Paragraph
from adaptrl.present.publish import Content, Picture, Sheet, publish
from adaptrl.present.report_across import AllEnvs, all_envs
from adaptrl.present.report_csv import csv_files
from adaptrl.present.study import Part, Study
from adaptrl.present.tables import Table

METHOD = (
    "The seed is the unit: each measure is one number a seed. First and last average the start and "
    f"the end of the run. Curve averages a curve that is sampled every {SAMPLE_EVERY} learning "
    f"episodes, where each point is the mean of the last {SMOOTHING}; along steps, it is "
    "sampled ten times. Area is the mean of the whole curve. Along steps, straight lines join the "
    "rounds of tests, and the curve begins once every seed has had one.",
    "The interval of a mean is Student's t. A figure cuts it to what the env can give. The IQM is "
    "the interquartile mean, which drops the lowest and the highest quarter of the seeds. Its "
    "interval is a seeded percentile bootstrap, widened for the number of seeds. At cap is the "
    "share of episodes that reached no terminal state.",
    "A difference counts if both Welch's ANOVA and the Games-Howell test find it, so p is the "
    "larger of their two. A pair of settings has the degrees of freedom of the one with fewer "
    "seeds. Neither test assumes that the settings have the same spread. "
    "Group a (or 1) holds the best setting, and c–f stands for all groups from c to f. Finding "
    "no difference does not show that two settings are equal. The randomised ANOVA follows "
    "Piater et al., “A Randomized ANOVA Procedure for Comparing Performance Curves”, but tests "
    "height and shape each against its own error, and raises p to that of a test which allows "
    "unequal spreads. The aggregate, the profiles and the probability of improvement follow "
    "Agarwal et al., “Deep Reinforcement Learning at the Edge of the Statistical Precipice”.",
    "The post hoc tests of Lanzi and Loiacono, “XCSF with tile coding in discontinuous "
    "action-value landscapes”, assume one spread; they are in posthoc.csv.",
)


def write_report(
    study: Study, out: Path, warnings: list[str], selection: Selection, setting: str | None = None,
    keep: Callable[[Content], None] | None = None,
) -> Path:  # fmt: skip
    """Write all files into `out`, and return the page's path. `setting` gets plots of its own."""
    phases = all_envs(study)
    lead, *others = parts(study, phases)

    def contents() -> Iterator[Content]:
        yield Heading(lead.title)
        yield from lead.answer
        yield Notice(warnings)
        if isinstance(seeds := selection.seeds, range):
            yield Paragraph(f"Only seeds {seeds.start} to {seeds.stop - 1} are read.")
        if selection.until:
            units = " or ".join(sorted({each.runs[0].unit for each in study.comparisons}))
            yield Paragraph(f"Runs are cut to at most {selection.until} {units}.")
        if setting:
            yield Folded(f"Against {setting}", against(study, setting))
        yield Folded(f"{lead.title}: more", lead.rest)
        yield from (Folded(own.title, itertools.chain(own.answer, own.rest)) for own in others)
        yield Folded("Method", map(Paragraph, METHOD))
        numbers = csv_files(study.everything), report_across.csv_files(phases)
        yield Folded("The unrounded numbers", itertools.chain(*numbers))

    return publish("report", "adaptrl report", contents(), out, study.width, keep)


def parts(study: Study, phases: Sequence[AllEnvs]) -> list[Part]:
    """A report's sections. The first is the one over all envs, or else the chief comparison."""
    chief = None if phases else Across(study.comparisons).envs[0]
    pairs = zip(study.everything, file_stems(study.comparisons), strict=True)
    return [own.part() for own in phases] + [
        Part(each.comparison.title, _answer(study, each, stem), _rest(study, each, stem))
        for each, stem in sorted(pairs, key=lambda pair: pair[0].comparison is not chief)
    ]


def _answer(study: Study, findings: Findings, stem: str) -> Iterator[Content]:
    yield Paragraph(report_sentences.answer(findings, study.measure))
    yield from _pictures(study, findings, stem, "learning")
    yield Sheet(f"{stem}-ranking", report_tables.ranked(findings), has_csv=False)
    yield Paragraph(_introduction(findings.comparison, study.top))


def _rest(study: Study, findings: Findings, stem: str) -> Iterator[Content]:
    comparison = findings.comparison

    def sheet(name: str, table: Table | None) -> Sheet:
        return Sheet(f"{stem}-{name}", table, has_csv=False)

    yield from _pictures(study, findings, stem, "seeds", "sizes")
    yield sheet("sizes", report_tables.sizes(comparison))
    for name, title, table in (
        ("evaluation", "The saved agents", report_tables.evaluations(comparison)),
        ("baseline", "Against the baseline", report_tables.contrasts(findings)),
    ):
        if table:
            yield from (Heading(title, 3), sheet(name, table))
    for measure in comparison.measures:
        yield Heading(f"{measure.title()}: {report_sentences.describe(comparison, measure)}", 3)
        yield Paragraph(report_sentences.verdict(findings, measure))
        if measure == "curve" and (sentence := report_sentences.curve_verdict(findings)):
            yield Paragraph(sentence)
        yield sheet(measure, report_tables.estimates(findings, measure))
    yield Folded("Folders and shared settings", report_tables.sources(comparison))


def _introduction(comparison: Comparison, top: int) -> str:
    runs = comparison.runs
    agents = sorted({run.agent for _, run in comparison.settings})
    words = [f"Agent{'s' * (len(agents) > 1)}: {', '.join(agents)}."]
    if len(comparison.settings) > len(agents):
        words.append(f"There are {len(comparison.settings)} settings.")
    if known := optimum(runs):
        about = "" if known.exact else "about "
        words.append(f"An optimal policy takes {about}{known.steps:.2f} steps on average.")
        if any(run.scores("last").mean() < known.steps for run in runs):
            words.append("A mean can lie below that, as the tests are a sample of the starts.")
    if any(len(run.seeds) == 1 for run in runs):
        words.append("A setting with one seed has no sd, interval or band.")
    if len(runs) > top:
        words.append(
            "The best of many settings is partly the luckiest: "
            "confirm it on fresh seeds, with --seeds."
        )
    return " ".join(words)


def _pictures(study: Study, findings: Findings, stem: str, *names: str) -> Iterator[Content]:
    comparison, shown = findings.comparison, study.shown(findings)
    lines = {comparison.labels[n]: comparison.runs[n] for n in shown}
    runs, best = [*lines.values()], leaders(comparison.runs, study.top)
    which = " The layout is a reconstruction." * comparison.is_reconstruction
    which += "".join(f" {sentence}" for sentence in report_sentences.imported_marks(runs))
    if len(shown) < len(comparison.runs):
        which += f" Shown are the best {study.top} of {len(comparison.runs)} settings by last"
        which += ", and the best of every agent" * (len(best) > study.top)
        which += ", and the baseline." if len(shown) > len(best) else "."
    for name, draw, caption in (
        ("learning", report_plots.learning_curves, f"learning curves: {bands(runs)}"),
        ("seeds", report_plots.seed_dots, "each seed, and the mean with its 95% interval."),
        ("sizes", report_plots.size_curves, f"what the agents hold: {bands()}"),
    ):
        if name in names and (figure := draw(lines, study)):
            yield Picture(f"{stem}-{name}", f"{comparison.title}, {caption}{which}", figure)
