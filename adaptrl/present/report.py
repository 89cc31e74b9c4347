"""A report: a page, figures, and tables as LaTeX and CSV."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from adaptrl.analysis.across import one_for_each_env
from adaptrl.analysis.comparisons import Comparison, leaders
from adaptrl.analysis.findings import Findings
from adaptrl.analysis.runs import optimum
from adaptrl.analysis.selection import Selection
from adaptrl.core.curves import SAMPLE_EVERY, SMOOTHING
from adaptrl.present import report_across, report_plots, report_sentences, report_tables
from adaptrl.present.against import against
from adaptrl.present.curves import curves_caption
from adaptrl.present.file_names import file_stems
from adaptrl.present.page import Folded, Heading, Notice, Paragraph
from adaptrl.present.publish import Content, Picture, Sheet, publish
from adaptrl.present.report_across import AllEnvs
from adaptrl.present.report_csv import csv_files
from adaptrl.present.study import Part, Study
from adaptrl.present.tables import Table

METHOD = (
    "Each measure reduces a seed's learning curve to one number, and all statistics are taken over "
    "seeds. The measures “first” and “last” average the start and the end of the run, and “area” "
    f"averages all of it. The measure “curve” averages one point every {SAMPLE_EVERY} learning "
    f"episodes, where each point is the mean of the last {SMOOTHING}. If the axis counts steps, it "
    "averages ten points instead. Straight lines then join the rounds of tests, and the curve "
    "begins once every seed has had a test.",
    "The confidence interval (CI) of a mean is Student's t interval. Figures clip it to the values "
    "that the env can give. The IQM is the interquartile mean, which drops the lowest and the "
    "highest quarter of the seeds. Its interval is a percentile bootstrap with a fixed random "
    "seed, widened to allow for a small sample. The column “at cap” is the share of episodes that "
    "reached no terminal state.",
    "A difference is significant if both Welch's ANOVA and the Games-Howell test find it, so p is "
    "the larger of their two p-values. Neither test assumes equal variances. A pair of settings is "
    "tested with the degrees of freedom of the one with fewer seeds. Settings that share a group "
    "do not differ significantly, which does not show that they are equal. Group a (or 1) holds "
    "the best setting, and c–f stands for all groups from c to f.",
    "The randomised ANOVA follows Piater et al., “A Randomized ANOVA Procedure for Comparing "
    "Performance Curves”, with two changes: height and shape have separate error terms, and p is "
    "raised to that of a test which allows unequal variances. The aggregate, the performance "
    "profiles and the probability of improvement follow Agarwal et al., “Deep Reinforcement "
    "Learning at the Edge of the Statistical Precipice”.",
    "The file posthoc.csv has the post hoc tests of Lanzi and Loiacono, “XCSF with tile coding in "
    "discontinuous action-value landscapes”. Those tests assume equal variances.",
)


def write_report(
    study: Study,
    phases: Sequence[AllEnvs],
    out: Path,
    warnings: list[str],
    selection: Selection,
    setting: str | None = None,
    keep: Callable[[Content], None] | None = None,
) -> Path:
    """Write all files into `out`, and return the page's path. `setting` is that of `--against`."""
    lead, *others = parts(study, phases)

    def contents() -> Iterator[Content]:
        yield Heading(lead.title)
        yield from lead.answer
        yield Notice(warnings)
        if isinstance(seeds := selection.seeds, range):
            yield Paragraph(f"Only seeds {seeds.start} to {seeds.stop - 1} are read.")
        if selection.until:
            units = {comparison.runs[0].unit for comparison in study.comparisons}
            yield Paragraph(
                f"Runs are cut to at most {selection.until} {' or '.join(sorted(units))}."
            )
        if setting:
            yield Folded(f"Against {setting}", against(study, setting))
        yield Folded(f"{lead.title}: more", lead.details)
        for part in others:
            yield Folded(part.title, itertools.chain(part.answer, part.details))
        yield Folded("Method", map(Paragraph, METHOD))
        sheets = itertools.chain(csv_files(study.findings), report_across.csv_files(phases))
        yield Folded("The unrounded numbers", sheets)

    return publish("report", "adaptrl report", contents(), out, study.width, keep)


