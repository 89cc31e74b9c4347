"""The page of a search, with its tables and plots."""

import shlex
from collections.abc import Iterator
from typing import Any

import numpy as np
import optuna
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptrl.analysis.reconstructions import is_reconstruction
from adaptrl.analysis.statistics import Contrast
from adaptrl.core import VERSION
from adaptrl.core.arrays import Array
from adaptrl.core.metric import Metric
from adaptrl.core.schema import spell
from adaptrl.core.text import columns, counted, name_seeds, printable
from adaptrl.core.yaml_files import as_yaml
from adaptrl.present import report_plots
from adaptrl.present.against import setting_axis
from adaptrl.present.curves import BANDS, log_scale, needs_log
from adaptrl.present.page import Folded, Heading, Notice, Paragraph
from adaptrl.present.publish import Content, Picture, Sheet, TextFile, publish
from adaptrl.present.style import LineStyle, for_print, line_styles, plain
from adaptrl.present.tables import Table, decimals, interval, number, p_value, spread
from adaptrl.tuning.search_space import spell_values
from adaptrl.tuning.trials import TUNED, Confirmation, winner
from adaptrl.tuning.tuner import Tuner

NO_RESULTS = "The best of many trials is partly the luckiest, so their scores are no results."
NORMALISED = (
    "Over several envs, a trial's score is the share of all trials' seeds on the same env that did "
    "worse, averaged over its seeds and the envs (Patterson and others, “The Cross-environment "
    "Hyperparameter Setting Benchmark for Reinforcement Learning”)."
)


def write_page(tuner: Tuner, trials: int, confirm: int, line: str) -> str:
    """Write the page of a finished search, and return what the terminal is to show.

    `trials` and `confirm` are the counts that the command `line` asked for.
    """
    agents, method = tuner.request.agents, _method(tuner, trials, confirm)
    title = f"Tuning {', '.join(agents)} on {', '.join(tuner.envs)}"
    page = publish("tune", title, [*_contents(tuner, method), *_files(tuner, line)], tuner.folder)
    tables = [winners(tuner)]
    if tuner.confirmations:
        tables += filter(None, [results(tuner), paired_tests(tuner).table])
    texts = (
        f"{table.caption}\n"
        + columns([[*map(printable, row)] for row in (table.header, *table.rows)], "  ")
        for table in tables
    )
    use = f"--config-dir {shlex.quote(str(tuner.folder))} agent={agents[0]}_tuned"
    return "\n\n".join([method, *texts, f"To use a winner: {use}\nPage: {page}"])


def _method(tuner: Tuner, trials: int, confirm: int) -> str:
    seeds = tuner.tasks[0].seeds
    budgets = dict.fromkeys(
        f"{own.length:,} {'steps' if own.total_steps else 'learning episodes'}"
        for own in (job.protocol for job in tuner.tasks)
    )
    method = (
        f"Each agent had {counted(trials, 'trial')} on {name_seeds(seeds)}, "
        f"of {' or '.join(budgets)} each, scored by {tuner.measure}."
    )
    for agent, own in tuner.trials.items():
        if len(own) < trials:
            method += f" {agent} needed only {len(own)}, which cover its whole space."
    fresh = name_seeds(range(seeds[-1] + 1, seeds[-1] + 1 + confirm))
    return method + (f" The results are from {fresh}." if confirm else " No winner was confirmed.")


def _files(tuner: Tuner, line: str) -> Iterator[Content]:
    """Each winner as an agent, and what it takes to repeat the search."""
    for agent, trials in tuner.trials.items():
        comment = printable(f"# {agent}, tuned on {', '.join(tuner.envs)}")
        text = as_yaml(tuner.request.agent_file(agent, trials[winner(trials)].setting))
        yield TextFile(f"agent/{agent}_tuned.yaml", f"{comment}\n{text}")
    versions = {"adaptrl": VERSION, "optuna": optuna.__version__}
    yield TextFile("search.yaml", as_yaml({"command": line, **versions}))
    yield Paragraph(f"The command, with Optuna {optuna.__version__}: {line}")


def _metric(tuner: Tuner) -> Metric | None:
    """The metric of the trials' scores, or None if they are normalised over several envs."""
    return tuner.metrics[0] if len(tuner.envs) == 1 else None


