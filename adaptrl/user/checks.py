"""Checks of a user's classes: no hook is misspelt, and no state would be lost in a checkpoint."""

import dataclasses
import inspect
import itertools
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from adaptrl.core.agent import AgentSettings, Hooks, overrides, unwrapped
from adaptrl.core.algorithm import Policy
from adaptrl.core.arrays import leaves
from adaptrl.core.errors import UserError, nearest
from adaptrl.core.jit import is_built_in

CONSTANTS = type(None), bool, int, float, complex, str, bytes, range, np.number, np.bool_, np.dtype
LIKENESS = 0.82
# Those that only some agents have.
PART_HOOKS = (
    "parent_selection", "deletion_vote", "mutation", "tile_evolution", "predictor", "episode_end",
    "interpolation", "refinement",
)  # fmt: skip
USUAL_NAMES = {  # in other libraries
    "start": r"^(on_)?(episode_)?(start|begin|reset|new)(_episode)?$",
    "finish": r"^(on_)?(episode_)?(finish|end|done)(_episode)?$",
}
AGENT_HOOKS = ("act", "learn", "predict", "scratch", "indices_fit", *vars(Hooks))
PLAIN_METHODS = {
    "act": "state learning rng",
    "learn": "state action reward next_state terminal learning rng",
    "predict": "state values",
    "start": "state learning rng",
    "finish": "learning rng",
    "measure": "sizes",
    "state_dict": "",
    "load_state_dict": "state",
}
ALGORITHM_METHODS = {
    "train": "steps",
    "policy": "",
    "measure": "sizes",
    "state_dict": "",
    "load_state_dict": "state",
}
NO_MEASURE = "the agent's columns need a method measure(sizes) that fills them"


def check_settings_class(cls: type, source: str) -> None:
    bases = [base for base in cls.__mro__[:-1] if is_built_in(base)]
    users = [base for base in cls.__mro__[:-1] if not is_built_in(base)]
    settings = {field.name for field in dataclasses.fields(cls)}
    hooks = {name for base in bases for name in vars(base) if name not in settings}
    own = {name for base in users for name in vars(base) if name not in settings}
    for name in _unused(own - hooks, source):
        if name in PART_HOOKS:
            raise UserError(f"{cls.__name__}.{name} is never used, as this agent has no such hook")
    # `columns` is set on every class.
    _refuse_near_misses(cls, own - hooks, hooks - (own - {"columns"}), source)


def check_users_agent(agent: Any, settings: AgentSettings, source: str) -> None:
    """Refuse an agent that would lose state in a checkpoint, or whose hooks would not be called."""
    check_fields(agent, "agent")
    arrays = [(p, a) for p, a in leaves(agent) if isinstance(a, np.ndarray) and a.flags.writeable]
    for (one, first), (other, second) in itertools.combinations(arrays, 2):
        if np.shares_memory(first, second):
            raise UserError(
                f"the agent's fields {one} and {other} share an array, and a checkpoint would part "
                "them; give it to one alone, or set its flags.writeable to False"
            )
    if not is_built_in(kind := type(unwrapped(agent))):
        _check_agent_class(kind, source)
    inherited = (
        vars(base).get("columns", ()) for base in type(settings).__mro__ if is_built_in(base)
    )
    own = settings.columns.keys() - set(settings.extra_columns).union(*inherited)
    if own and not overrides(agent, "measure"):
        raise UserError(NO_MEASURE)


def check_plain_agent(agent: Any, settings: AgentSettings, source: str) -> None:
    """Refuse an ordinary object that lacks a method, or has one that would not be called."""
    name = type(agent).__name__
    needed = ("act", "learn") if has_policy(agent) else ("act", "learn", "predict")
    _check_methods(agent, settings, source, PLAIN_METHODS, needed)
    if hasattr(agent, "grown"):
        raise UserError(f"grown() is for compiled agents; {name} is plain, so it grows by itself")


def check_algorithm(algorithm: Any, settings: AgentSettings, source: str) -> None:
    """Refuse an algorithm that lacks a method, or has one that would not be called."""
    _check_methods(algorithm, settings, source, ALGORITHM_METHODS, ("train", "policy"))


