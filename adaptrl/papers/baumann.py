"""Baumann, Klerx and Kleine Büning, "Improved State Aggregation with Growing Neural Gas in
Multidimensional State Spaces"."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.patches import Rectangle

from adaptrl.agents.parts import positions
from adaptrl.analysis.runs import Run
from adaptrl.core.arrays import Array
from adaptrl.papers.baumann_claims import CLAIMS
from adaptrl.papers.baumann_runs import (
    DYNAMICS,
    GNG_Q,
    GNG_Q_PLUS,
    INSERTION_INTERVALS,
    SWEEPS,
    TORQUES,
    in_world,
    neurons,
    on_acrobot,
    oscillation,
    with_setting,
)
from adaptrl.papers.open_points import OpenPoint
from adaptrl.papers.plots import Lines, curves_figure, draw_lines, means_caption
from adaptrl.papers.published import COLUMNS, Compared, cells, compare, published, side_by_side
from adaptrl.papers.repairs import Repairs
from adaptrl.papers.results import Results
from adaptrl.papers.suite import Item, Suite
from adaptrl.present.curves import add_legend
from adaptrl.present.pictures.neurons import draw_regions
from adaptrl.present.pictures.view import View, view_of
from adaptrl.present.publish import Content, Picture, Sheet
from adaptrl.present.style import new_figure
from adaptrl.present.tables import Table, number, percent
from adaptrl.runs.episodes import read_episodes

# Experiments, from conf/experiment.
GRIDS = [
    "baumann_grid agent.offset=0 env.dynamics=sutton,rl_library",
    "baumann_grid agent.offset=0.5",
]
ACROBOTS = ["baumann_acrobot", *GRIDS]
SWEEP_EXPERIMENTS = [
    f"baumann_insertion agent.insert_every=40 agent.{setting}={','.join(map(str, values))}"
    for setting, _, values, _ in SWEEPS
]

FITTED = "The grid splits a range of velocities in three, and we fitted that range at torque 1."
SHIFTED_GRID = "grid, offset 0.5"  # the label of our variation, which the paper does not have
ZOOM = 0.7  # where the enlarged corner of Figure 6 begins
DENSITY_BINS = 20


def figure3(results: Results) -> Iterator[Content]:
    """The steps and neurons of GNG-Q+ for each λ_insert."""
    lines = {
        f"λ_insert = {interval}": results.run(with_setting("insert_every", interval))
        for interval in INSERTION_INTERVALS
    }
    figure, (left, right) = new_figure(1, 2)
    draw_lines(left, lines, log=True)
    draw_lines(right, lines, "neurons")
    left.set(title="(a) steps, early on", xlim=(0, 0.3 * left.get_xlim()[1]))
    right.set_title("(b) neurons")
    add_legend(figure)
    caption = f"GNG-Q+ in the 2-D continuous world. {means_caption([lines])}"
    yield Picture("figure3", caption, figure)


def sweeps(results: Results) -> Iterator[Content]:
    """The steps of GNG-Q+ for each ε, ε_b and ω, with a panel for each setting."""
    panels = [
        {f"{symbol} = {value}": results.run(with_setting(setting, value)) for value in values}
        for setting, symbol, values, _ in SWEEPS
    ]
    figure, frames = new_figure(1, len(panels), (3.6, 3.2))
    for axes, lines in zip(frames, panels, strict=True):
        draw_lines(axes, lines, log=True)
        axes.legend(frameon=False, fontsize=8)
    caption = f"GNG-Q+ in the 2-D continuous world. {means_caption(panels)}"
    yield Picture("sweeps", caption, figure)


def _gng_lines(results: Results) -> Lines:
    return {"GNG-Q": results.run(GNG_Q), "GNG-Q+": results.run(GNG_Q_PLUS)}


def figure4(results: Results) -> Iterator[Content]:
    """The steps of GNG-Q and GNG-Q+, over the whole run and enlarged after its first fifth."""
    lines = _gng_lines(results)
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
    caption = f"The 2-D continuous world, with γ = 0.95 and ε = 0.05. {means_caption([lines])}"
    yield Picture("figure4", caption, figure)


def figure5(results: Results) -> Iterator[Content]:
    """The neurons of GNG-Q and GNG-Q+."""
    lines = _gng_lines(results)
    caption = f"The runs of Figure 4. {means_caption([lines])}"
    yield Picture("figure5", caption, curves_figure({"": lines}, "neurons"))


def _agents_and_view(results: Results, words: str) -> tuple[Iterator[Any], View]:
    """The saved agent of each seed of a run, and the view in which their env is drawn."""
    job = results.job(words)
    return results.agents(words), view_of(job.space, job.env)


def figure6(results: Results) -> Iterator[Content]:
    """The regions and the policy that GNG-Q learned in its first seed."""
    agents, view = _agents_and_view(results, GNG_Q)
    agent = next(agents)
    figure, (left, right) = view.panels(2)
    draw_regions(left, agent, view, policy=False)
    left.add_patch(Rectangle((ZOOM, ZOOM), 1, 1, fill=False, linestyle="--", linewidth=1.6))
    corner = replace(view, window=(ZOOM, 1, ZOOM, 1))
    draw_regions(right, agent, corner)
    right.set(xlim=(ZOOM, 1), ylim=(ZOOM, 1), title="the policy in the dashed area")
    left.set_title(f"{len(positions(agent))} regions")
    yield Picture("figure6", "The first seed of GNG-Q in Figure 4. The goal is red.", figure)


def figure7(results: Results) -> Iterator[Content]:
    """The regions that GNG-Q+ learned in its first seed, and where all seeds put their neurons."""
    saved, view = _agents_and_view(results, GNG_Q_PLUS)
    agents = list(saved)
    figure, (left, right) = view.panels(2)
    draw_regions(left, agents[0], view)
    left.set_title(f"(a) {len(positions(agents[0]))} regions")
    places = np.clip(np.concatenate([positions(agent) for agent in agents]), 0, 1)
    counts, _, _ = np.histogram2d(places[:, 1], places[:, 0], DENSITY_BINS, [[0, 1], [0, 1]])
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
    """The steps of GNG-Q+ and the Fourier basis in the 3-D world."""
    agents = {"GNG-Q+": "gng_q_plus", "Fourier": "fourier"}
    lines = {label: results.run(in_world(agent, 3)) for label, agent in agents.items()}
    caption = f"The 3-D continuous world. {means_caption([lines])}"
    yield Picture("figure8", caption, curves_figure({"": lines}, log=True))


def four_dimensions(results: Results) -> Iterator[Content]:
    """The steps of GNG-Q+ in the 4-D world."""
    lines = {"GNG-Q+": results.run(in_world("gng_q_plus", 4))}
    caption = f"The paper has no figure of the 4-D continuous world. {means_caption([lines])}"
    yield Picture("four_dimensions", caption, curves_figure({"": lines}, log=True))


def _lines_by_torque(results: Results, agent: str, dynamics: str, overrides: str = "") -> Lines:
    return {
        f"torque {torque}": results.run(f"{on_acrobot(agent, torque, dynamics)} {overrides}")
        for torque in TORQUES
    }


def acrobot_figure(name: str, column: str | None, results: Results) -> Iterator[Content]:
    """The steps of GNG-Q+ on the acrobot, or its `column`, with a panel for each dynamics."""
    panels = {
        f"{dynamics} dynamics": _lines_by_torque(results, "gng_q_plus", dynamics)
        for dynamics in DYNAMICS
    }
    means = means_caption(list(panels.values()))
    caption = f"rl_library is our guess at the paper's dynamics. {means}"
    yield Picture(name, caption, curves_figure(panels, column))


def figure11(results: Results) -> Iterator[Content]:
    """The steps of the grid on the acrobot, under each dynamics and with shifted cells."""
    panels = {dynamics: _lines_by_torque(results, "grid_q", dynamics) for dynamics in DYNAMICS}
    panels["sutton, shifted"] = _lines_by_torque(results, "grid_q", "sutton", "agent.offset=0.5")
    caption = (
        f"A grid of 81 cells. {FITTED} The last panel is our own variation, with the grid shifted "
        f"by half a cell. {means_caption(list(panels.values()))}"
    )
    yield Picture("figure11", caption, curves_figure(panels, log=True, columns=3))


def _fewest_steps(run: Run) -> Array:
    """The fewest steps in any test of any seed, as an array of one number."""
    files = (run.folders[0].file("episodes", seed.number) for seed in run.finished)
    tables = (read_episodes(file, ["phase", "steps"]) for file in files)
    return np.array([min(table["steps"][table["is_test"]].min() for table in tables)])


def _measure(run: Run, measure: str) -> Array:
    """Our values for a measure that `published()` names."""
    if measure == "neurons":
        return neurons(run)
    if measure == "best":
        return _fewest_steps(run)
    return run.scores(measure)


def _systems(agent: str, torque: int) -> Mapping[str, str]:
    """Our runs that stand beside one agent of the paper, by label."""
    if agent == "grid_q":
        return {
            "grid, offset 0": on_acrobot(agent, torque, "sutton"),
            "grid, offset 0, rl_library": on_acrobot(agent, torque, "rl_library"),
            SHIFTED_GRID: on_acrobot(agent, torque, "sutton") + " agent.offset=0.5",
        }
    return {f"GNG-Q+, {dynamics}": on_acrobot(agent, torque, dynamics) for dynamics in DYNAMICS}


def _against_paper(results: Results, measure: str) -> Iterator[tuple[Run, dict[str, Any]]]:
    """Each run that has a published number for a measure, and a record that compares the two."""
    for entry in published().query(f"paper == 'baumann' and measure == '{measure}'").itertuples():
        torque = int(str(entry.setting).removeprefix("env.torque="))
        for label, words in _systems(str(entry.agent), torque).items():
            run = results.run(words)
            record = {"torque": torque, "system": label, "measure": measure}
            record |= compare(_measure(run, measure), entry)
            record["seeds"] = len(run.seeds)  # as some measures have fewer values than seeds
            yield run, record


def _labels(record: Mapping[str, Any]) -> list[str]:
    return [str(record["torque"]), record["system"]]


def comparisons(results: Results) -> Iterator[Compared]:
    """Each of the paper's numbers on the acrobot against ours."""
    for measure in "last", "neurons", "best":
        for _, record in _against_paper(results, measure):
            if record["system"] != SHIFTED_GRID:
                yield [measure, *_labels(record)], record


