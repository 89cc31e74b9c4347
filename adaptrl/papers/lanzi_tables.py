"""Tables 1 to 4 of Lanzi and Loiacono, with the statistics of their section 5."""

import string
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from adaptrl.analysis.findings import MeasureStatistics
from adaptrl.analysis.posthoc import TESTS, letters
from adaptrl.analysis.runs import Run
from adaptrl.analysis.statistics import anova, curve_anova, why_untestable
from adaptrl.papers.published import AGREES, COLUMNS, NEAR, Compared, cells, compare, published
from adaptrl.papers.results import Results
from adaptrl.present.curves import add_legend, plain_log_ticks
from adaptrl.present.publish import Content, Picture, Sheet
from adaptrl.present.style import line_styles, new_figure
from adaptrl.present.tables import NOTHING, Table, number, p_value

MAZES = ("maze1", "maze2", "maze3", "maze4")
ADAPTIVE = {"xcsf_tc": "XCSF-TC", "xcsf_rc": "XCSF-RC", "xcsf_rtc": "XCSF-RTC"}
NAMES = {"tile_coding": "tile coding", "xcsf_c": "XCSF-C", **ADAPTIVE}
RECONSTRUCTED = "The layouts of the mazes are reconstructions."
LETTERS = (
    "Each post hoc test has a column of letters. Within a maze, systems that share a letter do not "
    "differ significantly under that test (α = 0.05)."
)
# For each table: its rows of the published numbers, and the setting that tells its systems apart.
TABLES = {
    "table1": ("table in ['1a', '1b']", "t"),
    "table2": ("table in ['1a', '1b'] and agent == 'tile_coding' or agent == 'xcsf_tc'", "t"),
    "table3": ("table in ['3a', '3b'] or agent == 'xcsf_rc'", "r"),
    "table4": ("table in ['4a', '4b']", ""),
}
# The post hoc groups in the paper's text, by table and measure, for each of the four mazes.
# Bars divide the groups, best first. A system is named by its t, its r or its name.
_TC_LEADS = "XCSF-TC | 4 16 64 256 | 1"
_RC_LEADS = "XCSF-RC | 0.025 0.05 | 0.0125"
_ALL_T = "XCSF-TC 1 4 16 64 256"
_VARIANTS = "XCSF-TC XCSF-RC XCSF-RTC"
PUBLISHED_GROUPS = {
    ("table2", "first"): (_TC_LEADS, _TC_LEADS, _ALL_T, "4 16 | XCSF-TC 1 64 | 256"),
    ("table2", "last"): (_ALL_T, _ALL_T, _ALL_T, "XCSF-TC 1 4 16 64 | 256"),
    ("table3", "curve"): (
        "XCSF-RC 0.025 0.05 | 0.0125",
        _RC_LEADS,
        "0.025 0.05 | 0.0125 XCSF-RC",
        _RC_LEADS,
    ),
    ("table4", "first"): (_VARIANTS, _VARIANTS, "XCSF-TC | XCSF-RC XCSF-RTC", _VARIANTS),
    ("table4", "last"): (_VARIANTS, _VARIANTS, _VARIANTS, _VARIANTS),
    ("table4", "curve"): (_VARIANTS, _VARIANTS, "XCSF-TC XCSF-RC | XCSF-RTC", _VARIANTS),
}


def _run_for(results: Results, entry: Any) -> Run:
    """Our run for a row of `published()`."""
    return results.run(f"env={entry.env} agent={entry.agent} {entry.setting}")


def _label(run: Run, symbol: str) -> str:
    if run.agent in ADAPTIVE:
        return ADAPTIVE[run.agent]
    value = run.settings["agent.tilings" if symbol == "t" else "agent.resolution"]
    return f"{NAMES[run.agent]}, {symbol} = {value}"


def _groups(name: str, measure: str, maze: str, runs: Sequence[Run]) -> list[dict[str, str]]:
    """For each run, its letters under each post hoc test, and the paper's letter if it has one."""
    _, symbol = TABLES[name]
    measured = MeasureStatistics(runs, measure)
    by_test = {test: letters(p, measured.ranking) for test, p in measured.posthoc.items()}
    by_run = []
    for index, run in enumerate(runs):
        groups = {test: by_test[test][index] if by_test else NOTHING for test in TESTS}
        if (name, measure) in PUBLISHED_GROUPS:
            grouping = PUBLISHED_GROUPS[name, measure][MAZES.index(maze)]
            groups["published_group"] = _published_letter(grouping, _label(run, symbol))
        by_run.append(groups)
    return by_run


def _published_letter(grouping: str, label: str) -> str:
    """The letter of a system's group in an entry of `PUBLISHED_GROUPS`."""
    system = label.split()[-1]
    for letter, group in zip(string.ascii_lowercase, grouping.split("|"), strict=False):
        if system in group.split():
            return letter
    return NOTHING


def _group_headers(name: str, measure: str) -> list[str]:
    header = list(TESTS.values())
    if (name, measure) in PUBLISHED_GROUPS:
        header.append("paper's group")
    return header


