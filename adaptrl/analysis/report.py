"""A report: a page, figures, and tables as LaTeX and CSV."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from adaptrl.analysis import report_plots, report_tables
from adaptrl.analysis.comparisons import Comparison, conditions
from adaptrl.analysis.findings import Findings, write_csv_files
from adaptrl.analysis.measures import MEASURES, SAMPLE_EVERY, SMOOTHING
from adaptrl.analysis.page import Block, Folded, Heading, Notice, Paragraph, Picture, write_page
from adaptrl.analysis.runs import Selection, canonical, optimum
from adaptrl.analysis.style import save
from adaptrl.analysis.tables import Table, write_latex

STEM_LENGTH = 80
OWN_CODE = ("code", "revision")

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
    everything: Sequence[Findings],
    out: Path,
    warnings: Sequence[str],
    selection: Selection,
    top: int,
) -> Path:
    """Write all files into `out`, and return the page's path."""
    write_csv_files(everything, out)
    blocks: list[Block] = [Notice(warnings)]
    if isinstance(seeds := selection.seeds, range):
        blocks.append(Paragraph(f"Only seeds {seeds.start} to {seeds.stop - 1} are read."))
    if selection.until:
        blocks.append(Paragraph(f"Runs are cut to at most {selection.until} learning episodes."))
    stems = _stems([findings.comparison.name for findings in everything])
    for findings, stem in zip(everything, stems, strict=True):
        blocks += _section(findings, out, stem, top)
    blocks += [Heading("Method"), *map(Paragraph, METHOD)]
    write_page(out / "index.html", "adaptrl report", blocks)
    return out / "index.html"


def length_hints(comparisons: Sequence[Comparison]) -> list[str]:
    """A sentence for each set of comparisons that differ in length alone."""
    families: dict[str, list[Comparison]] = {}
    for comparison in comparisons:
        key = canonical(conditions(comparison.runs[0]) | {"protocol.episodes": None})
        families.setdefault(key, []).append(comparison)
    hints = []
    for family in families.values():
        lengths = sorted(comparison.runs[0].episodes for comparison in family)
        if len(lengths) > 1:
            hints.append(
                f"The runs on {family[0].env} with {' and '.join(map(str, lengths))} learning "
                f"episodes are reported apart. To compare them, use --until {lengths[0]}."
            )
    return hints


def code_warnings(comparisons: Sequence[Comparison]) -> list[str]:
    """Settings of one agent should share a fingerprint. Each edit of a user's code has its own."""
    warnings = []
    for comparison in comparisons:
        codes: dict[tuple[str, str], set[str]] = {}
        for run in (run for run in comparison.runs if len(run.known_fingerprints) == 1):
            agent = run.agent, canonical([run.settings.get(f"agent.{k}") for k in OWN_CODE])
            codes.setdefault(agent, set()).update(run.known_fingerprints)
        warnings += [
            f"The settings of {agent} on {comparison.name} were written by different code, which "
            "may be why they differ; summary.csv has each one's fingerprint."
            for (agent, _), fingerprints in codes.items()
            if len(fingerprints) > 1
        ]
    return warnings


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


def _section(findings: Findings, out: Path, stem: str, top: int) -> Iterator[Block]:
    comparison = findings.comparison

    def tabled(name: str, table: Table | None) -> Iterator[Block]:
        if table:
            write_latex(table, out / f"{stem}-{name}.tex")
            yield table
        else:
            (out / f"{stem}-{name}.tex").unlink(missing_ok=True)  # from an earlier report

    yield Heading(comparison.name)
    yield Paragraph(_introduction(comparison, top))
    yield from tabled("ranking", report_tables.ranked(findings))
    yield from _pictures(findings, out, stem, top)
    yield from tabled("sizes", report_tables.sizes(comparison))
    if contrasts := report_tables.contrasts(findings):
        yield Heading("Against the baseline", 3)
    yield from tabled("baseline", contrasts)
    for measure in MEASURES:
        yield Heading(f"{measure.title()}: {report_tables.describe(comparison, measure)}", 3)
        words = [report_tables.verdict(findings, measure)]
        yield Paragraph(" ".join(words + report_tables.cautions(findings, measure)))
        if measure == "curve" and (sentence := report_tables.curve_verdict(findings)):
            yield Paragraph(sentence)
        yield from tabled(measure, report_tables.estimates(findings, measure))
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


def _pictures(findings: Findings, out: Path, stem: str, top: int) -> Iterator[Block]:
    comparison = findings.comparison
    shown = [i for i in range(len(comparison.runs)) if i < top or i == findings.baseline]
    runs, labels = [comparison.runs[i] for i in shown], [comparison.labels[i] for i in shown]
    title = comparison.name + " (reconstructed layout)" * comparison.is_reconstruction
    which = ""
    if len(shown) < len(comparison.runs):
        which = f" Shown are the best {top} of {len(comparison.runs)} settings by last"
        which += ", and the baseline." if len(shown) > top else "."
    bands = "the mean over seeds, with a 95% confidence band at each point."
    for name, draw, caption in (
        ("learning", report_plots.learning_curves, f"Learning curves: {bands}"),
        (
            "seeds",
            report_plots.seed_dots,
            "A dot for each seed, and the mean with its 95% interval.",
        ),
        ("sizes", report_plots.size_curves, f"What the agents hold: {bands}"),
    ):
        if figure := draw(runs, labels, title):
            yield Picture(save(figure, out / f"{stem}-{name}"), caption + which)
