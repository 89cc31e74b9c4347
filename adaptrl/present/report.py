"""A report: a page, figures, and tables as LaTeX and CSV."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from adaptrl.analysis.comparisons import Comparison
from adaptrl.analysis.findings import Findings
from adaptrl.analysis.measures import MEASURES, SAMPLE_EVERY, SMOOTHING
from adaptrl.analysis.reading import Selection
from adaptrl.analysis.runs import optimum
from adaptrl.present import report_plots, report_tables
from adaptrl.present.page import Folded, Heading, Notice, Paragraph
from adaptrl.present.publish import Content, Picture, Sheet, publish
from adaptrl.present.report_csv import write_csv_files
from adaptrl.present.tables import Table

STEM_LENGTH = 80

METHOD = (
    "The seed is the unit: each measure is one number a seed, from its test episodes. First and "
    "last average the tests of the first and the last learning episodes. Curve averages a curve "
    f"that is sampled every {SAMPLE_EVERY} learning episodes, where each point is the mean of the "
    f"tests of the last {SMOOTHING}.",
    "The interval of a mean is Student's t. IQM is the interquartile mean, which drops the lowest "
    "and the highest quarter of the seeds; its interval is a seeded percentile bootstrap, and is "
    "too narrow with few seeds. At cap is the share of tests that reached no terminal state.",
    "The ANOVA and the post hoc tests (Tukey HSD, Scheffé, Bonferroni and Student-Newman-Keuls) "
    "follow Lanzi and Loiacono, “XCSF with tile coding in discontinuous action-value landscapes”. "
    "Group a (or 1) holds the best setting, and c–f stands for all groups from c to f. Finding "
    "no difference does not show that two settings are equal. The randomised ANOVA follows "
    "Piater et al., “A Randomized ANOVA Procedure for Comparing Performance Curves”.",
    "The unrounded numbers are beside this page, in summary.csv, anova.csv, posthoc.csv, "
    "curve_anova.csv and baseline.csv.",
)


def write_report(
    everything: Sequence[Findings], out: Path, warnings: list[str], selection: Selection, top: int
) -> Path:
    """Write all files into `out`, and return the page's path."""

    def contents() -> Iterator[Content]:
        yield Notice(warnings)
        if isinstance(seeds := selection.seeds, range):
            yield Paragraph(f"Only seeds {seeds.start} to {seeds.stop - 1} are read.")
        if selection.until:
            yield Paragraph(f"Runs are cut to at most {selection.until} learning episodes.")
        stems = _stems([findings.comparison.name for findings in everything])
        for findings, stem in zip(everything, stems, strict=True):
            yield from _section(findings, stem, top)
        yield Heading("Method")
        yield from map(Paragraph, METHOD)

    write_csv_files(everything, out)
    return publish("adaptrl report", contents(), out)


def _stems(names: Sequence[str]) -> list[str]:
    """The start of each comparison's file names, safe and distinct on every file system."""
    stems: list[str] = []
    for name in names:
        words = re.findall(
            r"[a-z0-9_]+(?:\.[0-9]+)?", re.sub(r" (env|protocol)\.", " ", name).lower()
        )
        stem = "_".join(words)[:STEM_LENGTH] or "env"
        stems.append(stem if stem not in stems else f"{stem}-{len(stems) + 1}")
    return stems


def _section(findings: Findings, stem: str, top: int) -> Iterator[Content]:
    comparison = findings.comparison

    def sheet(name: str, table: Table | None) -> Sheet:
        return Sheet(f"{stem}-{name}", table, has_csv=False)

    yield Heading(comparison.name)
    yield Paragraph(_introduction(comparison, top))
    yield sheet("ranking", report_tables.ranked(findings))
    yield from _pictures(findings, stem, top)
    yield sheet("sizes", report_tables.sizes(comparison))
    if contrasts := report_tables.contrasts(findings):
        yield Heading("Against the baseline", 3)
    yield sheet("baseline", contrasts)
    for measure in MEASURES:
        yield Heading(f"{measure.title()}: {report_tables.describe(comparison, measure)}", 3)
        words = [report_tables.verdict(findings, measure)]
        yield Paragraph(" ".join(words + report_tables.cautions(findings, measure)))
        if measure == "curve" and (sentence := report_tables.curve_verdict(findings)):
            yield Paragraph(sentence)
        yield sheet(measure, report_tables.estimates(findings, measure))
    yield Folded("Folders and shared settings", report_tables.sources(comparison))


def _introduction(comparison: Comparison, top: int) -> str:
    runs = comparison.runs
    agents = sorted({run.agent for run in runs})
    words = [f"Agent{'s' * (len(agents) > 1)}: {', '.join(agents)}."]
    if len(runs) > len(agents):
        words.append(f"There are {len(runs)} settings.")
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


def _pictures(findings: Findings, stem: str, top: int) -> Iterator[Content]:
    comparison = findings.comparison
    shown = [i for i in range(len(comparison.runs)) if i < top or i == findings.baseline]
    runs, labels = [comparison.runs[i] for i in shown], [comparison.labels[i] for i in shown]
    title = comparison.name + " (reconstructed layout)" * comparison.is_reconstruction
    which = ""
    if len(shown) < len(comparison.runs):
        which = f" Shown are the best {top} of {len(comparison.runs)} settings by last"
        which += ", and the baseline." if len(shown) > top else "."
    bands = "the mean over seeds, with a 95% confidence band at each point."
    dots = "A dot for each seed, and the mean with its 95% interval."
    for name, draw, caption in (
        ("learning", report_plots.learning_curves, f"Learning curves: {bands}"),
        ("seeds", report_plots.seed_dots, dots),
        ("sizes", report_plots.size_curves, f"What the agents hold: {bands}"),
    ):
        if figure := draw(runs, labels, title):
            yield Picture(f"{stem}-{name}", caption + which, figure)