def _check_methods(
    agent: Any, settings: AgentSettings, source: str, methods: Mapping[str, str],
    needed: Collection[str],
) -> None:  # fmt: skip
    """`methods` has the arguments of each method that the agent may have."""
    name = type(agent).__name__
    for method, arguments in methods.items():
        is_expected = method in needed or hasattr(agent, method)
        if is_expected and not _takes(getattr(agent, method, None), arguments.split()):
            call = ", ".join(["self", *arguments.split()])
            raise UserError(
                f"Settings.build returns a {name}, which needs a method {method}({call})"
            )
    if hasattr(agent, "state_dict") != hasattr(agent, "load_state_dict"):
        raise UserError(f"{name} needs both state_dict() and load_state_dict(state), or neither")
    if settings.extra_columns:
        raise UserError(
            f"extra_columns are for compiled agents; {name} fills `columns` with measure(sizes)"
        )
    if settings.columns and not hasattr(agent, "measure"):
        raise UserError(NO_MEASURE)
    users = [base for base in type(agent).__mro__ if f"class {base.__name__}" in source]
    own = {
        key for base in users for key, member in vars(base).items() if inspect.isfunction(member)
    }
    absent = {method for method in methods if not hasattr(agent, method)}
    _refuse_near_misses(type(agent), own - {*methods}, absent, source)


def _takes(function: Any, arguments: list[str]) -> bool:
    """Whether something can be called with so many arguments."""
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    return True


def has_policy(agent: Any) -> bool:
    """Whether a plain agent has the method `policy()`, and not a network or a helper so named."""
    method = getattr(type(agent), "policy", None)
    return inspect.isfunction(method) and _takes(agent.policy, [])


def new_policy(agent: Any) -> Policy:
    """The function with which an agent plays one test episode."""
    policy: Policy = agent.policy()
    if not callable(policy):
        raise UserError(
            "the agent's policy() must return a function (observation, info) -> action, not "
            f"{policy!r:.60}"
        )
    return policy


def check_fields(tree: Any, owner: str) -> None:
    """Refuse anything that can change and is no array. `owner` is `agent` or `env`."""
    for path, part in leaves(tree):
        is_array = isinstance(part, np.ndarray) and not part.dtype.hasobject
        is_function = callable(part) and hasattr(part, "__name__")
        if not (is_array or is_function or isinstance(part, CONSTANTS)):
            culprit = f"the {owner}'s field {path}" if path else f"the {owner}"
            raise UserError(
                f"{culprit} is of type {type(part).__name__}, which a checkpoint cannot hold; "
                "use a NamedTuple of numbers and of arrays from zeros(), records() or growing()"
            )


def check_numbers_kept(before: Any, after: Any) -> None:
    """Refuse a grown agent that differs in more than its arrays, as only those are saved."""
    old, new = (
        {path: "array" if isinstance(own, np.ndarray) else repr(own) for path, own in leaves(tree)}
        for tree in (before, after)
    )
    for path in sorted(path for path in old | new if old.get(path) != new.get(path)):
        raise UserError(
            f"the agent's grown() changes its field {path}, and a checkpoint holds only arrays; "
            "keep that in an array, or take it from an array's length"
        )


def _check_agent_class(cls: Any, source: str) -> None:
    for name in {*AGENT_HOOKS} & {*getattr(cls, "_fields", ())} - {"scratch", "indices_fit"}:
        raise UserError(f"the agent's field {name} has the name of one of its methods; rename it")
    members = inspect.getmembers(cls, inspect.isfunction)
    own = {name for name, method in members if not is_built_in(method)}
    _refuse_near_misses(cls, own - {*AGENT_HOOKS}, {*AGENT_HOOKS} - own, source)


def _refuse_near_misses(cls: type, names: set[str], hooks: Collection[str], source: str) -> None:
    known = {_in_order(hook): hook for hook in hooks if not hook.startswith("_")}
    public = [*known.values()]
    for name in _unused(names, source):
        reordered = known.get(nearest(_in_order(name), known, LIKENESS) or "")
        shuffled = next((hook for hook in public if sorted(hook) == sorted(name)), None)
        usual = next(
            (h for h in USUAL_NAMES if h in public and re.search(USUAL_NAMES[h], name)), None
        )
        if meant := nearest(name, public, LIKENESS) or reordered or shuffled or usual:
            raise UserError(f"{cls.__name__}.{name} is never used; did you mean {meant}?")


def _unused(names: Iterable[str], source: str) -> list[str]:
    """The public names that the user's code mentions only where it defines them."""

    def is_used(name: str) -> bool:
        return bool(re.search(rf"[.'\"]{name}\b|(?<!def )\b{name}\(", source))

    return sorted(name for name in names if name == name.strip("_") and not is_used(name))


def _in_order(name: str) -> str:
    """A name with its words sorted, so that `end_episode` is taken for `episode_end`."""
    return "_".join(sorted(name.split("_")))
