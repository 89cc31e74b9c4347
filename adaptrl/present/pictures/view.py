"""The plane in which a state space is drawn: all of it in 2-D, and a slice in more dimensions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.path import Path

from adaptrl.core.arrays import Array
from adaptrl.core.env import EnvSettings, Space
from adaptrl.core.errors import UserError
from adaptrl.core.scene import Scene
from adaptrl.present.pictures.scenery import LAYER, artist, checked_scene, cross_section
from adaptrl.present.style import new_figure

PANEL = 5.6, 4.2  # inches, with room for a colour bar or a legend


@dataclass(frozen=True)
class View:
    """The one or two dimensions of a state space that are drawn, and where the others are fixed.

    A view of one dimension is a strip: its second coordinate runs from 0 to 1, unlabelled.
    """

    space: Space
    scene: Scene
    axes: tuple[int, ...]  # the one or two dimensions that are drawn
    point: tuple[float, ...]  # gives the others their values
    window: tuple[float, float, float, float] | None = None  # an `extent` short of the whole

    @property
    def hidden(self) -> list[int]:
        """The dimensions that are not drawn."""
        return [i for i in range(len(self.point)) if i not in self.axes]

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """The left, right, bottom and top of the drawn area."""
        if self.window:
            return self.window
        low, high = self.space.low, self.space.high
        first, last = self.axes[0], self.axes[-1]
        if first == last:
            return low[first], high[first], 0.0, 1.0
        return low[first], high[first], low[last], high[last]

    def remark(self) -> str:
        """A sentence for a caption, saying where the slice lies; empty if nothing is hidden."""
        places = ", ".join(f"{self.scene.axis_names[i]} = {self.point[i]:g}" for i in self.hidden)
        return f" The slice lies at {places}." if places else ""

    def pixels(self, n: int) -> Array:
        """The centres of n × n pixels, as (row, column, x and y)."""
        x0, x1, y0, y1 = self.extent
        share = (np.arange(n) + 0.5) / n
        return np.stack(np.meshgrid(x0 + share * (x1 - x0), y0 + share * (y1 - y0)), axis=-1)

    def grid(self, n: int) -> Array:
        """The states at the centres of n × n pixels, as (row, column, dimension)."""
        states = np.tile(np.array(self.point, float), (n, n, 1))
        states[..., self.axes] = self.pixels(n)[..., : len(self.axes)]
        return states

    def in_play(self, env: EnvSettings | None, states: Array) -> Array:
        """A mask of the states that episodes can visit. Values in walls would flatten a scale."""
        reachable = env.reachable(states) if env else None
        if reachable is not None:
            return reachable
        shown = np.ones(states.shape[:-1], bool)
        places = self.project(states.reshape(-1, states.shape[-1]))
        for role, points in cross_section(self.scene, self.axes, self.point):
            if role in ("wall", "goal"):
                shown &= ~Path(points).contains_points(places).reshape(shown.shape)
        return shown

    def project(self, states: Array) -> Array:
        """Project states onto the view, as rows of x and y. In a strip, y follows their order."""
        room = 10 * np.subtract(self.space.high, self.space.low)
        states = np.clip(states, self.space.low - room, self.space.high + room)  # none is infinite
        if len(self.axes) == 2:
            return states[:, self.axes]
        heights = (np.arange(len(states)) + 0.5) / max(len(states), 1)
        return np.column_stack([states[:, self.axes[0]], heights])

    def panels(self, count: int = 1) -> tuple[Figure, list[Axes]]:
        """A new figure with a row of panels, each labelled and with the scenery."""
        figure, panels = new_figure(1, count, PANEL)
        for axes in panels:
            self.frame(axes)
        return figure, panels

    def frame(self, axes: Axes) -> None:
        """Label a panel, and put the scenery on top of whatever will be drawn in it."""
        x0, x1, y0, y1 = self.extent
        names = [self.scene.axis_names[i] for i in self.axes]
        aspect = 1.0
        if self.scene.corner and not self.window:
            right, top = self.scene.corner
            aspect = (top - y0) / (y1 - y0) * (x1 - x0) / (right - x0)
            x1, y1 = right, top
        axes.set(xlim=(x0, x1), ylim=(y0, y1), xlabel=names[0], box_aspect=aspect)
        if len(names) == 2:
            axes.set_ylabel(names[1])
        else:
            axes.set_yticks([])
        axes.grid(False)
        axes.spines[:].set_visible(True)
        for shape in cross_section(self.scene, self.axes, self.point):
            axes.add_artist(artist(shape))
            if shape.role == "wall":  # an outline below all walls, so that their joints do not show
                axes.add_artist(artist(shape)).set(color="white", linewidth=1, zorder=LAYER - 0.1)

    def image(self, axes: Axes, values: Array, **look: Any) -> AxesImage:
        """Fill a panel with one value for each state of `grid`."""
        look = {"interpolation": "nearest"} | look
        return axes.imshow(values, origin="lower", extent=self.extent, aspect="auto", **look)

    def heat_map(self, axes: Axes, values: Array, label: str, **look: Any) -> Colorbar:
        """Fill a panel as `image` does, with NaN left blank, and add a colour bar."""
        image = self.image(axes, np.ma.masked_invalid(values), **look)
        return axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 0, 0.045, 1)), label=label)


def view_of(space: Space, env: EnvSettings | None, slice_text: str | None = None) -> View:
    """The view for a `--slice` such as `:,:,0.5`, in which a colon marks a dimension to draw."""
    scene = checked_scene(env) if env else space.plain_scene()
    middle = tuple((low + high) / 2 for low, high in zip(space.low, space.high, strict=True))
    home = scene.home or middle
    drawn = min(space.dims, 2)
    if slice_text is None:
        return View(space, scene, tuple(range(drawn)), home)
    words = [word.strip() for word in slice_text.split(",")]
    axes = tuple(i for i, word in enumerate(words) if word == ":")
    example = ",".join(":" if i < 2 else f"{x:g}" for i, x in enumerate(home))
    way_out = f"write one like --slice={example}"
    if len(words) != space.dims or len(axes) != drawn:
        raise UserError(
            f"--slice={slice_text} needs {space.dims} entries, {drawn} of them colons; {way_out}"
        )
    try:
        point = tuple(home[i] if i in axes else float(word) for i, word in enumerate(words))
    except ValueError:
        raise UserError(
            f"--slice={slice_text} has more than colons and numbers; {way_out}"
        ) from None
    for name, x, low, high in zip(scene.axis_names, point, space.low, space.high, strict=True):
        if not low <= x <= high:
            raise UserError(f"--slice has {name} = {x:g}; keep it between {low:g} and {high:g}")
    return View(space, scene, axes, point)
