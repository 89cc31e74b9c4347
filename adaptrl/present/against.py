"""Plots of a score against a setting, for the trials of `tune` and the sweeps of a report."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from adaptrl.analysis.comparisons import conditions
from adaptrl.analysis.runs import Run, grouped, shared_measures
from adaptrl.core.errors import UserError, suggest
from adaptrl.core.metric import COUNTED_AT_CAP, NO_MEAN
from adaptrl.core.schema import are_numbers, canonical, spell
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
from adaptrl.runs.folder import WITH_LENGTH

MAX_TICKS = 6


def setting_axis(axes: Axes, name: str, values: Sequence[Any], log: bool | None = None) -> Any:
    """Make the x axis that of a setting, and return the place of each value on it.

    `log` is given for values that a search drew from an interval. Otherwise they choose the scale.
    """
    axes.set_xlabel(plain(name, 30))
    if not are_numbers(values):
        names = list(dict.fromkeys(map(spell, values)))
        axes.set_xticks(range(len(names)), [plain(text, 12) for text in names])
        axes.set_xlim(-0.5, len(names) - 0.5)
        return np.array([names.index(spell(value)) for value in values])
    distinct = sorted(set(values))
    low, high = distinct[0], distinct[-1]
    is_listed = log is None and len(distinct) <= MAX_TICKS  # draws from an interval would collide
    if log is None:
        log = high >= LOG_RATIO * low
    if log and low > 0:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, high / low)
        if high > 15 * low:  # side by side, three labels a decade would touch
            axes.xaxis.set_major_locator(ticker.LogLocator(numticks=4))
    else:
        axes.xaxis.set_major_locator(ticker.MaxNLocator(3))
    if is_listed and all(len(f"{value:g}") <= 6 for value in distinct):
        axes.set_xticks(distinct, [f"{value:g}" for value in distinct])
    return np.array(values, float)


def sweeps_of(runs: Sequence[Run], key: str) -> list[list[Run]]:
    """Group the runs that are comparable but for `key`, and keep the groups in which it varies."""
    having = [run for run in runs if key in run.settings]
    groups = grouped(having, lambda run: _all_but(key, run)).values()
    sweeps = [group for group in groups if _varies(key, group) and any(run.seeds for run in group)]
    if not sweeps:
        other_keys = {name for run in runs for name in run.settings} - {key}
        varied = {name for name in other_keys if _varies(name, runs)}
        way_out = suggest(key, varied) if varied else "sweep it with -m"
        raise UserError(f"--against {key}: no comparable runs differ in it; {way_out}")
    return sweeps


def _all_but(key: str, run: Run) -> str:
    following = WITH_LENGTH if key == "protocol.total_steps" else ()
    return canonical(conditions(run) | dict.fromkeys([key, *following]))


def _varies(key: str, runs: Sequence[Run]) -> bool:
    return len({canonical(run.settings[key]) for run in runs if key in run.settings}) > 1


def against(study: Study, key: str) -> Iterator[Content]:
    """A figure for each sweep of `key`, with a panel for each measure."""
    agents = sorted({run.agent for run in study.runs})
    styles = dict(zip(agents, line_styles(agents), strict=True))
    comparison_of = {
        id(run): (comparison, stem)
        for comparison, stem in zip(study.comparisons, file_stems(study.comparisons), strict=True)
        for run in comparison.runs
    }
    for runs in sweeps_of(study.runs, key):
        scored = [run for run in runs if run.seeds]
        measures = shared_measures(scored)
        figure, panels = grid(len(measures), study.width, 2)
        for axes, measure in zip(panels, measures, strict=True):
            _draw_sweep(axes, runs, key, measure, styles)
        comparison, stem = comparison_of[id(scored[0])]
        title = " ".join(w for w in comparison.title.split() if not w.startswith(f"{key}="))
        sentences = [
            f"{title}: the mean of each run against {key}.",
            "The line joins an agent's best run at each value, with the 95% interval of its mean.",
            *_divergences(runs, key),
        ]
        if comparison.is_reconstruction:
            sentences.append("The layout is a reconstruction.")
        yield Picture(f"{stem}-against", " ".join(sentences), finished(figure))


def _divergences(runs: Sequence[Run], key: str) -> Iterator[str]:
    """The caption's sentences on the runs in which seeds diverged."""
    diverged = [run for run in runs if run.diverged]
    for agent, alike in sorted(grouped(diverged, lambda run: run.agent).items()):
        values = [run.settings[key] for run in alike]
        words = dict.fromkeys(map(_short, sorted(values) if are_numbers(values) else values))
        yield f"Seeds of {agent} diverged at {', '.join(words)}."
    if diverged:
        yield "A cross at the edge marks each such value."
        yield from dict.fromkeys(COUNTED_AT_CAP if run.seeds else NO_MEAN for run in diverged)


def _short(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else spell(value)


def _draw_sweep(
    axes: Axes, runs: Sequence[Run], key: str, measure: str, styles: dict[str, LineStyle]
) -> None:
    x = setting_axis(axes, key, [run.settings[key] for run in runs])
    metric = runs[0].metric
    samples = {n: run.scores(measure) for n, run in enumerate(runs) if run.seeds}
    means = {n: sample.mean() for n, sample in samples.items()}
    for row, agent in enumerate(sorted({run.agent for run in runs})):
        style = styles[agent]
        look: dict[str, Any] = {"color": style.colour, "markersize": 3}
        scored = [n for n in means if runs[n].agent == agent]
        scored.sort(key=lambda n: metric.sign * means[n])
        if scored:
            best_at = {x[n]: n for n in scored}  # the best run comes last, and so stays
            best = [best_at[place] for place in sorted(best_at)]
            axes.plot(x[scored], [means[n] for n in scored], style.marker, alpha=0.4, **look)
            axes.errorbar(
                x[best],
                *error_bars([runs[n] for n in best], measure),
                marker=style.marker,
                linewidth=1,
                elinewidth=0.7,
                label=plain(agent, 44),
                **look,
            )
        diverged = [n for n, run in enumerate(runs) if run.diverged and run.agent == agent]
        if diverged:
            inset = 0.05 * (row + 1)  # of the height, from the edge of the worst scores
            height = inset if metric.sign > 0 else 1 - inset
            axes.plot(
                x[diverged],
                [height] * len(diverged),
                "x",
                color=style.colour,
                transform=axes.get_xaxis_transform(),
                label=plain(f"{agent} diverged", 44),
            )
    if needs_log(metric, min(means.values()), max(means.values())):
        scores = np.concatenate(list(samples.values()))
        log_scale(axes, scores.min(), scores.max())
    axes.set_title(measure)
    axes.set_ylabel(axis_name(runs[0], metric))
