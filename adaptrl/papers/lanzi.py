"""Lanzi and Loiacono, "XCSF with tile coding in discontinuous action-value landscapes"."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from adaptrl.analysis.optimal import optimal_values
from adaptrl.core.metric import Metric
from adaptrl.papers import lanzi_tables
from adaptrl.papers.lanzi_claims import CLAIMS
from adaptrl.papers.lanzi_subspaces import subspaces
from adaptrl.papers.lanzi_tables import ADAPTIVE, MAZES, NAMES, RECONSTRUCTED, table
from adaptrl.papers.open_points import OpenPoint
from adaptrl.papers.plots import Lines, curves_figure, means_caption
from adaptrl.papers.published import side_by_side
from adaptrl.papers.repairs import Repairs
from adaptrl.papers.results import Results
from adaptrl.papers.suite import Item, Suite
from adaptrl.present.pictures.view import PANEL, view_of
from adaptrl.present.publish import Content, Picture
from adaptrl.present.style import new_figure

PIXELS = 400
DISCOUNT, STEP_REWARD = 0.95, -0.5  # of the mazes

# Experiments, from conf/experiment.
TILINGS, RESOLUTIONS, VARIANTS = "lanzi_tilings", "lanzi_resolution", "lanzi_adaptive"
TILE_CODING = f"{TILINGS} agent=tile_coding"
XCSF_TC, XCSF_RC = f"{VARIANTS} agent=xcsf_tc", f"{VARIANTS} agent=xcsf_rc"

# The lines of tile coding in Figures 6 and 8, by label.
BY_TILINGS = {f"tile coding, t = {t}": f"agent=tile_coding agent.tilings={t}" for t in (1, 16, 256)}
BY_RESOLUTION = {
    f"tile coding, r = {r}": f"agent=tile_coding agent.resolution={r}"
    for r in (0.0125, 0.025, 0.05)
}


def value_functions(
    name: str, envs: Mapping[str, str], caption: str, results: Results
) -> Iterator[Content]:
    """A heat map of the optimal values of each env. `envs` has their names by title."""
    columns = 2 if len(envs) == 4 else len(envs)
    figure, panels = new_figure(len(envs) // columns, columns, PANEL)
    for axes, (title, env) in zip(panels, envs.items(), strict=True):
        job = results.job(f"env={env}")
        view = view_of(job.space, job.env)
        optimal = optimal_values(job.env, job.code["env"], view.grid(PIXELS), cap=1000)
        assert optimal
        if job.code["env"].name == "maze":
            paid_steps = np.maximum(optimal.values - 1, 0)  # the step into the goal is free
            values = STEP_REWARD * (1 - DISCOUNT**paid_steps) / (1 - DISCOUNT)
            label = "optimal value"
        else:
            values = -optimal.values if job.env.metric == Metric.STEPS else optimal.values
            label = "optimal value (an estimate)"
        view.frame(axes)
        view.heat_map(axes, values, label)
        levels = axes.contour(
            *view.pixels(PIXELS).T, optimal.values.T, 8, colors="white", linewidths=0.5
        )
        levels.set_alpha(0.6)
        axes.set_title(title)
    yield Picture(name, caption, figure)


def layouts(results: Results) -> Iterator[Content]:
    """Figure 3: the four mazes, with their optimal steps."""
    figure, panels = new_figure(1, len(MAZES), (2.9, 3.1))
    for axes, maze in zip(panels, MAZES, strict=True):
        job = results.job(f"env={maze}")
        view_of(job.space, job.env).frame(axes)
        optimum = job.env.optimum()
        assert optimum
        axes.set_title(f"{maze}: {optimum.steps:.2f} steps")
    caption = "Obstacles are black and the goal is red. Titles give the optimal mean steps."
    yield Picture("figure3", f"{caption} {RECONSTRUCTED}", figure)


def _steps_picture(name: str, panels: Mapping[str, Lines], columns: int) -> Picture:
    means = means_caption(list(panels.values()))
    caption = f"Steps to the goal in the last 10 test problems. {means} {RECONSTRUCTED}"
    return Picture(name, caption, curves_figure(panels, log=True, columns=columns))


def figure5(results: Results) -> Iterator[Content]:
    """XCSF-C and tile coding. Unlike the paper's, this figure has a panel for each t."""
    panels = {
        f"{maze}, t = {t}": {
            NAMES[agent]: results.run(f"env={maze} agent={agent} agent.tilings={t}")
            for agent in ("tile_coding", "xcsf_c")
        }
        for maze in MAZES
        for t in (1, 16, 256)
    }
    yield _steps_picture("figure5", panels, columns=3)


def performance(name: str, systems: Mapping[str, str], results: Results) -> Iterator[Content]:
    """Learning curves with a panel for each maze. `systems` has each line's overrides by label."""
    panels = {
        maze: {label: results.run(f"env={maze} {words}") for label, words in systems.items()}
        for maze in MAZES
    }
    yield _steps_picture(name, panels, columns=2)


def evolution(name: str, agent: str, column: str, results: Results) -> Iterator[Content]:
    """The curve of an evolved parameter, with a line for each maze."""
    lines = {maze: results.run(f"env={maze} agent={agent}") for maze in MAZES}
    caption = f"The mean over the population's microclassifiers. {means_caption([lines])}"
    yield Picture(name, f"{caption} {RECONSTRUCTED}", curves_figure({"": lines}, column))


def _variant_lines(*agents: str) -> dict[str, str]:
    return {ADAPTIVE[agent]: f"agent={agent}" for agent in agents}


