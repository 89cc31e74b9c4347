"""The plots of a contest's trials."""

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptrl.present import report_plots
from adaptrl.present.against import setting_axis
from adaptrl.present.curves import log_scale, needs_log
from adaptrl.present.style import LineStyle, for_print, line_styles, plain
from adaptrl.tuning.contest import Contest
from adaptrl.tuning.trials import winner


def _styles(contest: Contest) -> dict[str, LineStyle]:
    return dict(zip(contest.trials, line_styles([*contest.trials]), strict=True))


def _score_axis(axes: Axes, contest: Contest, measure: str) -> None:
    """Set up an axis of scores. It is the same for all agents, so that their spreads compare."""
    scores = np.concatenate([contest.scores(agent) for agent in contest.trials])
    metric = contest.metric
    low, high = (end(scores[np.isfinite(scores)]) for end in (np.min, np.max))
    if metric and needs_log(metric, low, high):
        log_scale(axes, low, high)
    else:
        room = (high - low or 1) / 15
        axes.set_ylim(low - room, high + room)
    name = f"{metric.noun}, {measure}" if metric else "normalised score"
    axes.set_ylabel(plain(name, 30))


def by_trial(contest: Contest, measure: str) -> Figure:
    figure, (axes,) = report_plots.grid(1, "page", 1)
    sign = metric.sign if (metric := contest.metric) else 1
    for agent, style in _styles(contest).items():
        scores = contest.scores(agent)
        axes.plot(scores, style.marker, color=style.colour, markersize=2.5, alpha=0.4)
        best = sign * np.maximum.accumulate(sign * scores)
        axes.plot(
            best, color=style.colour, drawstyle="steps-post", label=plain(agent, 44),
            marker=style.marker, markersize=4, markevery=[-1],
        )  # fmt: skip
    _score_axis(axes, contest, measure)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.set_xlabel("trial")
    return report_plots.finished(figure)


def by_setting(contest: Contest, measure: str) -> Figure:
    keys = [(agent, key) for agent, space in contest.request.spaces.items() for key in space]
    figure, panels = report_plots.grid(len(keys), "page", 4)
    metric = contest.metric
    worst = 0.98 if metric and metric.sign < 0 else 0.02  # as a share of the height
    for axes, (agent, key) in zip(panels, keys, strict=True):
        among, colour = contest.request.spaces[agent][key], _styles(contest)[agent].colour
        known = {n: own[key] for n, own in enumerate(contest.settings(agent)) if key in own}
        log = None if isinstance(among, list) else among.log
        x = setting_axis(axes, key, [*known.values()], log) if known else np.array([])
        numbers = np.array([*known], int)
        y = contest.scores(agent)[numbers]
        axes.plot(x, y, "o", color=colour, markersize=2.5, alpha=0.6)
        for marker, trial in ("o", 0), ("*", winner(contest.trials[agent])):
            axes.plot(x[numbers == trial], y[numbers == trial], marker, color="k", mfc="none", ms=7)
        failed = x[np.isinf(y)]
        axes.plot(failed, [worst] * len(failed), "kx", ms=3, transform=axes.get_xaxis_transform())
        _score_axis(axes, contest, measure)
        axes.set_title(plain(agent, 20))
        if not axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_ylabel("")
            axes.tick_params(labelleft=False)
    return for_print(figure)