def table(name: str, results: Results) -> Iterator[Content]:
    """One of the paper's tables: its parts (a) and (b), and then the statistical tests."""
    query, symbol = TABLES[name]
    in_table = published().query(query)
    runs = {}
    for part, measure in ("a", "first"), ("b", "last"):
        rows, records = [], []
        for maze in MAZES:
            is_wanted = (in_table.env == maze) & (in_table.measure == measure)
            entries = list(in_table[is_wanted].itertuples())
            runs[maze] = [_run_for(results, entry) for entry in entries]
            groups_by_run = _groups(name, measure, maze, runs[maze])
            for entry, run, groups in zip(entries, runs[maze], groups_by_run, strict=True):
                numbers = compare(run.scores(measure), entry)
                rows.append([maze, _label(run, symbol), *cells(numbers), *groups.values()])
                keys = {"env": maze, "agent": run.agent, "setting": entry.setting}
                records.append({**keys, "measure": measure, **numbers, **groups})
        caption = (
            f"({part}) Steps in the {measure} {run.window} test problems: mean ± sd over seeds, "
            f"and how far our mean lies from the paper's. {LETTERS} {RECONSTRUCTED}"
        )
        header = ["maze", "system", *COLUMNS, *_group_headers(name, measure)]
        part_table = Table(header, rows, caption, text_columns=2)
        yield Sheet(name + part, part_table, pd.DataFrame(records))
    yield _curves_sheet(name, runs, symbol)
    yield _anova_sheet(name, runs)


def _curves_sheet(name: str, runs_by_maze: dict[str, list[Run]], symbol: str) -> Sheet:
    rows = []
    for maze, runs in runs_by_maze.items():
        for run, groups in zip(runs, _groups(name, "curve", maze, runs), strict=True):
            mean = number(run.scores("curve").mean())
            rows.append([maze, _label(run, symbol), mean, *groups.values()])
    header = ["maze", "system", "mean", *_group_headers(name, "curve")]
    caption = f"Mean steps over the curves, sampled every 100 problems. {LETTERS} {RECONSTRUCTED}"
    table = Table(header, rows, caption, text_columns=2)
    return Sheet(f"{name}_curves", table, folded_under="Post hoc tests on the whole curves")


def _anova_sheet(name: str, runs_by_maze: dict[str, list[Run]]) -> Sheet:
    rows, records = [], []
    remarks = set()
    for maze, runs in runs_by_maze.items():
        samples = {
            measure: [run.scores(measure) for run in runs] for measure in ("first", "last", "curve")
        }
        tests = {measure: anova(samples[measure]) for measure in samples}
        randomised = curve_anova([run.sampled() for run in runs])
        tests |= {f"curves, randomised: {effect}": test for effect, test in randomised.items()}
        for measure, test in tests.items():
            record = {"env": maze, "measure": measure}
            if test is None:
                remarks.add(why_untestable(samples[measure]) or "")
                rows.append([maze, measure, NOTHING, NOTHING, NOTHING])
            else:
                df = f"{test.df_between}, {test.df_within}"
                rows.append([maze, measure, number(test.F, 2), df, p_value(test.p)])
                record |= test._asdict()
            records.append(record)
    caption = (
        "Do the systems differ? The tests are one-way ANOVAs with the seed as the unit. The curves "
        "also get the randomised two-way ANOVA of Piater et al., with an error term for each "
        f"effect. {' '.join([*sorted(remarks), RECONSTRUCTED])}"
    )
    table = Table(["maze", "measure", "F", "df", "p"], rows, caption, text_columns=2)
    return Sheet(f"{name}_anova", table, pd.DataFrame(records), "Analysis of variance")


def comparisons(results: Results) -> Iterator[Compared]:
    """Each number in the paper's tables against ours."""
    for entry in published().query("paper == 'lanzi'").itertuples():
        run = _run_for(results, entry)
        table_name, measure = str(entry.table), str(entry.measure)
        label = _label(run, "r" if table_name.startswith("3") else "t")
        yield [table_name, run.env, label, measure], compare(run.scores(measure), entry)


def deviation(results: Results) -> Iterator[Content]:
    """A scatter plot of our means against the paper's, and a table of how far they deviate."""
    records = []
    for entry in published().query("paper == 'lanzi'").itertuples():
        numbers = compare(_run_for(results, entry).scores(str(entry.measure)), entry)
        records.append({"agent": entry.agent, "measure": entry.measure, **numbers})
    frame = pd.DataFrame(records)

    figure, panels = new_figure(1, 2, (4.8, 4.4))
    rows = []
    for axes, measure in zip(panels, ("first", "last"), strict=True):
        part = frame[frame.measure == measure]
        _scatter_against_paper(axes, part)
        axes.set_title(f"{measure} test problems")
        sizes = part["deviation"].abs()
        within = [str((sizes <= limit).sum()) for limit in (AGREES, NEAR)]
        median, largest = f"{sizes.median():.1%}", f"{sizes.max():.0%}"
        rows.append([measure, str(len(sizes)), median, *within, largest])
    add_legend(figure)
    caption = (
        "Each point is a published mean against ours. On the line, the two are equal. "
        f"{RECONSTRUCTED}"
    )
    yield Picture("deviation", caption, figure)
    header = ["measure", "numbers", "median deviation", "within 10%", "within 25%", "largest"]
    caption = f"How far our means deviate from those in Tables 1, 3 and 4. {RECONSTRUCTED}"
    yield Sheet("deviation", Table(header, rows, caption))


def _scatter_against_paper(axes: Axes, frame: pd.DataFrame) -> None:
    for (agent, label), style in zip(NAMES.items(), line_styles(list(NAMES)), strict=True):
        points = frame[frame.agent == agent]
        x, y = points["published_mean"], points["mean"]
        axes.scatter(x, y, s=22, c=style.colour, marker=style.marker, label=label)
    means = frame[["mean", "published_mean"]].to_numpy()
    limits = means.min() / 1.2, means.max() * 1.2
    axes.plot(limits, limits, color="#222222", linewidth=0.8)
    axes.set(xscale="log", yscale="log", xlim=limits, ylim=limits)
    axes.set(xlabel="steps in the paper", ylabel="our steps")
    for axis in axes.xaxis, axes.yaxis:
        plain_log_ticks(axis, 1)
