"""Tables 1 to 4 of Lanzi and Loiacono, with the statistics of their section 5."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from adaptrl.analysis.findings import Measured
from adaptrl.analysis.posthoc import TESTS, letters
from adaptrl.analysis.runs import Run
from adaptrl.analysis.statistics import anova, curve_anova, why_untestable
from adaptrl.papers.published import COLUMNS, Compared, beside, cells, published
from adaptrl.papers.results import Results
from adaptrl.present.curves import add_legend, plain_log_ticks
from adaptrl.present.publish import Content, Picture, Sheet
from adaptrl.present.style import line_styles, new_figure
from adaptrl.present.tables import NOTHING, Table, number, p_value

MAZES = ("maze1", "maze2", "maze3", "maze4")
ADAPTIVE = {"xcsf_tc": "XCSF-TC", "xcsf_rc": "XCSF-RC", "xcsf_rtc": "XCSF-RTC"}
NAMES = {"tile_coding": "tile coding", "xcsf_c": "XCSF-C", **ADAPTIVE}
RECONSTRUCTED = "The layouts of the mazes are reconstructions."
LETTERS = "Within a maze, systems that share a letter do not differ under that test (α = 0.05)."
# For each table: its rows of the published numbers, and the setting that tells its systems apart.
TABLES = {
    "table1": ("table in ['1a', '1b']", "t"),
    "table2": ("table in ['1a', '1b'] and agent == 'tile_coding' or agent == 'xcsf_tc'", "t"),
    "table3": ("table in ['3a', '3b'] or agent == 'xcsf_rc'", "r"),
    "table4": ("table in ['4a', '4b']", ""),
}
# The text's post hoc groups, best first, by each system's t, r or name.
_TC, _RC = "XCSF-TC | 4 16 64 256 | 1", "XCSF-RC | 0.025 0.05 | 0.0125"
_ALL_T, _VARIANTS = "XCSF-TC 1 4 16 64 256", "XCSF-TC XCSF-RC XCSF-RTC"
PRINTED_GROUPS = {
    ("table2", "first"): (_TC, _TC, _ALL_T, "4 16 | XCSF-TC 1 64 | 256"),
    ("table2", "last"): (_ALL_T, _ALL_T, _ALL_T, "XCSF-TC 1 4 16 64 | 256"),
    ("table3", "curve"): ("XCSF-RC 0.025 0.05 | 0.0125", _RC, "0.025 0.05 | 0.0125 XCSF-RC", _RC),
    ("table4", "first"): (_VARIANTS, _VARIANTS, "XCSF-TC | XCSF-RC XCSF-RTC", _VARIANTS),
    ("table4", "last"): (_VARIANTS,) * 4,
    ("table4", "curve"): (_VARIANTS, _VARIANTS, "XCSF-TC XCSF-RC | XCSF-RTC", _VARIANTS),
}


def _run(results: Results, printed: Any) -> Run:
    return results.run(f"env={printed.env} agent={printed.agent} {printed.setting}")


def _label(run: Run, symbol: str) -> str:
    if run.agent in ADAPTIVE:
        return ADAPTIVE[run.agent]
    value = run.settings["agent.tilings" if symbol == "t" else "agent.resolution"]
    return f"{NAMES[run.agent]}, {symbol} = {value}"


def _letters(runs: Sequence[Run], measure: str) -> list[dict[str, str]]:
    """For each run, its groups under each post hoc test."""
    measured = Measured(runs, measure)
    found = {test: letters(p, measured.ranking) for test, p in measured.posthoc.items()}
    return [
        {test: found[test][n] if found else NOTHING for test in TESTS} for n in range(len(runs))
    ]


def _printed_group(name: str, measure: str, maze: str, label: str) -> dict[str, str]:
    """The post hoc group that the paper gives a system, as a column; empty if it gives none."""
    if (name, measure) not in PRINTED_GROUPS:
        return {}
    groups = PRINTED_GROUPS[name, measure][MAZES.index(maze)].split("|")
    found = (chr(97 + n) for n, group in enumerate(groups) if label.split()[-1] in group.split())
    return {"published_group": next(found, NOTHING)}


def _group_headers(name: str, measure: str) -> list[str]:
    return [*TESTS.values(), *["paper's group"] * ((name, measure) in PRINTED_GROUPS)]


def table(name: str, results: Results) -> Iterator[Content]:
    """The sheets of one of the paper's tables."""
    selection, symbol = TABLES[name]
    printed, runs = published().query(selection), {}
    for part, measure in ("a", "first"), ("b", "last"):
        rows, numbers = [], []
        for maze in MAZES:
            entries = [*printed[(printed.env == maze) & (printed.measure == measure)].itertuples()]
            runs[maze] = [_run(results, entry) for entry in entries]
            letters = _letters(runs[maze], measure)
            for entry, run, groups in zip(entries, runs[maze], letters, strict=True):
                both = beside(run.scores(measure), entry)
                groups.update(_printed_group(name, measure, maze, _label(run, symbol)))
                rows.append([maze, _label(run, symbol), *cells(both), *groups.values()])
                keys = {"env": maze, "agent": run.agent, "setting": entry.setting}
                numbers.append(keys | {"measure": measure} | both | groups)
        caption = (
            f"({part}) Steps in the {measure} {run.window} test problems: mean ± sd over seeds, "
            f"and how far our mean lies from the paper's. {LETTERS} {RECONSTRUCTED}"
        )
        header = ["maze", "system", *COLUMNS, *_group_headers(name, measure)]
        yield Sheet(name + part, Table(header, rows, caption, 2), pd.DataFrame(numbers))
    yield _curves(name, runs, symbol)
    yield _anovas(name, runs)


