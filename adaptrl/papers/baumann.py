"""Baumann, Klerx and Kleine Büning, "Improved State Aggregation with Growing Neural Gas in
Multidimensional State Spaces"."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from adaptrl.agents.parts import positions
from adaptrl.analysis.runs import Run
from adaptrl.core.arrays import Array
from adaptrl.papers.baumann_claims import (
    ACROBOT,
    CLAIMS,
    CUBE,
    DYNAMICS,
    FOUR_D,
    GNG_Q,
    GNG_Q_PLUS,
    GRID,
    GUESS,
    INSERTION,
    SQUARE,
    SWEEPS,
    TORQUES,
    neurons,
    oscillation,
)
from adaptrl.papers.open_points import OpenPoint
from adaptrl.papers.plots import Lines, averaged, curves_figure, draw_lines
from adaptrl.papers.published import COLUMNS, Compared, beside, cells, published, side_by_side
from adaptrl.papers.repairs import Repairs
from adaptrl.papers.results import Results
from adaptrl.papers.suite import Item, Suite
from adaptrl.present.curves import add_legend
from adaptrl.present.pictures.neurons import draw_regions
from adaptrl.present.pictures.view import View, view_of
from adaptrl.present.publish import Content, Picture, Sheet
from adaptrl.present.style import new_figure
from adaptrl.present.tables import Table, mean_and_sd, number, percent
from adaptrl.runs.episodes import read_episodes

SHIFTED = GRID.format("{}", "sutton") + " agent.offset=0.5"
GRIDS = [
    "baumann_grid agent.offset=0 env.dynamics=sutton,rl_library",
    "baumann_grid agent.offset=0.5",
]
ACROBOTS = ["baumann_acrobot", *GRIDS]
FITTED = "The range of velocities that the grid splits in three is fitted at torque 1."
ZOOM = 0.7  # where the enlarged corner of Figure 6 begins
DENSITY_BINS = 20


def figure3(results: Results) -> Iterator[Content]:
    lines = {f"λ_insert = {n}": results.run(INSERTION.format(n)) for n in (10, 20, 30, 40, 50)}
    figure, (left, right) = new_figure(1, 2)
    draw_lines(left, lines, log=True)
    draw_lines(right, lines, "neurons")
    left.set(title="(a) steps, early on", xlim=(0, 0.3 * left.get_xlim()[1]))
    right.set_title("(b) neurons")
    add_legend(figure)
    yield Picture("figure3", f"GNG-Q+ in the 2-D continuous world. {averaged([lines])}", figure)


def sweeps(results: Results) -> Iterator[Content]:
    panels = {
        symbol: {f"{symbol} = {v}": results.run(SQUARE.format(setting, v)) for v in values}
        for setting, (symbol, values, _) in SWEEPS.items()
    }
    figure, frames = new_figure(1, len(panels), (3.6, 3.2))
    for axes, lines in zip(frames, panels.values(), strict=True):
        draw_lines(axes, lines, log=True)
        axes.legend(frameon=False, fontsize=8)
    caption = f"GNG-Q+ in the 2-D continuous world. {averaged([*panels.values()])}"
    yield Picture("sweeps", caption, figure)


def _both_gases(results: Results) -> Lines:
    return {"GNG-Q": results.run(GNG_Q), "GNG-Q+": results.run(GNG_Q_PLUS)}


def figure4(results: Results) -> Iterator[Content]:
    lines = _both_gases(results)
    figure, (left, right) = new_figure(1, 2)
    draw_lines(left, lines, log=True)
    draw_lines(right, lines, log=False)
    run = lines["GNG-Q"]
    start = run.length / 5
    late = [line.curves().mean(axis=0)[line.points >= start] for line in lines.values()]
    low = min(np.min(late), run.optimum or np.inf)
    right.set(xlim=(start, run.length), ylim=(0.9 * low, 1.15 * np.max(late)))
    left.set_title("the whole run")
    right.set_title("enlarged")
    add_legend(figure)
    caption = f"The 2-D continuous world, with γ = 0.95 and ε = 0.05. {averaged([lines])}"
    yield Picture("figure4", caption, figure)


def figure5(results: Results) -> Iterator[Content]:
    lines = _both_gases(results)
    caption = f"The runs of Figure 4. {averaged([lines])}"
    yield Picture("figure5", caption, curves_figure({"": lines}, "neurons"))


def _agents(results: Results, words: str) -> tuple[Iterator[Any], View]:
    """The saved agent of each seed of a run, and the view in which their env is drawn."""
    job = results.job(words)
    return results.agents(words), view_of(job.space, job.env)


def figure6(results: Results) -> Iterator[Content]:
    agents, view = _agents(results, GNG_Q)
    first = next(agents)
    figure, (left, right) = view.panels(2)
    draw_regions(left, first, view, policy=False)
    left.add_patch(Rectangle((ZOOM, ZOOM), 1, 1, fill=False, linestyle="--", linewidth=1.6))
    corner = replace(view, window=(ZOOM, 1, ZOOM, 1))
    draw_regions(right, first, corner)
    right.set(xlim=(ZOOM, 1), ylim=(ZOOM, 1), title="the policy in the dashed area")
    left.set_title(f"{len(positions(first))} regions")
    yield Picture("figure6", "The first seed of GNG-Q in Figure 4. The goal is red.", figure)


def figure7(results: Results) -> Iterator[Content]:
    found, view = _agents(results, GNG_Q_PLUS)
    agents = list(found)
    figure, (left, right) = view.panels(2)
    draw_regions(left, agents[0], view)
    left.set_title(f"(a) {len(positions(agents[0]))} regions")
    places = np.clip(np.concatenate([positions(agent) for agent in agents]), 0, 1)
    counts = np.histogram2d(places[:, 1], places[:, 0], DENSITY_BINS, [[0, 1], [0, 1]])[0]
    view.heat_map(right, counts / len(agents), "neurons per seed", cmap="Greys")
    for goal in right.patches:
        goal.set(fill=False, edgecolor=goal.get_facecolor(), linewidth=1.5)
    right.set_title("(b) where the neurons end")
    caption = (
        f"GNG-Q+ in Figure 4: (a) its first seed, and (b) the neurons of all {len(agents)} seeds, "
        "counted in squares. The goal is red."
    )
    yield Picture("figure7", caption, figure)


def figure8(results: Results) -> Iterator[Content]:
    agents = {"GNG-Q+": "gng_q_plus", "Fourier": "fourier"}
    lines = {label: results.run(CUBE.format(agent)) for label, agent in agents.items()}
    caption = f"The 3-D continuous world. {averaged([lines])}"
    yield Picture("figure8", caption, curves_figure({"": lines}, log=True))


def four_dimensions(results: Results) -> Iterator[Content]:
    lines = {"GNG-Q+": results.run(FOUR_D)}
    caption = f"The paper has no figure of the 4-D continuous world. {averaged([lines])}"
    yield Picture("four_dimensions", caption, curves_figure({"": lines}, log=True))


def _by_torque(
    results: Results, tasks: dict[str, str], column: str | None, log: bool | None
) -> tuple[Figure, str]:
    """A figure with a panel for each task and a line for each torque, and its caption."""
    panels = {
        title: {f"torque {torque}": results.run(words.format(torque)) for torque in TORQUES}
        for title, words in tasks.items()
    }
    return curves_figure(panels, column, log, columns=len(panels)), averaged([*panels.values()])


def _acrobot(results: Results, name: str, column: str | None) -> Iterator[Content]:
    tasks = {f"{kind} dynamics": ACROBOT.format("{}", kind) for kind in DYNAMICS}
    figure, lines = _by_torque(results, tasks, column, None)
    yield Picture(name, f"rl_library is our guess at the paper's dynamics. {lines}", figure)


def figure11(results: Results) -> Iterator[Content]:
    tasks = {kind: GRID.format("{}", kind) for kind in DYNAMICS} | {"sutton, shifted": SHIFTED}
    figure, lines = _by_torque(results, tasks, None, True)
    caption = f"81 cells. {FITTED} To shift them by half a cell is our variation. {lines}"
    yield Picture("figure11", caption, figure)


def _fewest_steps(run: Run) -> Array:
    """The fewest steps in any test of any seed, as an array of one number."""
    files = (run.folders[0].file("episodes", seed.number) for seed in run.finished)
    tables = (read_episodes(file, ["phase", "steps"]) for file in files)
    return np.array([min(table["steps"][table["is_test"]].min() for table in tables)])


def _compared(results: Results, measure: str) -> Iterator[tuple[list[str], Run, dict[str, Any]]]:
    """Each published number of a measure against ours, under each dynamics."""
    printed = published()
    for entry in printed[(printed.paper == "baumann") & (printed.measure == measure)].itertuples():
        torque = str(entry.setting).removeprefix("env.torque=")
        systems = {f"GNG-Q+, {kind}": ACROBOT.format(torque, kind) for kind in DYNAMICS}
        if entry.agent == "grid_q":
            systems = {
                "grid, offset 0": GRID.format(torque, "sutton"),
                "grid, offset 0, rl_library": GRID.format(torque, "rl_library"),
                "grid, offset 0.5": SHIFTED.format(torque),
            }
        for label, words in systems.items():
            run = results.run(words)
            measured = {"neurons": neurons, "best": _fewest_steps}.get(measure)
            both = beside(measured(run) if measured else run.scores(measure), entry)
            keys = {"torque": int(torque), "system": label, "measure": measure}
            yield [torque, label], run, keys | both | {"seeds": len(run.seeds)}


def compared(results: Results) -> Iterator[Compared]:
    for measure in "last", "neurons", "best":
        for labels, _, both in _compared(results, measure):
            if not labels[1].endswith("0.5"):  # the shifted grid is not the paper's
                yield [measure, *labels], both


def table1(results: Results) -> Iterator[Content]:
    rows, numbers = [], []
    for labels, run, both in _compared(results, "last"):
        swing, capped = float(oscillation(run).mean()), run.capped("last")
        seeds, _, median, paper, deviation = cells(both)
        ours = mean_and_sd(both["mean"], swing)
        rows.append(
            [*labels, seeds, ours, median, paper, deviation, number(both["sd"]), percent(capped)]
        )
        numbers.append(both | {"capped": capped, "sd_over_time": swing})
    caption = (
        f"Steps in the tests of the last {run.window} learning episodes, as μ ± σ. The paper's σ "
        "is the oscillation over time; we take each seed's, and average. The grid has sutton "
        f"dynamics where none is named. {FITTED}"
    )
    header = ["torque", "system", *COLUMNS, "sd over seeds", "tests at the cap"]
    yield Sheet("table1", Table(header, rows, caption, 2), pd.DataFrame(numbers))

    others = [*_compared(results, "neurons"), *_compared(results, "best")]
    rows = [[both["measure"], *labels, *cells(both)] for labels, _, both in others]
    caption = (
        "The numbers in the text of section 5.5.2: neurons at the end, and the steps of the best "
        "policy in any test of any seed."
    )
    table = Table(["measure", "torque", "system", *COLUMNS], rows, caption, 3)
    yield Sheet("table1_text", table, pd.DataFrame([both for _, _, both in others]))


OPEN_POINTS = [
    OpenPoint("a clone's visit counts", "is silent", "*/gng_q_plus", "agent.inherit_visits=false"),
    OpenPoint("the learning rate", "has 1/(1 + visits^ω) in section 4.1, and 1/visits^ω in "
              "Algorithm 2", "*/gng_q_plus", "agent.rate_offset=0"),
    OpenPoint("ties", "is silent", "*/gng_q*", "agent.random_ties=false"),
    OpenPoint("the update at the goal", "prints no terminal case", "*/gng_q*",
              "agent.bootstrap_at_goal=false"),
    OpenPoint("how far a clone is displaced", "gives no size", "*/gng_q_plus",
              "agent.perturbation=0.001"),
    OpenPoint("the acrobot's dynamics", "adjusts a library to Sutton's", "acrobot/*",
              "env.dynamics=sutton"),
    OpenPoint("the grid's range of velocities", "gives one in section 5.1.2, on which the grid "
              "cannot do what Table 1 reports", "*/grid_q", "agent.spans=null"),
    OpenPoint("the grid's learning parameters", "is silent", "*/grid_q",
              "agent.learning_rate=0.1 agent.rate_offset=0 agent.rate_decay=0 agent.discount=0.95 "
              "agent.exploration=0.05"),
]  # fmt: skip

REPAIRS = Repairs(
    tasks={
        "2-D world": "baumann_insertion env=continuous_world agent=gng_q_plus "
        "agent.insert_every=40",
        "acrobot": f"baumann_acrobot {ACROBOT.format(2, GUESS)}",
    },
    printed={
        "a rate for each pair (acrobot)": "agent.own_rates=false",
        "cut traces before the update": "agent.cut_traces_first=false",
        "forget errors (acrobot)": "agent.forget_errors=false",
        "a tolerance for ties (2-D)": "agent.tie_tolerance=0",
        "the other side of open points": "agent.rate_offset=1 agent.inherit_visits=true "
        "agent.random_ties=true",
    },
    measures=("last",),
    caption="The agent is GNG-Q+. The acrobot has rl_library dynamics and torque 2.",
)

SUITE = Suite(
    title="Baumann et al.",
    note="“Improved State Aggregation with Growing Neural Gas in Multidimensional State Spaces”, "
    "by Baumann, Klerx and Kleine Büning. Tests are greedy and frozen. The paper leaves parts of "
    "GNG-Q+ open, and the literal reading of them was chosen in the 2-D world and at torque 1.",
    claims=CLAIMS,
    open_points=OPEN_POINTS,
    departures="Our GNG-Q+ cuts its traces before the update and not after it; on the acrobot, it "
    "has a learning rate for each pair and forgets old errors; elsewhere, it has a tolerance for "
    "ties. Our GNG-Q has GNG-Q+'s stopping rule, and our grid has traces.",
    items=[
        Item("figure3", "Figure 3: episodes between insertions", ["baumann_insertion"], figure3),
        Item("sweeps", "The other sweeps of section 5.3",
             [f"baumann_insertion agent.insert_every=40 agent.{name}={','.join(map(str, values))}"
              for name, (_, values, _) in SWEEPS.items()], sweeps),
        Item("figure4", "Figure 4: steps of GNG-Q and GNG-Q+", ["baumann_gng"], figure4),
        Item("figure5", "Figure 5: neurons of GNG-Q and GNG-Q+", ["baumann_gng"], figure5),
        Item("figure6", "Figure 6: what GNG-Q learned", ["baumann_gng agent=gng_q"], figure6),
        Item("figure7", "Figure 7: what GNG-Q+ learned", ["baumann_gng agent=gng_q_plus"], figure7),
        Item("figure8", "Figure 8: GNG-Q+ and the Fourier basis", ["baumann_fourier"], figure8),
        Item("four_dimensions", "GNG-Q+ in four dimensions",
             ["baumann_fourier env.dims=4 agent=gng_q_plus"], four_dimensions),
        Item("figure9", "Figure 9: steps of GNG-Q+ on the acrobot", ["baumann_acrobot"],
             lambda results: _acrobot(results, "figure9", None)),
        Item("figure10", "Figure 10: neurons of GNG-Q+ on the acrobot", ["baumann_acrobot"],
             lambda results: _acrobot(results, "figure10", "neurons")),
        Item("figure11", "Figure 11: steps of the grid on the acrobot", GRIDS, figure11),
        Item("table1", "Table 1: GNG-Q+ and the grid", ACROBOTS, table1),
        Item("numbers", "Each published number", ACROBOTS,
             functools.partial(side_by_side, ("measure", "torque", "system"), compared, FITTED),
             compares=True),
        REPAIRS.item(),
    ],
)  # fmt: skip