def _scores(tuner: Tuner, agent: str) -> Array:
    """The scores of an agent's trials as they are shown: in the metric, where there is one."""
    sign = metric.sign if (metric := _metric(tuner)) else 1
    return np.array([sign * trial.score for trial in tuner.trials[agent]])


def _settings(tuner: Tuner, agent: str) -> list[dict[str, Any]]:
    """The searched settings of each of an agent's trials."""
    defaults, space = tuner.request.shared_defaults(agent), tuner.request.spaces[agent]
    own = {key: value for key, value in defaults.items() if key in space}
    return [trial.setting or own for trial in tuner.trials[agent]]


def results(tuner: Tuner) -> Table:
    rows = []
    for each, metric in zip(tuner.confirmations, tuner.metrics, strict=True):
        samples = {key: run.scores(each.measure) for key, run in each.runs.items() if run}
        digits = decimals([sample.mean() for sample in samples.values()], 3)
        cells = {k: spread(samples[k], digits) if k in samples else "diverged" for k in each.runs}
        rows += [
            [each.env, metric.noun, agent, *(x for key, x in cells.items() if key[0] == agent)]
            for agent in tuner.trials
        ]
    caption = f"Mean ± sd of the measure {tuner.measure} over the fresh seeds. {_sense(tuner)}"
    return Table(["env", "metric", "agent", "default", "tuned"], rows, caption, 3)


def _sense(tuner: Tuner) -> str:
    words = [metric.sentence() for metric in dict.fromkeys(tuner.metrics)]
    tasks = zip(tuner.envs, tuner.tasks, strict=True)
    if mazes := [env for env, job in tasks if is_reconstruction(job.config["env"])]:
        which = "" if len(mazes) == len(tuner.envs) else f" ({', '.join(mazes)})"
        words.append(f"The mazes are reconstructions{which}.")
    return " ".join(words)


def paired_tests(tuner: Tuner) -> Sheet:
    tests = [test for each in tuner.confirmations for test in each.tests()]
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


def winners(tuner: Tuner) -> Table:
    rows = []
    for agent, trials in tuner.trials.items():
        best, defaults = trials[winner(trials)].setting, tuner.request.shared_defaults(agent)
        for key, among in tuner.request.spaces[agent].items():
            default = spell(defaults[key]) if key in defaults else "by env"
            rows.append([agent, key, spell_values(among), default, spell(best.get(key, default))])
    caption = "The settings that were searched, and those of each agent's best trial."
    return Table(["agent", "setting", "searched", "default", "tuned"], rows, caption, 3)


def _contents(tuner: Tuner, method: str) -> Iterator[Content]:
    yield Sheet("trials", None, _trial_numbers(tuner))
    yield Notice([*dict.fromkeys(tuner.warnings)])
    yield Paragraph(method + f" {NORMALISED}" * (len(tuner.envs) > 1))
    if tuner.confirmations:
        yield Heading("Results, on fresh seeds")
        yield Sheet("confirmation", results(tuner), _confirmed_numbers(tuner))
        yield paired_tests(tuner)
        panels = {
            each.env: {" ".join(key): run for key, run in _tuned_first(each) if run}
            for each in tuner.confirmations[: report_plots.MAX_PANELS]
        }
        if panels := {env: lines for env, lines in panels.items() if lines}:
            figure = report_plots.env_curves(panels, "page")
            yield Picture("learning", f"Learning curves on the fresh seeds: {BANDS}", figure)
    yield Heading("The search")
    yield Sheet("winners", winners(tuner))
    yield Paragraph(NO_RESULTS)
    caption = "Each trial's score, and the best so far. Trial 0 has the defaults."
    yield Picture("by_trial", caption, _by_trial(tuner))
    caption = (
        "Each trial's score against each setting: the flatter, the less tuning an agent needs. "
        "The ring marks the defaults, the star the winner, and crosses the trials that failed. "
        "Trials gather where the sampler expects good scores."
    )
    yield Picture("by_setting", caption, _by_setting(tuner))
    failed = [
        [agent, str(n), trial.failure]
        for agent, trials in tuner.trials.items()
        for n, trial in enumerate(trials)
        if trial.failure
    ]
    if failed:
        table = Table(["agent", "trial", "cause"], failed, text_columns=3)
        yield Folded(f"Trials that count as the worst: {len(failed)}", [table])