def parts(study: Study, phases: Sequence[AllEnvs]) -> list[Part]:
    """A report's sections. The first is the one over all envs, or else the main comparison."""
    main = None if phases else one_for_each_env(study.comparisons)[0]
    sections = [phase.part() for phase in phases]
    for findings, stem in zip(study.findings, file_stems(study.comparisons), strict=True):
        answer, details = _answer(study, findings, stem), _details(study, findings, stem)
        section = Part(findings.comparison.title, answer, details)
        if findings.comparison is main:
            sections.insert(0, section)
        else:
            sections.append(section)
    return sections


def _answer(study: Study, findings: Findings, stem: str) -> Iterator[Content]:
    yield Paragraph(report_sentences.answer(findings, study.measure))
    yield from _pictures(study, findings, stem, "learning")
    yield Sheet(f"{stem}-ranking", report_tables.ranked(findings), has_csv=False)
    yield Paragraph(_introduction(findings.comparison, study.top))


def _details(study: Study, findings: Findings, stem: str) -> Iterator[Content]:
    comparison = findings.comparison

    def sheet(name: str, table: Table | None) -> Sheet:
        return Sheet(f"{stem}-{name}", table, has_csv=False)

    yield from _pictures(study, findings, stem, "seeds", "sizes")
    yield sheet("sizes", report_tables.sizes(comparison))
    if table := report_tables.evaluations(comparison):
        yield Heading("The saved agents", 3)
        yield sheet("evaluation", table)
    if table := report_tables.contrasts(findings):
        yield Heading("Against the baseline", 3)
        yield sheet("baseline", table)
    for measure in comparison.measures:
        yield Heading(f"{measure.title()}: {report_sentences.describe(comparison, measure)}", 3)
        yield Paragraph(report_sentences.verdict(findings, measure))
        if measure == "curve" and (sentence := report_sentences.curve_verdict(findings)):
            yield Paragraph(sentence)
        yield sheet(measure, report_tables.estimates(findings, measure))
    yield Folded("Folders and shared settings", report_tables.sources(comparison))


def _introduction(comparison: Comparison, top: int) -> str:
    runs = comparison.runs
    agents = sorted({run.agent for run in comparison.all_runs})
    sentences = [f"{'Agents' if len(agents) > 1 else 'Agent'}: {', '.join(agents)}."]
    if len(comparison.settings) > len(agents):
        sentences.append(f"There are {len(comparison.settings)} settings.")
    if best := optimum(runs):
        about = "" if best.exact else "about "
        sentences.append(f"An optimal policy takes {about}{best.steps:.2f} steps on average.")
        if any(run.scores("last").mean() < best.steps for run in runs):
            sentences.append("A mean can be lower, as the tests draw only some start states.")
    if any(len(run.seeds) == 1 for run in runs):
        sentences.append("A setting with one seed has no sd, interval or band.")
    if len(runs) > top:
        sentences.append(
            "The best of many settings is partly the luckiest: "
            "confirm it on fresh seeds, with --seeds."
        )
    return " ".join(sentences)


def _pictures(study: Study, findings: Findings, stem: str, *names: str) -> Iterator[Content]:
    """Those of a comparison's figures that `names` asks for: learning, seeds and sizes."""
    comparison = findings.comparison
    shown = study.shown(findings)
    lines = {comparison.labels[n]: comparison.runs[n] for n in shown}
    runs = list(lines.values())
    notes = []
    if comparison.is_reconstruction:
        notes.append("The layout is a reconstruction.")
    notes += report_sentences.import_caveats(runs)
    if len(shown) < len(comparison.runs):
        best = leaders(comparison.runs, study.top)
        note = f"Shown are the best {study.top} of {len(comparison.runs)} settings by “last”"
        if len(best) > study.top:
            note += ", and the best of every agent"
        if len(shown) > len(best):
            note += ", and the baseline"
        notes.append(f"{note}.")
    for name, draw, subject in (
        ("learning", report_plots.learning_curves, f"learning curves: {curves_caption(runs)}"),
        ("seeds", report_plots.seed_dots, "each seed's score, and the mean with its 95% interval."),
        ("sizes", report_plots.size_curves, f"agent sizes and other columns: {curves_caption()}"),
    ):
        if name in names and (figure := draw(lines, study)):
            caption = " ".join([f"{comparison.title}, {subject}", *notes])
            yield Picture(f"{stem}-{name}", caption, figure)
