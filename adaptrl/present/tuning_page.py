"""The page of a search, with its tables and plots."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptrl.analysis.statistics import Contrast
from adaptrl.analysis.tuning import TUNED, Confirmation, Trial, winner
from adaptrl.config.search_space import SearchSpace, spell_values
from adaptrl.core.arrays import Array
from adaptrl.core.metric import Metric
from adaptrl.core.schema import spell
from adaptrl.present import report_plots
from adaptrl.present.against import setting_axis
from adaptrl.present.curves import BANDS, log_scale, needs_log
from adaptrl.present.page import Folded, Heading, Notice, Paragraph
from adaptrl.present.publish import Content, Picture, Sheet
from adaptrl.present.style import LineStyle, for_print, line_styles, plain
from adaptrl.present.tables import Table, decimals, interval, number, p_value, spread

NO_RESULTS = "The best of many trials is partly the luckiest, so their scores are no results."
NORMALISED = (
    "Over several envs, a trial's score is the share of all trials' seeds on the same env that did "
    "worse, averaged over its seeds and the envs (Patterson and others, “The Cross-environment "
    "Hyperparameter Setting Benchmark for Reinforcement Learning”)."
)


@dataclass
class Tuned:
    """All that a search found."""

    envs: Sequence[str]
    metrics: Sequence[Metric]  # by env
    measure: str
    spaces: Mapping[str, SearchSpace]  # by agent, as are the next two
    defaults: Mapping[str, Mapping[str, Any]]  # those that are the same on all envs
    trials: Mapping[str, Sequence[Trial]]
    confirmations: Sequence[Confirmation]
    method: str
    warnings: Sequence[str]
    reconstructions: Sequence[str]  # those of `envs` that are

    @property
    def metric(self) -> Metric | None:
        """None if the scores are normalised."""
        return self.metrics[0] if len(self.envs) == 1 else None

    def scores(self, agent: str) -> Array:
        """As they are shown: in the metric, where there is one."""
        sign = self.metric.sign if self.metric else 1
        return np.array([sign * trial.score for trial in self.trials[agent]])

    def settings(self, agent: str) -> list[dict[str, Any]]:
        own = {key: x for key, x in self.defaults[agent].items() if key in self.spaces[agent]}
        return [trial.setting or own for trial in self.trials[agent]]


def results(tuned: Tuned) -> Table:
    rows = []
    for each, metric in zip(tuned.confirmations, tuned.metrics, strict=True):
        samples = {key: run.scores(each.measure) for key, run in each.runs.items() if run}
        digits = decimals([sample.mean() for sample in samples.values()], 3)
        cells = {k: spread(samples[k], digits) if k in samples else "diverged" for k in each.runs}
        rows += [
            [each.env, metric.noun, agent, *(x for key, x in cells.items() if key[0] == agent)]
            for agent in tuned.trials
        ]
    caption = f"Mean ± sd of the measure {tuned.measure} over the fresh seeds. {_sense(tuned)}"
    return Table(["env", "metric", "agent", "default", "tuned"], rows, caption, 3)


def _sense(tuned: Tuned) -> str:
    words = [metric.sentence() for metric in dict.fromkeys(tuned.metrics)]
    if tuned.reconstructions:
        are_all = len(tuned.reconstructions) == len(tuned.envs)
        which = "" if are_all else f" ({', '.join(tuned.reconstructions)})"
        words.append(f"The mazes are reconstructions{which}.")
    return " ".join(words)


def paired_tests(tuned: Tuned) -> Sheet:
    tests = [test for each in tuned.confirmations for test in each.tests()]
    digits = decimals([test.contrast.difference for test in tests], 2)
    rows = [
        [*names, number(difference, digits), interval(low, high, digits), p_value(p)]
        for *names, (difference, low, high, p, _) in tests
    ]
    caption = "Paired t-tests on the fresh seeds; p is after Holm's correction within each env."
    table = Table(["env", "setting", "minus", "difference", "95% interval", "p"], rows, caption, 3)
    numbers = [(*test[:3], *test.contrast[:-1]) for test in tests]
    names = [*table.header[:3], *Contrast._fields[:-1]]
    return Sheet("paired", table, pd.DataFrame(numbers, columns=names))


def winners(tuned: Tuned) -> Table:
    rows = []
    for agent, trials in tuned.trials.items():
        best, defaults = trials[winner(trials)].setting, tuned.defaults[agent]
        for key, among in tuned.spaces[agent].items():
            default = spell(defaults[key]) if key in defaults else "by env"
            rows.append([agent, key, spell_values(among), default, spell(best.get(key, default))])
    caption = "The settings that were searched, and those of each agent's best trial."
    return Table(["agent", "setting", "searched", "default", "tuned"], rows, caption, 3)


def contents(tuned: Tuned) -> Iterator[Content]:
    yield Sheet("trials", None, _trial_numbers(tuned))
    yield Notice(tuned.warnings)
    yield Paragraph(tuned.method + f" {NORMALISED}" * (not tuned.metric))
    if tuned.confirmations:
        yield Heading("Results, on fresh seeds")
        yield Sheet("confirmation", results(tuned), _confirmed_numbers(tuned))
        yield paired_tests(tuned)
        panels = {
            each.env: {" ".join(key): run for key, run in _tuned_first(each) if run}
            for each in tuned.confirmations[: report_plots.MAX_PANELS]
        }
        if panels := {env: lines for env, lines in panels.items() if lines}:
            figure = report_plots.env_curves(panels, "page")
            yield Picture("learning", f"Learning curves on the fresh seeds: {BANDS}", figure)
    yield Heading("The search")
    yield Sheet("winners", winners(tuned))
    yield Paragraph(NO_RESULTS)
    caption = "Each trial's score, and the best so far. Trial 0 has the defaults."
    yield Picture("by_trial", caption, _by_trial(tuned))
    caption = (
        "Each trial's score against each setting: the flatter, the less tuning an agent needs. "
        "The ring marks the defaults, the star the winner, and crosses the trials that failed. "
        "Trials gather where the sampler expects good scores."
    )
    yield Picture("by_setting", caption, _by_setting(tuned))
    failed = [
        [agent, str(n), trial.failure]
        for agent, trials in tuned.trials.items()
        for n, trial in enumerate(trials)
        if trial.failure
    ]
    if failed:
        table = Table(["agent", "trial", "cause"], failed, text_columns=3)
        yield Folded(f"Trials that count as the worst: {len(failed)}", [table])


def _tuned_first(confirmation: Confirmation) -> list[Any]:
    """So that their lines are solid."""
    return sorted(confirmation.runs.items(), key=lambda item: item[0][1] != TUNED)


def _trial_numbers(tuned: Tuned) -> pd.DataFrame:
    rows = [
        {"agent": agent, "trial": n, "score": score}
        | {f"agent.{key}": spell(value) for key, value in setting.items()}
        | {"failure": trials[n].failure}
        for agent, trials in tuned.trials.items()
        for n, (score, setting) in enumerate(
            zip(tuned.scores(agent), tuned.settings(agent), strict=True)
        )
    ]
    keys = dict.fromkeys(f"agent.{key}" for space in tuned.spaces.values() for key in space)
    return pd.DataFrame(rows, columns=["agent", "trial", "score", *keys, "failure"])


def _confirmed_numbers(tuned: Tuned) -> pd.DataFrame:
    rows = []
    for each in tuned.confirmations:
        for key, run in each.runs.items():
            scores = pd.Series(run.scores(each.measure) if run else [], dtype=float)
            rows.append((each.env, *key, len(scores), scores.mean(), scores.std()))
    return pd.DataFrame(rows, columns=["env", "agent", "which", "seeds", "mean", "sd"])


def _styles(tuned: Tuned) -> dict[str, LineStyle]:
    return dict(zip(tuned.trials, line_styles([*tuned.trials]), strict=True))


def _score_axis(axes: Axes, tuned: Tuned) -> None:
    """The same for all agents, so that their spreads compare."""
    scores = np.concatenate([*map(tuned.scores, tuned.trials)])
    low, high = (end(scores[np.isfinite(scores)]) for end in (np.min, np.max))
    if tuned.metric and needs_log(tuned.metric, low, high):
        log_scale(axes, low, high)
    else:
        room = (high - low or 1) / 15
        axes.set_ylim(low - room, high + room)
    name = f"{tuned.metric.noun}, {tuned.measure}" if tuned.metric else "normalised score"
    axes.set_ylabel(plain(name, 30))


def _by_trial(tuned: Tuned) -> Figure:
    figure, (axes,) = report_plots.grid(1, "page", 1)
    sign = tuned.metric.sign if tuned.metric else 1
    for agent, style in _styles(tuned).items():
        scores = tuned.scores(agent)
        axes.plot(scores, style.marker, color=style.colour, markersize=2.5, alpha=0.4)
        best = sign * np.maximum.accumulate(sign * scores)
        axes.plot(best, color=style.colour, drawstyle="steps-post", label=plain(agent, 44))
    _score_axis(axes, tuned)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.set_xlabel("trial")
    return report_plots.finished(figure)


def _by_setting(tuned: Tuned) -> Figure:
    keys = [(agent, key) for agent, space in tuned.spaces.items() for key in space]
    figure, panels = report_plots.grid(len(keys), "page", 4)
    worst = 0.98 if tuned.metric and tuned.metric.sign < 0 else 0.02  # as a share of the height
    for axes, (agent, key) in zip(panels, keys, strict=True):
        among, colour = tuned.spaces[agent][key], _styles(tuned)[agent].colour
        known = {n: own[key] for n, own in enumerate(tuned.settings(agent)) if key in own}
        log = None if isinstance(among, list) else among.log
        x = setting_axis(axes, key, [*known.values()], log) if known else np.array([])
        numbers = np.array([*known], int)
        y = tuned.scores(agent)[numbers]
        axes.plot(x, y, "o", color=colour, markersize=2.5, alpha=0.6)
        for marker, trial in ("o", 0), ("*", winner(tuned.trials[agent])):
            axes.plot(x[numbers == trial], y[numbers == trial], marker, color="k", mfc="none", ms=7)
        failed = x[np.isinf(y)]
        axes.plot(failed, [worst] * len(failed), "kx", ms=3, transform=axes.get_xaxis_transform())
        _score_axis(axes, tuned)
        axes.set_title(plain(agent, 20))
        if not axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_ylabel("")
            axes.tick_params(labelleft=False)
    return for_print(figure)
