"""XCSF's population: the conditions of its classifiers, and the tiles that they have evolved."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm

from adaptrl.agents import parts
from adaptrl.core.arrays import Array
from adaptrl.present.pictures.values import action_colours, colour_key
from adaptrl.present.pictures.view import View
from adaptrl.present.publish import Picture

PIXELS = 200
MAX_CONDITIONS = 60
GENES = {"tilings": "t", "resolution": "r"}  # of a classifier's tile coding, with their symbols


def pictures(agent: Any, view: View) -> Iterator[Picture]:
    """Draw the classifiers' conditions, and a map of each gene in which the classifiers differ."""
    population = parts.classifiers(agent, view.space)
    yield _conditions_picture(agent, population, view)
    in_slice = _in_slice(population, view)
    evolved = [name for name in GENES if name in population and population[name].nunique() > 1]
    if evolved and len(in_slice):
        yield _tiles_picture(in_slice, evolved, view)


def _conditions_picture(agent: Any, population: pd.DataFrame, view: View) -> Picture:
    """The most numerous conditions, coloured by each gene, or by action if there are no genes."""
    in_slice = _in_slice(population, view)
    shown = in_slice.head(MAX_CONDITIONS)
    genes = [name for name in GENES if name in population]
    figure, panels = view.panels(len(genes) or 1)
    for axes, name in zip(panels, genes or ["action"], strict=True):
        if name == "action":
            labels = list(view.scene.action_names)
            keys = np.arange(len(labels)) + view.space.first_action
            colours = _line_colours(len(labels))
        else:
            keys = np.unique(agent.predictor.genes[name])
            labels = [f"{GENES[name]} = {key:g}" for key in keys]
            colours = colormaps["viridis"](np.linspace(0, 0.9, len(keys)))[:, :3]
        choices = np.searchsorted(keys, shown[name])
        _draw_conditions(axes, view, shown, colours[choices])
        colour_key(axes, {labels[n]: colours[n] for n in np.unique(choices)})
        axes.set_title(f"Conditions by {name}")
    reach = f", of which {len(in_slice)} reach into the slice" if view.hidden else ""
    caption = (
        f"The population has {len(population)} distinct classifiers{reach}. These are the "
        f"conditions of the {len(shown)} most numerous.{view.remark()}"
    )
    return Picture("conditions", caption, figure)


def _tiles_picture(classifiers: pd.DataFrame, genes: list[str], view: View) -> Picture:
    figure, panels = view.panels(len(genes))
    for axes, name in zip(panels, genes, strict=True):
        _draw_gene_map(axes, view, classifiers, name)
    caption = (
        "The tiles that have evolved in each place: the geometric mean over the matching "
        "classifiers, weighted by fitness as their predictions are. White: none matches."
    )
    return Picture("tiles", caption + view.remark(), figure)


def gene_map(view: View, classifiers: pd.DataFrame, name: str, pixels: int) -> Array:
    """Each pixel's fitness-weighted geometric mean of t or r; NaN where no classifier matches."""
    states = view.grid(pixels)

    def reach(axis: int, line: Array) -> Array:
        """For each state of a line along an axis, which classifiers reach it on that axis."""
        lower = classifiers[f"lower_{axis}"].to_numpy()
        upper = classifiers[f"upper_{axis}"].to_numpy()
        return np.asarray((lower <= line[:, [axis]]) & (line[:, [axis]] <= upper))

    # A classifier matches a pixel if it reaches both its row and its column.
    columns = reach(view.axes[0], states[0])
    rows = reach(view.axes[1], states[:, 0]) if len(view.axes) == 2 else np.ones_like(columns)
    weights = rows * classifiers["fitness"].to_numpy()
    logs = np.log(classifiers[name].to_numpy())
    with np.errstate(invalid="ignore"):
        return np.asarray(np.exp((weights * logs) @ columns.T / (weights @ columns.T)))


def _draw_gene_map(axes: Axes, view: View, classifiers: pd.DataFrame, name: str) -> None:
    mean = gene_map(view, classifiers, name, PIXELS)
    keys = np.unique(classifiers[name])
    scale = LogNorm(keys[0] / 1.01, keys[-1] * 1.01)
    bar = view.heat_map(axes, mean, f"{name} {GENES[name]}", norm=scale)
    bar.set_ticks(keys.tolist(), labels=[f"{key:g}" for key in keys])
    bar.minorticks_off()
    axes.set_title(f"Evolved {name}")


def _draw_conditions(axes: Axes, view: View, classifiers: pd.DataFrame, colours: Array) -> None:
    dims = range(len(view.point))
    x0, y0 = view.project(classifiers[[f"lower_{i}" for i in dims]].to_numpy()).T
    x1, y1 = view.project(classifiers[[f"upper_{i}" for i in dims]].to_numpy()).T
    corners = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)]).transpose(2, 0, 1)
    tints = np.column_stack([colours, np.full(len(colours), 0.04)])
    axes.add_collection(
        PolyCollection(list(corners), edgecolors=colours, facecolors=tints, linewidths=1.1)
    )


def draw_partition(axes: Axes, agent: Any, view: View) -> str:
    """Draw the conditions of the most numerous classifiers by action, and return a title."""
    population = parts.classifiers(agent, view.space)
    shown = _in_slice(population, view).head(MAX_CONDITIONS)
    actions = shown["action"].to_numpy() - view.space.first_action
    _draw_conditions(axes, view, shown, _line_colours(view.space.actions)[actions])
    return f"{len(shown)} of {len(population)} classifiers"


def _line_colours(actions: int) -> Array:
    """The actions' colours, darkened so that thin lines show."""
    return action_colours(actions) ** 2


def _in_slice(classifiers: pd.DataFrame, view: View) -> pd.DataFrame:
    """The classifiers whose conditions reach into the view's plane."""
    for i in view.hidden:
        lower, upper = classifiers[f"lower_{i}"], classifiers[f"upper_{i}"]
        classifiers = classifiers[(lower <= view.point[i]) & (view.point[i] <= upper)]
    return classifiers
