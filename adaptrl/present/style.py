"""The look of every plot. Nothing here touches pyplot, or leaves a global setting changed."""

import io
import itertools
import textwrap
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from adaptrl.core.text import printable

T = TypeVar("T")

DPI, MIN_PIXELS = 130, 1000
PRINT_POINTS = 8  # of all text in a figure for a paper
FRAME_DPI, FRAME_MS, LAST_FRAME_MS = 85, 350, 2500

# Mostly from the colour-blind-safe palettes of Okabe and Ito, and of Tol. The agents that one paper
# compares have the colours that lie furthest apart.
AGENT_COLOURS = {
    "tile_coding": "#E69F00",
    "xcsf_c": "#0072B2",
    "xcsf_tc": "#009E73",
    "xcsf_rc": "#CC79A7",
    "xcsf_rtc": "#332288",
    "xcsf_linear": "#999933",
    "gng_q": "#56B4E9",
    "gng_q_plus": "#AA0033",
    "grid_q": "#777777",
    "fourier": "#117733",
    "cmac": "#9955DD",
    "auto": "#000000",
    "multiscale": "#B85A00",
    "gng_q_merge": "#882288",
    "xcsf_guided": "#CC99FF",
    "adaptive_tiles": "#44BB44",
    "vqql": "#44CC99",
}
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#332288", "#D55E00", "#56B4E9", "#777777")
SPARE_COLOURS = ("#EE3377", "#663300", "#00BBCC", "#FF3311", "#77CC00", "#003355")
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)), (0, (9, 2)))
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">")


class LineStyle(NamedTuple):
    """How one line is drawn. Its dashes and markers tell it from others in grey."""

    colour: str
    dashes: Any = "-"
    marker: str = "o"
    is_hollow: bool = False  # its markers


def line_styles(agents: Sequence[str]) -> list[LineStyle]:
    """A style for each line, given its agent.

    Each agent has one colour and one marker. It also has one kind of dashes, unless the dashes must
    tell its settings apart. If over two lines are all of one agent, all three tell them apart.
    """
    agent_count = len(set(agents))
    if agent_count == 1 and len(agents) > 2:
        return [
            LineStyle(PALETTE[n % len(PALETTE)], DASHES[n % len(DASHES)], MARKERS[n % len(MARKERS)])
            for n in range(len(agents))
        ]
    colours = _allotted(agents, list(AGENT_COLOURS.values()), SPARE_COLOURS)
    agent_dashes = _allotted(agents, DASHES, DASHES)
    markers = _allotted(agents, MARKERS, MARKERS)
    styles = []
    for n, agent in enumerate(agents):
        earlier = agents[:n].count(agent)
        if agent_count == len(agents):
            dashes = agent_dashes[agent]
        else:
            dashes = DASHES[earlier % len(DASHES)]
        styles.append(LineStyle(colours[agent], dashes, markers[agent], earlier % 2 == 1))
    return styles


def _allotted(agents: Sequence[str], built_in: Sequence[T], spare: Sequence[T]) -> dict[str, T]:
    """A choice for each agent, which follows from its name unless another agent has it already.

    The agents of `AGENT_COLOURS` take those of `built_in` in order, and others one of `spare`.
    """
    usual = dict(zip(AGENT_COLOURS, itertools.cycle(built_in)))
    wishes = {agent: choice for agent, choice in usual.items() if agent in agents}
    for agent in sorted(set(agents) - set(wishes)):
        wishes[agent] = spare[zlib.crc32(agent.encode(errors="replace")) % len(spare)]
    allotted: dict[str, T] = {}
    for agent, wish in wishes.items():
        free = [choice for choice in (wish, *spare, *built_in) if choice not in allotted.values()]
        allotted[agent] = free[0] if free else wish
    return allotted


def plain(text: object, width: int = 70) -> str:
    """Turn any text into a label that is drawn as typed, on at most three lines.

    A character that the font lacks is named, as a box would make such labels look alike.
    """
    font = font_manager.get_font(font_manager.findfont("DejaVu Sans"))
    characters = (
        c if font.get_char_index(ord(c)) else f"[U+{ord(c):04X}]" for c in printable(str(text))
    )
    label = textwrap.fill("".join(characters), width, max_lines=3, placeholder=" …")
    label = label.replace("$", r"\$")
    # Legends skip a label that starts with an underscore.
    return "\N{ZERO WIDTH SPACE}" + label if label.startswith("_") else label


class NotebookFigure(Figure):
    """A figure that a notebook shows by itself. An ordinary one needs pyplot's backend for that."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=DPI)
        return file.getvalue()


def new_figure(
    rows: int = 1, columns: int = 1, panel: tuple[float, float] = (5.2, 3.6), **shared: Any
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels, row by row. `panel` is in inches; `shared` is sharex or sharey."""
    figure = NotebookFigure((panel[0] * columns, panel[1] * rows), layout="constrained")
    panels: list[Axes] = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e6e6e6", linewidth=0.6)
        axes.set_axisbelow(True)
        axes.tick_params(which="both", labelsize=9)
    return figure, panels


def for_print(figure: Figure) -> Figure:
    """Set all text to PRINT_POINTS, in a figure that already has its printed size."""
    for text in figure.findobj(Text):
        text.set_fontsize(PRINT_POINTS)
    for axes in figure.axes:
        axes.tick_params(which="both", labelsize=PRINT_POINTS)
    return figure


def figures_as_gif(frames: Iterable[Figure]) -> bytes:
    """Some figures as a slow animation, which rests on the last."""
    images = []
    for figure in frames:
        figure.set_dpi(FRAME_DPI)
        canvas: Any = FigureCanvasAgg(figure)
        canvas.draw()
        images.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    return as_gif(images, [FRAME_MS] * (len(images) - 1) + [LAST_FRAME_MS])


def as_gif(images: Sequence[Image.Image], times: list[int]) -> bytes:
    """A GIF that shows each image for so many milliseconds, and then starts again."""
    file = io.BytesIO()
    images[0].save(file, "GIF", save_all=True, append_images=images[1:], duration=times, loop=0)
    return file.getvalue()


def save(figure: Figure, stem: Path) -> Path:
    """Write STEM.png and STEM.pdf, and return the path of the first."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    png = stem.with_name(f"{stem.name}.png")
    # Publishers refuse the Type 3 fonts that are matplotlib's default.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(png, dpi=max(DPI, MIN_PIXELS / figure.get_figwidth()))
        figure.set_layout_engine("none")  # laying out again would double the time
        figure.savefig(png.with_suffix(".pdf"), metadata={"CreationDate": None})
    return png
