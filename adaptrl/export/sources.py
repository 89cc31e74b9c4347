"""A controller as the text of a Python file and of a C file, and as a table."""

import math
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from adaptrl.core.text import counted, printable
from adaptrl.export.controller import Controller
from adaptrl.export.interface import Interface

LINE = 100  # characters
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("adaptrl.export"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def python_source(controller: Controller, interface: Interface, remarks: Sequence[str] = ()) -> str:
    """The text of `controller.py`. Each of the `remarks` is a sentence for its head."""
    encoding = interface.space.encoding
    choices = []
    if controller.gains is None:
        choices = [repr(interface.choices[n]) for n in controller.actions.tolist()]
    result = "action"
    is_vector = len(encoding.shape or ()) == 1
    if encoding.bounds and not is_vector:
        result = _nested([f"action[{i}]" for i in range(interface.space.actions)], encoding.shape)
    return TEMPLATES.get_template("controller.py.jinja").render(
        **_common_values(controller, interface, remarks),
        actions=choices,
        parts=_observation_parts(interface),
        result=result,
    )


def c_source(controller: Controller, interface: Interface, remarks: Sequence[str] = ()) -> str:
    """The text of `controller.c`."""
    is_real = interface.space.has_real_actions
    actions = controller.actions if is_real else interface.choice_numbers[controller.actions]
    return TEMPLATES.get_template("controller.c.jinja").render(
        **_common_values(controller, interface, remarks),
        actions=_aligned(actions),
        axes=interface.space.dims,
        action_size=actions.shape[1],
    )


def load_act(source: str) -> Callable[[Any], Any]:
    """Run a text from `python_source`, and return its function `act`."""
    namespace: dict[str, Any] = {}
    exec(source, namespace)
    act: Callable[[Any], Any] = namespace["act"]
    return act


def neurons_table(controller: Controller, interface: Interface) -> pd.DataFrame:
    """One row for each neuron, with all that is needed to act."""
    columns: dict[str, Any] = {"neuron": np.arange(len(controller))}
    columns |= {f"position_{i}": column for i, column in enumerate(controller.positions.T)}
    columns |= {f"weight_{i}": weight for i, weight in enumerate(controller.weights)}
    if controller.gains is not None:
        for j, action in enumerate(controller.actions.T):
            columns[f"action_{j}"] = action
            columns |= {f"gain_{j}_{i}": gain for i, gain in enumerate(controller.gains[:, j].T)}
    elif interface.choice_numbers.shape[1] == 1:
        columns["action"] = interface.choice_numbers[controller.actions, 0]
    else:
        actions = interface.choice_numbers[controller.actions]
        columns |= {f"action_{j}": action for j, action in enumerate(actions.T)}
    return pd.DataFrame(columns)


def _common_values(
    controller: Controller, interface: Interface, remarks: Sequence[str]
) -> dict[str, Any]:
    """What both templates show."""
    values: dict[str, Any] = {
        "size": counted(len(controller), "neuron"),
        "remarks": _comment_lines([*remarks, *_legend(interface)]),
        "weights": ", ".join(map(repr, controller.weights.tolist())),
        "positions": _aligned(controller.positions),
        "gains": None,
    }
    if controller.gains is not None:
        assert interface.space.encoding.bounds
        low, high = (", ".join(map(repr, side)) for side in interface.space.encoding.bounds)
        neurons, action_size, axes = controller.gains.shape
        rows = _aligned(controller.gains.reshape(-1, axes))
        gains = [rows[n * action_size : (n + 1) * action_size] for n in range(neurons)]
        values |= {"gains": gains, "laws": _aligned(controller.actions), "low": low, "high": high}
    return values


def _legend(interface: Interface) -> list[str]:
    """Sentences that name the axes and the actions, where those have names."""
    scene, unnamed = interface.scene, interface.space.plain_scene()
    sentences = []
    if list(scene.axis_names) != unnamed.axis_names:
        sentences.append(f"The axes are: {', '.join(scene.axis_names)}.")
    if list(scene.action_names) != unnamed.action_names:
        named = (
            f"{n} = {name}" for n, name in zip(interface.choices, scene.action_names, strict=True)
        )
        sentences.append(f"The actions are: {', '.join(named)}.")
    return sentences


def _comment_lines(sentences: Iterable[str]) -> list[str]:
    """Wrap any text into lines that cannot break out of a comment in Python or C."""
    wrap = textwrap.TextWrapper(LINE - 4, break_on_hyphens=False).wrap
    lines = [line for text in sentences for line in wrap(printable(text))]
    # C joins the next line to one that ends with a backslash, or with its trigraph.
    return [f"{line} ." if line.endswith(("\\", "??/")) else line for line in lines]


def _aligned(rows: np.ndarray) -> list[str]:
    """Each row of numbers as text, with the numbers of each column one above the other."""
    columns = []
    for column in rows.T.tolist():
        places = max(len(np.format_float_positional(x).partition(".")[2]) for x in column)
        texts = [f"{x:z.{places}f}" for x in column]
        width = max(len(text) for text in texts)
        columns.append([text.rjust(width) for text in texts])
    return [", ".join(row) for row in zip(*columns, strict=True)]


def _observation_parts(interface: Interface) -> list[str]:
    """An expression for each part of an observation, or none if that is a flat vector."""
    space = interface.space
    if space.encoding.parts is None:
        return [] if len(space.shapes[0]) == 1 else ["observation"]
    paths = (keys for keys, _ in space.encoding.parts)
    return ["observation" + "".join(f"[{key!r}]" for key in keys) for keys in paths]


def _nested(names: list[str], shape: Sequence[int] | None) -> str:
    """An expression for lists within lists that have this shape, and hold the names."""
    if not shape:
        return names[0]
    step = math.prod(shape[1:])
    rows = (_nested(names[n * step : (n + 1) * step], shape[1:]) for n in range(shape[0]))
    return f"[{', '.join(rows)}]"