SILENT = "is silent"
EXPLORATION = "has random learning problems in section 5, and p_explr = 0.1 in 6.1"
OPEN_POINTS = [
    OpenPoint("exploration", EXPLORATION, "*/*", "agent.exploration=0.1"),
    OpenPoint("XCSF's exploration alone", EXPLORATION, "*/xcsf_*", "agent.exploration=0.1"),
    OpenPoint("the GA's details", SILENT, "*/xcsf_*", "agent.ga=butz_wilson"),
    OpenPoint("an offspring's weights", SILENT, "*/xcsf_*", "agent.inherit_weights=false"),
    OpenPoint("XCSF's η", "gives only β = 0.2", "*/xcsf_*", "agent.prediction_rate=0.2"),
    OpenPoint("the coarsest r that may evolve", "is silent; its tile coding goes up to 0.2",
              "*/xcsf_r*", "agent.max_resolution=0.2"),
    OpenPoint("tile coding's learning rate", SILENT, "*/tile_coding", "agent.learning_rate=0.2"),
    OpenPoint("whether tile coding acts before it updates", SILENT, "*/tile_coding",
              "agent.acts_before_update=true"),
    OpenPoint("a shorter run", SILENT, "*/*", "protocol.episodes=400"),
    OpenPoint("a longer run", SILENT, "*/*", "protocol.episodes=1000"),
]  # fmt: skip

REPAIRS = Repairs(
    tasks={maze: f"{VARIANTS} env={maze} agent=xcsf_rtc" for maze in MAZES[:3]},
    undone_by={
        "learn with ε = 0.1": "agent.exploration=1",
        "offspring start with zero weights": "agent.inherit_weights=true",
        "Butz and Wilson's GA, and η = 0.2": "agent.ga=xcslib agent.prediction_rate=0.3",
        "1000 problems, not 600": "protocol.episodes=600",
        "tiles at most 0.4 wide": "agent.max_tile_width=null",
    },
    measures=("first", "last"),
    caption=f"The agent is XCSF-RTC. {RECONSTRUCTED}",
)

SUITE = Suite(
    title="Lanzi and Loiacono",
    note="“XCSF with tile coding in discontinuous action-value landscapes”. The four layouts are "
    "reconstructions. We picked them so that the optimum lies just under the paper's best final "
    "result, so our final steps agree with the paper's partly by construction. Tests are greedy, "
    "and the agents still update their values in them.",
    claims=CLAIMS,
    open_points=OPEN_POINTS,
    caveat=RECONSTRUCTED,
    departures="Our XCSF's evolved tiles are at most 0.4 wide. Where Lanzi and Loiacono leave a "
    "point open, we make the choice that learns best: learning is ε-greedy, and offspring start "
    "with zero weights.",
    items=[
        Item("figure2", "Figure 2: optimal values of three classic problems", [], partial(
            value_functions, "figure2",
            {"2-D gridworld": "gridworld", "puddle world": "puddle_world",
             "mountain car": "mountain_car"},
            "The gridworld's values are exact, at γ = 0.95. The others are estimates without "
            "discount, by value iteration on a grid. White lines join equal values.",
        )),
        Item("figure3", "Figure 3: the four mazes", [], layouts),
        Item("figure4", "Figure 4: optimal values of the mazes", [], partial(
            value_functions, "figure4",
            {maze: maze for maze in MAZES},
            "Exact values at γ = 0.95, with a reward of −0.5 a step. White lines join states "
            f"equally far from the goal, at even intervals. {RECONSTRUCTED}",
        )),
        Item("figure5", "Figure 5: XCSF-C and tile coding",
             [f"{TILINGS} agent.tilings=1,16,256"], figure5),
        Item("table1", "Table 1: XCSF-C and tile coding", [TILINGS], partial(table, "table1")),
        Item("figure6", "Figure 6: XCSF-TC and tile coding",
             [f"{TILE_CODING} agent.tilings=1,16,256", XCSF_TC],
             partial(performance, "figure6", BY_TILINGS | _variant_lines("xcsf_tc"))),
        Item("table2", "Table 2: XCSF-TC and tile coding",
             [TILE_CODING, XCSF_TC], partial(table, "table2")),
        Item("figure7", "Figure 7: the tilings that XCSF-TC evolves",
             [XCSF_TC],
             partial(evolution, "figure7", "xcsf_tc", "mean_tilings")),
        Item("figure8", "Figure 8: XCSF-RC and tile coding",
             [f"{RESOLUTIONS} agent.resolution=0.0125,0.025,0.05", XCSF_RC],
             partial(performance, "figure8", BY_RESOLUTION | _variant_lines("xcsf_rc"))),
        Item("table3", "Table 3: XCSF-RC and tile coding",
             [RESOLUTIONS, XCSF_RC], partial(table, "table3")),
        Item("figure9", "Figure 9: the resolution that XCSF-RC evolves",
             [XCSF_RC],
             partial(evolution, "figure9", "xcsf_rc", "mean_resolution")),
        Item("figure10", "Figure 10: XCSF-TC, XCSF-RC and XCSF-RTC",
             [VARIANTS], partial(performance, "figure10", _variant_lines(*ADAPTIVE))),
        Item("table4", "Table 4: XCSF-TC, XCSF-RC and XCSF-RTC",
             [VARIANTS], partial(table, "table4")),
        Item("subspaces", "t and r by subspace", [f"{VARIANTS} agent=xcsf_rtc"], subspaces),
        Item("deviation", "All published numbers against ours",
             [TILINGS, RESOLUTIONS, VARIANTS], lanzi_tables.deviation),
        Item("numbers", "Each published number", [TILINGS, RESOLUTIONS, VARIANTS],
             partial(side_by_side, ("table", "maze", "system", "measure"),
                     lanzi_tables.comparisons, RECONSTRUCTED),
             compares_readings=True),
        REPAIRS.item(),
    ],
)  # fmt: skip
