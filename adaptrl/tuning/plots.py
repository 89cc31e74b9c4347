"""The plots of a search's trials."""

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptrl.present import report_plots
from adaptrl.present.against import setting_axis
from adaptrl.present.curves import log_scale, needs_log
from adaptrl.present.style import LineStyle, for_print, line_styles, plain
from adaptrl.tuning.search_group import SearchGroup
from adaptrl.tuning.trials import winner


def _styles(group: SearchGroup) -> dict[str, LineStyle]:
    return dict(zip(group.trials, line_styles(list(group.trials)), strict=True))


def _score_axis(axes: Axes, group: SearchGroup, measure: str) -> None:
    """Set up an axis of scores. It is the same for all agents, so that their spreads compare."""
    scores = np.concatenate([group.scores(agent) for agent in group.trials])
    metric = group.metric
    finite = scores[np.isfinite(scores)]
    low, high = finite.min(), finite.max()
    if metric and needs_log(metric, low, high):
        log_scale(axes, low, high)
    else:
        margin = ((high - low) or 1) / 15
        axes.set_ylim(low - margin, high + margin)
    name = f"{metric.noun}, {measure}" if metric else "normalised score"
    axes.set_ylabel(plain(name, 30))


def by_trial(group: SearchGroup, measure: str) -> Figure:
    """Each trial's score in the order of the trials, and each agent's best so far."""
    figure, (axes,) = report_plots.grid(1, "page", 1)
    for agent, style in _styles(group).items():
        scores = group.scores(agent)
        axes.plot(scores, style.marker, color=style.colour, markersize=2.5, alpha=0.4)
        best = group.sign * np.maximum.accumulate(group.sign * scores)
        axes.plot(
            best,
            color=style.colour,
            drawstyle="steps-post",
            label=plain(agent, 44),
            marker=style.marker,
            markersize=4,
            markevery=[-1],
        )
    _score_axis(axes, group, measure)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.set_xlabel("trial")
    return report_plots.finished(figure)


def _draw_against_setting(axes: Axes, group: SearchGroup, agent: str, key: str) -> None:
    # The first trial has no value if the default depends on the env or is left to a library.
    value_by_trial = {
        number: setting[key]
        for number, setting in enumerate(group.settings(agent))
        if key in setting
    }
    domain = group.request.spaces[agent][key]
    log = None if isinstance(domain, list) else domain.log
    values = list(value_by_trial.values())
    numbers = np.array(list(value_by_trial), int)
    x = setting_axis(axes, key, values, log) if values else np.array([])
    y = group.scores(agent)[numbers]
    axes.plot(x, y, "o", color=_styles(group)[agent].colour, markersize=2.5, alpha=0.6)
    for marker, trial in ("o", 0), ("*", winner(group.trials[agent])):
        axes.plot(x[numbers == trial], y[numbers == trial], marker, color="k", mfc="none", ms=7)
    failed = x[np.isinf(y)]
    worst = 0.98 if group.sign < 0 else 0.02  # as a share of the height
    axes.plot(failed, [worst] * len(failed), "kx", ms=3, transform=axes.get_xaxis_transform())


def by_setting(group: SearchGroup, measure: str) -> Figure:
    """Each trial's score against its settings, with a panel for each agent and setting."""
    keys = [(agent, key) for agent, space in group.request.spaces.items() for key in space]
    figure, panels = report_plots.grid(len(keys), "page", 4)
    for axes, (agent, key) in zip(panels, keys, strict=True):
        _draw_against_setting(axes, group, agent, key)
        _score_axis(axes, group, measure)
        axes.set_title(plain(agent, 20))
        if not axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_ylabel("")
            axes.tick_params(labelleft=False)
    return for_print(figure)
