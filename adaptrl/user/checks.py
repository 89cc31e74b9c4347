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
LIKENESS = 0.82  # from which a name is taken for a misspelling of another
# The hooks that only some agents' settings have.
PART_HOOKS = (
    "parent_selection", "deletion_vote", "mutation", "tile_evolution", "predictor", "episode_end",
    "interpolation", "refinement",
)  # fmt: skip
USUAL_NAMES = {  # what other libraries call these hooks
    "start": r"^(on_)?(episode_)?(start|begin|reset|new)(_episode)?$",
    "finish": r"^(on_)?(episode_)?(finish|end|done)(_episode)?$",
}
AGENT_HOOKS = ("act", "learn", "predict", "scratch", "indices_fit", *vars(Hooks))
# The methods that a plain agent and an algorithm may have, each with its arguments.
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
    """Refuse a user's class of settings that defines a hook which would never be called."""
    hooks: set[str] = set()
    users_names: set[str] = set()
    settings = {field.name for field in dataclasses.fields(cls)}
    for base in cls.__mro__[:-1]:  # all but `object`
        if is_built_in(base):
            hooks |= vars(base).keys() - settings
        else:
            users_names |= vars(base).keys() - settings
    new_names = users_names - hooks
    for name in _unused(new_names, source):
        if name in PART_HOOKS:
            raise UserError(f"{cls.__name__}.{name} is never used, as this agent has no such hook")
    overridden = users_names - {"columns"}  # which is set on every class
    _refuse_near_misses(cls, new_names, hooks - overridden, source)


def check_users_agent(agent: Any, settings: AgentSettings, source: str) -> None:
    """Refuse an agent that would lose state in a checkpoint, or whose hooks would not be called."""
    check_fields(agent, "agent")
    arrays = {
        path: part
        for path, part in leaves(agent)
        if isinstance(part, np.ndarray) and part.flags.writeable
    }
    for first, second in itertools.combinations(arrays, 2):
        if np.shares_memory(arrays[first], arrays[second]):
            raise UserError(
                f"the agent's fields {first} and {second} share an array, and a checkpoint would "
                "part them; give it to one alone, or set its flags.writeable to False"
            )
    agent_class = type(unwrapped(agent))
    if not is_built_in(agent_class):
        _check_agent_class(agent_class, source)
    users_columns = settings.columns.keys() - set(settings.extra_columns)
    for base in type(settings).__mro__:
        if is_built_in(base):
            users_columns -= set(vars(base).get("columns", ()))
    if users_columns and not overrides(agent, "measure"):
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
    """Refuse an object that lacks one of the `needed` methods, or gets any of `methods` wrong."""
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
    users_methods: set[str] = set()
    for base in type(agent).__mro__:
        if f"class {base.__name__}" in source:
            users_methods |= {key for key, part in vars(base).items() if inspect.isfunction(part)}
    absent = {method for method in methods if not hasattr(agent, method)}
    _refuse_near_misses(type(agent), users_methods - set(methods), absent, source)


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

    def described(agent: Any) -> dict[str, str]:
        return {
            path: "array" if isinstance(part, np.ndarray) else repr(part)
            for path, part in leaves(agent)
        }

    old, new = described(before), described(after)
    changed = [path for path in old | new if old.get(path) != new.get(path)]
    if changed:
        raise UserError(
            f"the agent's grown() changes its field {min(changed)}, and a checkpoint holds only "
            "arrays; keep that in an array, or take it from an array's length"
        )


def _check_agent_class(cls: Any, source: str) -> None:
    """Refuse a compiled agent's class in which a field hides a hook, or a hook is misspelt."""
    hooks = set(AGENT_HOOKS)
    for name in getattr(cls, "_fields", ()):
        if name in hooks and name not in ("scratch", "indices_fit"):
            raise UserError(
                f"the agent's field {name} has the name of one of its methods; rename it"
            )
    members = inspect.getmembers(cls, inspect.isfunction)
    users_methods = {name for name, method in members if not is_built_in(method)}
    _refuse_near_misses(cls, users_methods - hooks, hooks - users_methods, source)


def _refuse_near_misses(cls: type, names: set[str], hooks: Collection[str], source: str) -> None:
    """Refuse any of `names` that is never used, and looks like one of `hooks`."""
    for name in _unused(names, source):
        if hook := _hook_meant(name, hooks):
            raise UserError(f"{cls.__name__}.{name} is never used; did you mean {hook}?")


def _hook_meant(name: str, hooks: Collection[str]) -> str | None:
    """The hook that a name may stand for: misspelt, in another order, or as others call it."""
    by_words = {_words_sorted(hook): hook for hook in hooks if not hook.startswith("_")}
    public = list(by_words.values())
    if similar := nearest(name, public, LIKENESS):
        return similar
    if words := nearest(_words_sorted(name), by_words, LIKENESS):
        return by_words[words]
    for hook in public:
        if sorted(hook) == sorted(name):
            return hook
    for hook, pattern in USUAL_NAMES.items():
        if hook in public and re.search(pattern, name):
            return hook
    return None


def _unused(names: Iterable[str], source: str) -> list[str]:
    """The public names that the user's code mentions only where it defines them."""

    def is_used(name: str) -> bool:
        return bool(re.search(rf"[.'\"]{name}\b|(?<!def )\b{name}\(", source))

    return sorted(name for name in names if name == name.strip("_") and not is_used(name))


def _words_sorted(name: str) -> str:
    """A name with its words sorted, so that `end_episode` is taken for `episode_end`."""
    return "_".join(sorted(name.split("_")))
