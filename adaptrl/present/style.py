"""The look of every plot. Nothing here touches pyplot or matplotlib's global settings."""

import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptrl.core.text import printable

DPI = 130

# From the colour-blind-safe palettes of Okabe and Ito, and of Tol. The agents that one paper
# compares have the colours that lie furthest apart.
AGENT_COLOURS = {
    "tile_coding": "#E69F00",
    "xcsf_c": "#0072B2",
    "xcsf_tc": "#009E73",
    "xcsf_rc": "#CC79A7",
    "xcsf_rtc": "#332288",
    "xcsf_linear": "#999933",
    "gng_q": "#56B4E9",
    "gng_q_plus": "#D55E00",
    "grid_q": "#777777",
    "fourier": "#882255",
    "cmac": "#44AA99",
    "auto": "#000000",
}
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#332288", "#D55E00", "#56B4E9", "#777777")
DASHES = ("-", "--", ":", "-.")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")


class LineStyle(NamedTuple):
    """How one line is drawn."""

    colour: str
    dashes: str = "-"
    marker: str = "o"


def line_styles(agents: Sequence[str]) -> list[LineStyle]:
    """A style for each line, given its agent.

    Each agent has its own colour, and dashes and markers tell its settings apart. Where all lines
    are settings of one agent, colour is free to tell them apart too.
    """
    others = [colour for colour in PALETTE if colour not in map(AGENT_COLOURS.get, agents)]
    others = others or list(PALETTE)
    unknown = [agent for agent in dict.fromkeys(agents) if agent not in AGENT_COLOURS]
    colours = AGENT_COLOURS | {name: others[i % len(others)] for i, name in enumerate(unknown)}
    one_agent = len(set(agents)) == 1 < len(agents)
    result = []
    for line, agent in enumerate(agents):
        colour = PALETTE[line % len(PALETTE)] if one_agent else colours[agent]
        turn = line // len(PALETTE) if one_agent else agents[:line].count(agent)
        result.append(LineStyle(colour, DASHES[turn % len(DASHES)], MARKERS[line % len(MARKERS)]))
    return result


def plain(text: object, width: int = 70) -> str:
    """Anyone's text as a label that is drawn as typed, on at most three lines."""
    label = textwrap.fill(printable(str(text)), width, max_lines=3, placeholder=" …")
    label = label.replace("$", r"\$")
    # Legends skip a label that starts with an underscore.
    return "\N{ZERO WIDTH SPACE}" + label if label.startswith("_") else label


def new_figure(
    rows: int = 1, columns: int = 1, panel: tuple[float, float] = (5.2, 3.6), **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels, row by row. `panel` is in inches; `shared` is sharex or sharey."""
    figure = Figure((panel[0] * columns, panel[1] * rows), layout="constrained")
    panels: list[Axes] = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e6e6e6", linewidth=0.6)
        axes.set_axisbelow(True)
        axes.tick_params(which="both", labelsize=9)
    return figure, panels


def save(figure: Figure, stem: Path) -> Path:
    """Write STEM.png and STEM.pdf, and return the path of the first."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    png = stem.with_name(f"{stem.name}.png")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # it is drawn as a box
        figure.savefig(png, dpi=DPI)
        figure.set_layout_engine("none")  # laying out again would double the time
        figure.savefig(png.with_suffix(".pdf"), metadata={"CreationDate": None})
    return png
