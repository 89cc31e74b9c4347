"""The pictures of an export: the score against the size, and the controller's regions."""

from dataclasses import replace

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.export.controller import Controller
from adaptrl.export.interface import Interface
from adaptrl.export.verdict import Scores
from adaptrl.present.pictures.values import action_colours, colour_key, paint_policy
from adaptrl.present.pictures.view import View
from adaptrl.present.pictures.voronoi import draw_borders
from adaptrl.present.publish import Picture
from adaptrl.present.style import PALETTE, new_figure, plain

PIXELS = 400  # along each side of the map of regions
DOTS = 2000  # the most states that are drawn
GREY = "#555555"


def sizes_picture(scores: Scores) -> Picture:
    """A plot of each size's mean score, against the agent's."""
    *rows, agent_row = scores.rows()
    _, mean, low, high = agent_row
    figure, (axes,) = new_figure(panel=(6.5, 3.8))
    axes.axhline(mean, color=GREY, linestyle="--", label="the agent")
    if low is not None and high is not None:
        axes.axhspan(low, high, color=GREY, alpha=0.15, linewidth=0)
    sizes, means, lows, highs = np.array(rows, float).T
    bars = [means - lows, highs - means]
    axes.errorbar(sizes, means, bars, color=PALETTE[0], marker="o", capsize=3, label="controllers")
    chosen = scores.by_size[scores.chosen].mean()
    axes.scatter(
        [scores.chosen], [chosen], s=170, c="none", edgecolors=PALETTE[5], label="exported"
    )
    axes.set(xscale="log", xlabel="neurons", ylabel=scores.metric.noun)
    axes.set_xticks(sizes, [f"{size:.0f}" for size in sizes])
    axes.set_xticks([], minor=True)
    axes.legend(frameon=False)
    caption = (
        f"The best controller of each size that was tried. {scores.metric.sentence('episode')}"
    )
    if not scores.has_one_episode:
        caption += " Bars and the band are 95% intervals, over starts that the search did not use."
    return Picture("sizes", caption, figure)


def _relevance(controller: Controller, states: Array) -> Array:
    """For each axis, the share of states that get another neuron if it alone is shuffled.

    One neuron has no regions, so there it is how much the axis moves the action.
    """
    if len(controller) == 1 and controller.gains is not None:
        return np.asarray(np.abs(controller.gains[0]).sum(axis=0) * states.std(axis=0))
    nearest = controller.nearest(states)
    shuffled = np.random.default_rng(0).permutation(states)
    shares = []
    for axis in range(states.shape[1]):
        changed = states.copy()
        changed[:, axis] = shuffled[:, axis]
        shares.append(np.mean(controller.nearest(changed) != nearest))
    return np.array(shares)


def _nearest_by_pixel(controller: Controller, view: View, shown: list[int], rest: Array) -> Array:
    """The nearest neuron at each pixel of a view, whose hidden axes have their values in `rest`."""
    plane = Controller(
        controller.weights[shown], controller.positions[:, shown], controller.actions
    )
    distances = plane.distances(view.pixels(PIXELS)[..., : len(shown)])
    # The hidden axes add a constant to each neuron's distance, so they need no pixels.
    hidden = np.square(controller.weights * (rest - controller.positions))[:, view.hidden]
    return np.asarray((distances + hidden.sum(axis=1)[:, None, None]).argmin(axis=0))


def regions_picture(controller: Controller, interface: Interface, states: Array) -> Picture:
    """A map of the regions in the two axes that matter most, and of the `states` that were met."""
    space = interface.space.around(states)
    states = states[np.random.default_rng(0).permutation(len(states))[:DOTS]]
    by_relevance = np.argsort(-_relevance(controller, states), kind="stable")
    shown = sorted(by_relevance[:2].tolist())
    scene = replace(
        interface.scene,
        axis_names=[plain(name) for name in interface.scene.axis_names],
        action_names=[plain(name) for name in interface.scene.action_names],
    )
    medians = tuple(float(f"{x:.3g}") for x in np.median(states, axis=0))
    view = View(space, scene, tuple(shown), medians)

    figure, (left, right) = view.panels(2)
    owners = _nearest_by_pixel(controller, view, shown, np.array(medians))
    if controller.gains is None:
        labels, noun = controller.actions, "action"
    else:
        labels, noun = np.arange(len(controller)), "neuron"
        view = replace(view, scene=replace(scene, action_names=[f"neuron {n}" for n in labels]))
    paint_policy(left, view, labels[owners])
    draw_borders(left, owners, view)
    left.set_title("Regions")

    acting = labels[controller.nearest(states)]
    colours = action_colours(len(view.scene.action_names)) ** 2  # darker, as dots are small
    x, y = view.project(states).T
    right.scatter(x, y, s=5, c=colours[acting], linewidths=0)
    colour_key(right, {view.scene.action_names[n]: colours[n] for n in np.unique(acting)})
    right.set_title("States that the controller met")
    caption = f"Each region belongs to one neuron. Colours tell the {noun}s apart."
    if view.hidden:
        caption += (
            " These two axes matter most. On the left, each other axis is at its median. "
            "On the right, each state is coloured by the neuron that is nearest over all axes."
        )
    return Picture("regions", caption, figure)
