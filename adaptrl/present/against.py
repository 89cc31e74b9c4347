"""Plots of a score against a setting, for the trials of `tune` and the sweeps of a report."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from adaptrl.analysis.comparisons import Comparison, conditions
from adaptrl.analysis.measures import MEASURES
from adaptrl.analysis.runs import Run, grouped
from adaptrl.core.errors import UserError, suggest
from adaptrl.core.schema import canonical, is_ordered, spell
from adaptrl.present.curves import (
    LOG_RATIO,
    axis_name,
    error_bars,
    log_scale,
    needs_log,
    plain_log_ticks,
)
from adaptrl.present.file_names import file_stems
from adaptrl.present.publish import Content, Picture
from adaptrl.present.report_plots import finished, grid
from adaptrl.present.study import Study
from adaptrl.present.style import LineStyle, line_styles, plain

MAX_TICKS = 6


def setting_axis(axes: Axes, name: str, values: Sequence[Any], log: bool | None = None) -> Any:
    """Make the x axis that of a setting, and return the place of each value on it."""
    axes.set_xlabel(plain(name, 30))
    if not is_ordered(values):
        names = [*dict.fromkeys(map(spell, values))]
        axes.set_xticks(range(len(names)), [plain(text, 12) for text in names])
        axes.set_xlim(-0.5, len(names) - 0.5)
        return np.array([names.index(spell(value)) for value in values])
    low, high, distinct = min(values), max(values), sorted(set(values))
    if low > 0 and (high >= LOG_RATIO * low if log is None else log):
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, high / low)
        if high > 15 * low:  # side by side, three labels a decade would touch
            axes.xaxis.set_major_locator(ticker.LogLocator(numticks=4))
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(3))
    is_listed = log is None and len(distinct) <= MAX_TICKS  # draws from an interval would collide
    if is_listed and all(len(f"{value:g}") <= 6 for value in distinct):
        axes.set_xticks(distinct, [f"{value:g}" for value in distinct])
    return np.array(values, float)


def sweeps_of(comparisons: Sequence[Comparison], key: str) -> list[list[Comparison]]:
    """Group the comparisons that differ only in `key`; keep the groups in which it varies."""
    groups = grouped(comparisons, lambda each: canonical(conditions(each.runs[0]) | {key: None}))
    found = [own for own in groups.values() if len(_distinct(_having(own, key), key)) > 1]
    if not found:
        runs = [run for comparison in comparisons for run in comparison.runs]
        varied = {k for k in set().union(*(r.settings for r in runs)) if _distinct(runs, k)[1:]}
        way_out = suggest(key, varied - {key}) if varied - {key} else "sweep it with -m"
        raise UserError(f"--against {key}: no comparable runs differ in it; {way_out}")
    return found


def _distinct(runs: Sequence[Run], key: str) -> list[str]:
    return [*{canonical(run.settings[key]) for run in runs if key in run.settings}]


def _having(comparisons: Sequence[Comparison], key: str) -> list[Run]:
    return [run for each in comparisons for run in each.runs if key in run.settings]


def against(study: Study, key: str) -> Iterator[Content]:
    comparisons = study.comparisons
    agents = sorted({run.agent for each in comparisons for run in each.runs})
    styles = dict(zip(agents, line_styles(agents), strict=True))
    sweeps = sweeps_of(comparisons, key)
    stems = dict(zip(map(id, comparisons), file_stems(comparisons), strict=True))
    for sweep in sweeps:
        runs = _having(sweep, key)
        figure, panels = grid(len(MEASURES), study.width, 2)
        for axes, measure in zip(panels, MEASURES, strict=True):
            _draw_sweep(axes, runs, key, measure, styles)
        title = " ".join(word for word in sweep[0].title.split() if not word.startswith(f"{key}="))
        caption = (
            f"{title}: the mean of each run against {key}. The line joins an agent's best run at "
            "each value, with the 95% bootstrap interval of its mean."
        )
        caption += " The layout is a reconstruction." * sweep[0].is_reconstruction
        yield Picture(f"{stems[id(sweep[0])]}-against", caption, finished(figure))


def _draw_sweep(
    axes: Axes, runs: Sequence[Run], key: str, measure: str, styles: dict[str, LineStyle]
) -> None:
    x = setting_axis(axes, key, [run.settings[key] for run in runs])
    samples, metric = [run.scores(measure) for run in runs], runs[0].metric
    means = np.array([sample.mean() for sample in samples])
    for agent in sorted({run.agent for run in runs}):
        style = styles[agent]
        own = [n for n in np.argsort(metric.sign * means) if runs[n].agent == agent]
        best = [n for _, n in sorted({x[n]: n for n in own}.items())]
        axes.plot(x[own], means[own], style.marker, color=style.colour, markersize=3, alpha=0.4)
        axes.errorbar(
            x[best], *error_bars([samples[n] for n in best]), marker=style.marker,
            color=style.colour, markersize=3, linewidth=1, elinewidth=0.7, label=plain(agent, 44),
        )  # fmt: skip
    if needs_log(metric, means.min(), means.max()):
        log_scale(axes, min(map(np.min, samples)), max(map(np.max, samples)))
    axes.set_title(measure)
    axes.set_ylabel(axis_name(runs[0], metric))