def _curves(name: str, runs: dict[str, list[Run]], symbol: str) -> Sheet:
    rows = [
        [
            maze,
            _label(run, symbol),
            number(run.scores("curve").mean()),
            *groups.values(),
            *_printed_group(name, "curve", maze, _label(run, symbol)).values(),
        ]
        for maze, own in runs.items()
        for run, groups in zip(own, _letters(own, "curve"), strict=True)
    ]
    caption = f"Mean steps over the curves, sampled every 100 problems. {LETTERS} {RECONSTRUCTED}"
    table = Table(["maze", "system", "mean", *_group_headers(name, "curve")], rows, caption, 2)
    return Sheet(f"{name}_curves", table, folded_under="Post hoc tests on the whole curves")


def _anovas(name: str, runs: dict[str, list[Run]]) -> Sheet:
    rows, numbers, remarks = [], [], set()
    for maze, own in runs.items():
        samples = {m: [run.scores(m) for run in own] for m in ("first", "last", "curve")}
        tests = {measure: anova(samples[measure]) for measure in samples}
        shuffled = curve_anova([run.sampled() for run in own])
        tests |= {f"curves, randomised: {effect}": test for effect, test in shuffled.items()}
        for measure, test in tests.items():
            if test is None:
                remarks.add(why_untestable(samples[measure]) or "")
                rows.append([maze, measure, NOTHING, NOTHING, NOTHING])
            else:
                df = f"{test.df_between}, {test.df_within}"
                rows.append([maze, measure, number(test.F, 2), df, p_value(test.p)])
            numbers.append({"env": maze, "measure": measure} | (test._asdict() if test else {}))
    caption = (
        "Do the systems differ? One-way ANOVA with the seed as the unit, and for the curves the "
        f"randomised two-way ANOVA of Piater et al., with an error for each effect. "
        f"{' '.join([*sorted(remarks), RECONSTRUCTED])}"
    )
    table = Table(["maze", "measure", "F", "df", "p"], rows, caption, 2)
    return Sheet(f"{name}_anova", table, pd.DataFrame(numbers), "Analysis of variance")


def compared(results: Results) -> Iterator[Compared]:
    for entry in published().query("paper == 'lanzi'").itertuples():
        run, measure = _run(results, entry), str(entry.measure)
        label = _label(run, "r" if str(entry.table).startswith("3") else "t")
        yield [str(entry.table), run.env, label, measure], beside(run.scores(measure), entry)


def deviation(results: Results) -> Iterator[Content]:
    frame = pd.DataFrame(
        {"agent": entry.agent, "measure": entry.measure}
        | beside(_run(results, entry).scores(str(entry.measure)), entry)
        for entry in published().query("paper == 'lanzi'").itertuples()
    )
    figure, panels = new_figure(1, 2, (4.8, 4.4))
    rows = []
    for axes, measure in zip(panels, ("first", "last"), strict=True):
        part = frame[frame.measure == measure]
        for (agent, label), style in zip(NAMES.items(), line_styles(list(NAMES)), strict=True):
            points = part.loc[part.agent == agent, ["published_mean", "mean"]].to_numpy().T
            axes.scatter(points[0], points[1], 22, style.colour, marker=style.marker, label=label)
        span = part[["mean", "published_mean"]].to_numpy()
        limits = span.min() / 1.2, span.max() * 1.2
        axes.plot(limits, limits, color="#222222", linewidth=0.8)
        axes.set(xscale="log", yscale="log", xlim=limits, ylim=limits)
        axes.set(xlabel="steps in the paper", ylabel="our steps", title=f"{measure} test problems")
        for axis in axes.xaxis, axes.yaxis:
            plain_log_ticks(axis, 1)
        off = part["deviation"].abs()
        within = [str((off <= share).sum()) for share in (0.1, 0.25)]
        rows.append([measure, str(len(off)), f"{off.median():.1%}", *within, f"{off.max():.0%}"])
    add_legend(figure)
    caption = f"One point for each published mean; on the line, ours equals it. {RECONSTRUCTED}"
    yield Picture("deviation", caption, figure)
    header = ["measure", "numbers", "median deviation", "within 10%", "within 25%", "largest"]
    caption = f"The size of the deviation, over Tables 1, 3 and 4. {RECONSTRUCTED}"
    yield Sheet("deviation", Table(header, rows, caption))
