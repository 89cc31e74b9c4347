"""The value function and the greedy policy of any agent."""

import math

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.patches import Patch

from adaptrl.core.arrays import Array
from adaptrl.core.env import EnvSettings
from adaptrl.engine.learner import Learner
from adaptrl.present.pictures.view import PANEL, View
from adaptrl.present.publish import Picture
from adaptrl.present.style import PALETTE, new_figure

PIXELS, ARROWS = 200, 20  # along an axis
MAX_LEGEND, MAX_ACTION_AXES = 12, 8


def action_colours(actions: int) -> Array:
    """A colour for each action, pale so that arrows and edges show on it."""
    if actions > len(PALETTE):
        return np.asarray(colormaps["turbo"](np.linspace(0, 1, actions))[:, :3] * 0.6 + 0.4)
    colours = np.array([to_rgb(colour) for colour in PALETTE[:actions]])
    return np.asarray(colours * 0.55 + 0.45)


def paint_policy(axes: Axes, view: View, actions: Array) -> None:
    """Colour each pixel by its action, with a legend of the actions that occur."""
    names = view.scene.action_names
    colours = action_colours(len(names))
    view.image(axes, actions, cmap=ListedColormap(colours), vmin=-0.5, vmax=len(names) - 0.5)
    colour_key(axes, {names[action]: colours[action] for action in np.unique(actions)})


def colour_key(axes: Axes, colours: dict[str, Array]) -> None:
    """A legend beside the panel, unless it would be too long."""
    if len(colours) > MAX_LEGEND:
        return
    handles = [Patch(color=tuple(colour), label=label) for label, colour in colours.items()]
    axes.legend(
        handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9,
        handlelength=1,
    )  # fmt: skip


def draw_arrows(axes: Axes, view: View, places: Array, actions: Array, length: float) -> None:
    """Draw an arrow for the action at each (x, y) of `places`, if it moves within the plane."""
    if not view.scene.moves:
        return
    moves = np.zeros((len(actions), 2))
    for column, axis in enumerate(view.axes):
        moves[actions == 2 * axis, column] = -length
        moves[actions == 2 * axis + 1, column] = length
    shown = moves.any(axis=1)
    axes.quiver(
        *places[shown].T, *moves[shown].T, pivot="middle", angles="xy", scale_units="xy", scale=1,
        width=0.004, headwidth=4, headlength=4, headaxislength=3.6, color="#222222", zorder=4,
    )  # fmt: skip


def _paint_real_action(axes: Axes, view: View, learner: Learner, axis: int, units: Array) -> None:
    """Colour each pixel by one axis of its real action, given from -1 to 1."""
    low, high = learner.actions.low[axis], learner.actions.high[axis]
    actions = low + (units + 1) / 2 * (high - low)
    view.heat_map(axes, actions, view.scene.action_names[axis], cmap="RdBu_r", vmin=low, vmax=high)


def values_picture(learner: Learner, view: View, env: EnvSettings | None) -> Picture:
    """Draw the learned value, and the greedy policy: for real actions, a panel for each axis."""
    states = view.grid(PIXELS)
    q = learner.q_values(states)
    values = learner.best_values(states)
    is_real = view.space.has_real_actions
    count = 1 + (min(view.space.actions, MAX_ACTION_AXES) if is_real else 1)
    columns = 2 if count == 4 else min(count, 3)
    figure, panels = new_figure(math.ceil(count / columns), columns, PANEL)
    value_panel, *policy_panels = panels[:count]
    for axes in panels[count:]:
        axes.remove()
    if len(view.axes) == 1:
        value_panel.plot(states[0, :, view.axes[0]], values[0], color=PALETTE[0])
        value_panel.set(xlabel=view.scene.axis_names[view.axes[0]], ylabel="value")
    else:
        view.frame(value_panel)
        view.heat_map(value_panel, np.where(view.in_play(env, states), values, np.nan), "value")
    value_panel.set_title("Learned value")
    for axis, axes in enumerate(policy_panels):
        view.frame(axes)
        axes.set_title("Greedy policy")
        if is_real:
            _paint_real_action(axes, view, learner, axis, q[..., axis])
        else:
            paint_policy(axes, view, q.argmax(axis=-1))
            greedy = learner.q_values(view.grid(ARROWS)).argmax(axis=-1).ravel()
            draw_arrows(axes, view, view.pixels(ARROWS).reshape(-1, 2), greedy, 0.6 / ARROWS)
    detail = "Ties go to the first action"
    if is_real:
        detail = f"It is shown for {len(policy_panels)} of the action's {view.space.actions} axes"
    caption = (
        f"The learned value, which is that of the best action, and the greedy policy. {detail}, "
        "and states that were never visited are drawn like any other."
    )
    return Picture("values", caption + view.remark(), figure)
