"""`make docs`: write docs/python.md from the docstrings of the Python interface."""

import ast
import inspect
import itertools
import re
import textwrap
from pathlib import Path

import adaptrl
from adaptrl import extend
from adaptrl.library.agent import Agent
from adaptrl.library.algorithm import TrainedAlgorithm
from adaptrl.present.notebook import Report

PAGE = Path(__file__).parents[1] / "docs/python.md"
OPENING = """\
# The Python interface

This page lists every function and class that your code may use. `make docs` writes it from their
docstrings. For a guided start, read [Use Python and notebooks](library.md) or
[Write an env or a compiled agent](extending.md). [Settings](settings.md) and
[Reports and statistics](statistics.md) explain the names of settings, flags and measures.
"""

# Each section's names in order. A class comes with the methods that are meant for users.
SECTIONS = {
    "Training and results": (
        "These come with `import adaptrl`.",
        dict.fromkeys(["train", "evaluate", "load_runs", "report", "Report"], ""),
    ),
    "Agents in your own loop": (
        "These come with `import adaptrl`, too.",
        {
            "make_agent": "",
            "load_agent": "",
            "Agent": "act learn end_episode q_values parts save unwrapped",
            "TrainedAlgorithm": "act policy end_episode",
        },
    ),
    "Writing an env": (
        "Import these, and all that follow, from `adaptrl.extend`.",
        {
            "EnvSettings": "space build scenery side_view",
            "Space": "dims counts unbounded from_unit to_unit",
            "Scene": "",
            "Box": "",
            "Shape": "",
        },
    ),
    "Writing an agent or an algorithm": (
        "Agents see each state scaled into the unit cube, from 0 to 1 on every axis. A *part*\n"
        "is a compiled object that you plug into an agent.",
        {
            "AgentSettings": "build check column_diagnostics",
            "AlgorithmSettings": "build check_spaces",
            "Rng": "random uniform below normal",
            "epsilon_greedy": "",
        },
    ),
    "Types of settings": ("", dict.fromkeys(["Count", "Fraction", "Positive", "Probability"], "")),
    "Compiled code": (
        "",
        dict.fromkeys(["compiled_agent", "compiled", "kernel", "State", "Array"], "")
        | {"zeros": "", "records": "", "ring": "", "Ring": "size add at"}
        | {"growing": "", "Growing": "size add at"},
    ),
    "Varying a built-in agent": (
        "[Vary an algorithm](hooks.md) has an example of each hook.",
        {
            "settings_of": "",
            "XcsfTileSettings": "parent_selection deletion_vote mutation tile_evolution",
            "XcsfLinearSettings": "predictor",
            "GngQPlusSettings": "interpolation episode_end refinement",
            "Neurons": "actions position q policy visits error degree neighbour "
            "add move merge remove",
        },
    ),
}
RETURNED = {cls.__name__: cls for cls in (Agent, TrainedAlgorithm, Report)}


def page():
    parts = [OPENING]
    for title, (remark, entries) in SECTIONS.items():
        parts += [f"## {title}\n", f"{remark}\n"] if remark else [f"## {title}\n"]
        for name, methods in entries.items():
            parts += entry(name, methods.split())
    return "\n".join(parts)


def entry(name, methods):
    thing = RETURNED.get(name) or getattr(adaptrl if name in adaptrl.__all__ else extend, name)
    parts = [f"### {name}\n"]
    if inspect.isfunction(thing):
        return [*parts, f"`{name}{arguments(thing)}`\n", markdown(thing.__doc__)]
    parts.append(markdown(alias_docstrings().get(name) or thing.__doc__))
    for method in methods:
        member = inspect.getattr_static(thing, method)
        call = arguments(member) if inspect.isfunction(member) else ""
        parts += [f"#### `{name}.{method}{call}`\n", markdown(member.__doc__)]
    return parts


def arguments(function):
    """A function's parameters with their defaults, and without types or `self`."""
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return re.sub(r"<class '(.*?)'>", r"\1", str(inspect.Signature(plain)))


def alias_docstrings():
    """An alias of a type has no `__doc__`. Its text is the string below it in the source."""
    texts = {}
    for module in "arrays", "schema":
        source = Path(adaptrl.__file__).with_name("core") / f"{module}.py"
        for above, below in itertools.pairwise(ast.parse(source.read_text("utf-8")).body):
            if isinstance(above, ast.Assign | ast.AnnAssign) and isinstance(below, ast.Expr):
                texts[re.match(r"\w+", ast.unparse(above))[0]] = below.value.value
    return texts


def markdown(docstring):
    """A docstring with its indented sections, such as `Args:`, as Markdown."""

    def section(match):
        title, body = match[1], textwrap.dedent(match[2])
        if title in ("Args", "Attributes", "Raises"):
            body = re.sub(r"^(\S+):", r"- `\1`:", body, flags=re.MULTILINE)
            return f"**{title.replace('Args', 'Arguments')}**\n\n" + body.replace("\n    ", "\n  ")
        return f"**{title}**\n\n{body}"

    text = inspect.cleandoc(docstring) + "\n"
    return re.sub(r"^(\w+):\n((?:    .*\n|\n+(?=    ))+)", section, text, flags=re.MULTILINE)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