def table1(results: Results) -> Iterator[Content]:
    """The final steps on the acrobot, and then the numbers that the paper gives in its text."""
    rows, records = [], []
    for run, record in _against_paper(results, "last"):
        sd_over_time = float(oscillation(run).mean())
        capped = run.capped("last")
        row = [*_labels(record), *cells(record | {"sd": sd_over_time})]
        rows.append([*row, number(record["sd"]), percent(capped)])
        records.append(record | {"capped": capped, "sd_over_time": sd_over_time})
    caption = (
        f"Steps in the tests of the last {run.window} learning episodes, as μ ± σ. The paper's σ "
        "is the oscillation over time, so ours is each seed's sd over time, averaged over seeds. "
        f"The grid has the sutton dynamics unless its row names others. {FITTED}"
    )
    header = ["torque", "system", *COLUMNS, "sd over seeds", "tests at the cap"]
    yield Sheet("table1", Table(header, rows, caption, text_columns=2), pd.DataFrame(records))

    rows, records = [], []
    for measure in "neurons", "best":
        for _, record in _against_paper(results, measure):
            rows.append([measure, *_labels(record), *cells(record)])
            records.append(record)
    caption = (
        "The numbers in the text of section 5.5.2: neurons at the end, and the steps of the best "
        "policy in any test of any seed."
    )
    table = Table(["measure", "torque", "system", *COLUMNS], rows, caption, text_columns=3)
    yield Sheet("table1_text", table, pd.DataFrame(records))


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
        "acrobot": f"baumann_acrobot {on_acrobot('gng_q_plus', 2)}",
    },
    undone_by={
        "a learning rate for each state-action pair (acrobot)": "agent.own_rates=false",
        "cut traces before the update": "agent.cut_traces_first=false",
        "forget old errors (acrobot)": "agent.forget_errors=false",
        "a tolerance for ties (2-D)": "agent.tie_tolerance=0",
        "the default's choices at the open points": "agent.rate_offset=1 "
        "agent.inherit_visits=true agent.random_ties=true",
    },
    measures=("last",),
    caption="The agent is GNG-Q+. The acrobot has rl_library dynamics and torque 2.",
)

