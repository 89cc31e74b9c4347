"""`auto` and `multiscale` beside the best agent of each paper, on every env."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from adaptrl.analysis.findings import MeasureStatistics
from adaptrl.analysis.runs import Run
from adaptrl.core.arrays import Array
from adaptrl.papers.lanzi_tables import RECONSTRUCTED
from adaptrl.papers.plots import Lines, curves_figure, means_caption
from adaptrl.papers.results import Results
from adaptrl.papers.suite import Item, Suite
from adaptrl.present.publish import Content, Picture, Sheet
from adaptrl.present.tables import Table, mean_and_sd, number, p_value

AGENTS = {
    "auto": "auto",
    "multiscale": "multiscale",
    "XCSF-RTC": "xcsf_rtc",
    "GNG-Q+": "gng_q_plus",
}
SIZE_COLUMNS = {"auto": "cells", "xcsf_rtc": "classifiers", "gng_q_plus": "neurons"}
NEAR = 0.2  # the relative distance within which a curve counts as having reached a level

HEADER = [
    "task", "agent", "first", "p", "last", "p", "median", "episodes needed", "seeds there", "size",
    "CPU s",
]  # fmt: skip
LEGEND = (
    "“First” and “last” are mean ± sd over seeds, and “median” is the median of “last”. Each p is "
    "from Welch's t-test against auto, with Holm's correction for the three other agents. "
    f"“Episodes needed” is when the median seed's curve first comes within {NEAR:.0%} of the best "
    "agent's “last”, and “seeds there” counts the seeds that ever do. “Size” is the final number "
    "of cells, classifiers or neurons; multiscale's size is fixed. “CPU s” is the CPU time of a "
    "seed in seconds, tests included."
)


def episodes_needed(run: Run, level: float) -> Array:
    """For each seed, the first point of its curve that is near `level` or better; else infinity."""
    near = run.metric.sign * (level - run.curves()) <= NEAR * abs(level)
    return np.where(near.any(axis=1), run.points[near.argmax(axis=1)], np.inf)


def _records(task: str, lines: Lines) -> Iterator[dict[str, Any]]:
    """Each agent's numbers on a task. The first agent is the baseline of the t-tests."""
    runs = list(lines.values())
    tests = {
        measure: MeasureStatistics(runs, measure, baseline=0, pairs=False)
        for measure in ("first", "last")
    }
    best_run = runs[tests["last"].ranking[0]]
    level = best_run.scores("last").mean()
    for index, (label, run) in enumerate(lines.items()):
        record: dict[str, Any] = {"task": task, "agent": label, "metric": str(run.metric)}
        for measure, measured in tests.items():
            record[measure] = measured.summaries[index].mean
            record[f"{measure}_sd"] = measured.summaries[index].sd
            record[f"{measure}_p"] = measured.contrasts[index].p if index > 0 else None
        needed = episodes_needed(run, level)
        size_column = SIZE_COLUMNS.get(run.agent)
        yield record | {
            "last_median": np.median(run.scores("last")),
            "episodes_needed": np.median(needed) if np.isfinite(np.median(needed)) else None,
            "seeds_there": int(np.isfinite(needed).sum()),
            "seeds": len(run.seeds),
            "size": run.curves(size_column)[:, -1].mean() if size_column else None,
            "cpu_seconds": run.cpu_seconds().mean() if len(run.cpu_seconds()) else None,
        }


def _cells(record: Mapping[str, Any]) -> list[str]:
    return [
        record["task"],
        record["agent"],
        mean_and_sd(record["first"], record["first_sd"]),
        p_value(record["first_p"]),
        mean_and_sd(record["last"], record["last_sd"]),
        p_value(record["last_p"]),
        number(record["last_median"]),
        number(record["episodes_needed"], 0),
        f"{record['seeds_there']} of {record['seeds']}",
        number(record["size"], 0),
        number(record["cpu_seconds"]),
    ]


def _compare(
    name: str, tasks: Mapping[str, str], remark: str, results: Results
) -> Iterator[Content]:
    """The curves and the table of all agents on some tasks, which are overrides by title."""
    panels = {}
    for task, words in tasks.items():
        panels[task] = {
            label: results.run(f"+experiment=auto_{name} {words} agent={agent}")
            for label, agent in AGENTS.items()
        }
    caption = f"{means_caption(list(panels.values()))} {remark}"
    yield Picture(f"{name}_curves", caption, curves_figure(panels, columns=3))
    records = [record for task, lines in panels.items() for record in _records(task, lines)]
    rows = [_cells(record) for record in records]
    table = Table(HEADER, rows, f"{remark} {LEGEND}", text_columns=2)
    yield Sheet(name, table, pd.DataFrame(records))


def _item(name: str, title: str, tasks: Mapping[str, str], remark: str) -> Item:
    return Item(name, title, [f"auto_{name}"], functools.partial(_compare, name, tasks, remark))


MAZES = "gridworld", "maze1", "maze2", "maze3", "maze4"

SUITE = Suite(
    title="Our own agents",
    note="auto and multiscale beside XCSF-RTC (Lanzi and Loiacono) and GNG-Q+ (Baumann et al.), "
    "all with their defaults and the same episodes. On envs that its paper does not have, we "
    "chose a rival's defaults, and tuning might help it. On continuous_world and the acrobot, "
    "these runs are far shorter than those of Baumann et al.",
    items=[
        _item("mazes", "mazes", {maze: f"env={maze}" for maze in MAZES},
              f"Steps per test. {RECONSTRUCTED}"),
        _item("worlds", "continuous_world",
              {f"{d}-D": f"env=continuous_world env.dims={d}" for d in (2, 3, 4)},
              "Steps per test."),
        _item("acrobot", "acrobot",
              {f"torque {t}": f"env=acrobot env.torque={t}" for t in (1, 2, 5)},
              "Steps per test. The start never changes, so auto retraces its best episode."),
        _item("classics", "mountain car and puddle world",
              {"mountain car": "env=mountain_car", "puddle world": "env=puddle_world"},
              "Steps per test for the car, and the return for the puddle world."),
        _item("gymnasium", "Gymnasium",
              {name: f"env=gymnasium env.id={name}" for name in ("CartPole-v1", "MountainCar-v0")},
              "Return per test: higher is better."),
    ],
)  # fmt: skip