def _tuned_first(confirmation: Confirmation) -> list[Any]:
    """A confirmation's runs with the winners first, so that their lines are the solid ones."""
    return sorted(confirmation.runs.items(), key=lambda item: item[0][1] != TUNED)


def _trial_numbers(tuner: Tuner) -> pd.DataFrame:
    rows = [
        {"agent": agent, "trial": n, "score": score}
        | {f"agent.{key}": spell(value) for key, value in setting.items()}
        | {"failure": trials[n].failure}
        for agent, trials in tuner.trials.items()
        for n, (score, setting) in enumerate(
            zip(_scores(tuner, agent), _settings(tuner, agent), strict=True)
        )
    ]
    keys = dict.fromkeys(f"agent.{key}" for space in tuner.request.spaces.values() for key in space)
    return pd.DataFrame(rows, columns=["agent", "trial", "score", *keys, "failure"])


def _confirmed_numbers(tuner: Tuner) -> pd.DataFrame:
    rows = []
    for each in tuner.confirmations:
        for key, run in each.runs.items():
            scores = pd.Series(run.scores(each.measure) if run else [], dtype=float)
            rows.append((each.env, *key, len(scores), scores.mean(), scores.std()))
    return pd.DataFrame(rows, columns=["env", "agent", "which", "seeds", "mean", "sd"])


def _styles(tuner: Tuner) -> dict[str, LineStyle]:
    return dict(zip(tuner.trials, line_styles([*tuner.trials]), strict=True))


def _score_axis(axes: Axes, tuner: Tuner) -> None:
    """Set up an axis of scores. It is the same for all agents, so that their spreads compare."""
    scores = np.concatenate([_scores(tuner, agent) for agent in tuner.trials])
    metric = _metric(tuner)
    low, high = (end(scores[np.isfinite(scores)]) for end in (np.min, np.max))
    if metric and needs_log(metric, low, high):
        log_scale(axes, low, high)
    else:
        room = (high - low or 1) / 15
        axes.set_ylim(low - room, high + room)
    name = f"{metric.noun}, {tuner.measure}" if metric else "normalised score"
    axes.set_ylabel(plain(name, 30))


def _by_trial(tuner: Tuner) -> Figure:
    figure, (axes,) = report_plots.grid(1, "page", 1)
    sign = metric.sign if (metric := _metric(tuner)) else 1
    for agent, style in _styles(tuner).items():
        scores = _scores(tuner, agent)
        axes.plot(scores, style.marker, color=style.colour, markersize=2.5, alpha=0.4)
        best = sign * np.maximum.accumulate(sign * scores)
        axes.plot(best, color=style.colour, drawstyle="steps-post", label=plain(agent, 44))
    _score_axis(axes, tuner)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.set_xlabel("trial")
    return report_plots.finished(figure)


def _by_setting(tuner: Tuner) -> Figure:
    keys = [(agent, key) for agent, space in tuner.request.spaces.items() for key in space]
    figure, panels = report_plots.grid(len(keys), "page", 4)
    metric = _metric(tuner)
    worst = 0.98 if metric and metric.sign < 0 else 0.02  # as a share of the height
    for axes, (agent, key) in zip(panels, keys, strict=True):
        among, colour = tuner.request.spaces[agent][key], _styles(tuner)[agent].colour
        known = {n: own[key] for n, own in enumerate(_settings(tuner, agent)) if key in own}
        log = None if isinstance(among, list) else among.log
        x = setting_axis(axes, key, [*known.values()], log) if known else np.array([])
        numbers = np.array([*known], int)
        y = _scores(tuner, agent)[numbers]
        axes.plot(x, y, "o", color=colour, markersize=2.5, alpha=0.6)
        for marker, trial in ("o", 0), ("*", winner(tuner.trials[agent])):
            axes.plot(x[numbers == trial], y[numbers == trial], marker, color="k", mfc="none", ms=7)
        failed = x[np.isinf(y)]
        axes.plot(failed, [worst] * len(failed), "kx", ms=3, transform=axes.get_xaxis_transform())
        _score_axis(axes, tuner)
        axes.set_title(plain(agent, 20))
        if not axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_ylabel("")
            axes.tick_params(labelleft=False)
    return for_print(figure)