SUITE = Suite(
    title="Baumann et al.",
    note="“Improved State Aggregation with Growing Neural Gas in Multidimensional State Spaces”, "
    "by Baumann, Klerx and Kleine Büning. Tests are greedy and frozen. The paper leaves parts of "
    "GNG-Q+ open. We chose how the literal reading decides them from runs in the 2-D world and on "
    "the acrobot at torque 1.",
    claims=CLAIMS,
    open_points=OPEN_POINTS,
    departures="Our GNG-Q+ cuts its traces before the update, not after it. On the acrobot, it has "
    "a learning rate for each state-action pair, and forgets old errors. On other envs, it has a "
    "tolerance for ties. Our GNG-Q has GNG-Q+'s stopping rule, and our grid has traces.",
    items=[
        Item("figure3", "Figure 3: episodes between insertions", ["baumann_insertion"], figure3),
        Item("sweeps", "The other sweeps of section 5.3", SWEEP_EXPERIMENTS, sweeps),
        Item("figure4", "Figure 4: steps of GNG-Q and GNG-Q+", ["baumann_gng"], figure4),
        Item("figure5", "Figure 5: neurons of GNG-Q and GNG-Q+", ["baumann_gng"], figure5),
        Item("figure6", "Figure 6: what GNG-Q learned", ["baumann_gng agent=gng_q"], figure6),
        Item("figure7", "Figure 7: what GNG-Q+ learned", ["baumann_gng agent=gng_q_plus"], figure7),
        Item("figure8", "Figure 8: GNG-Q+ and the Fourier basis", ["baumann_fourier"], figure8),
        Item("four_dimensions", "GNG-Q+ in four dimensions",
             ["baumann_fourier env.dims=4 agent=gng_q_plus"], four_dimensions),
        Item("figure9", "Figure 9: steps of GNG-Q+ on the acrobot", ["baumann_acrobot"],
             partial(acrobot_figure, "figure9", None)),
        Item("figure10", "Figure 10: neurons of GNG-Q+ on the acrobot", ["baumann_acrobot"],
             partial(acrobot_figure, "figure10", "neurons")),
        Item("figure11", "Figure 11: steps of the grid on the acrobot", GRIDS, figure11),
        Item("table1", "Table 1: GNG-Q+ and the grid", ACROBOTS, table1),
        Item("numbers", "Each published number", ACROBOTS,
             partial(side_by_side, ("measure", "torque", "system"), comparisons, FITTED),
             compares_readings=True),
        REPAIRS.item(),
    ],
)  # fmt: skip
