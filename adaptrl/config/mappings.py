"""Settings whose value depends on the env or on the reading of a paper.

A YAML file gives them as mappings: `discount: {default: 0.99, maze: 0.95, literal: 0.9}`.
"""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

import gymnasium

from adaptrl.config.hydra_adapter import Tree
from adaptrl.config.job import Job
from adaptrl.core.env import MAX_DIMS, EnvSettings
from adaptrl.core.errors import UserError, nearest, suggest
from adaptrl.core.schema import KWARGS, arguments, spell
from adaptrl.core.text import warn_once

DEFAULT = "default"
LITERAL = "literal"  # the reading that takes a paper's agent as printed
READINGS = (DEFAULT, LITERAL)
ANY_ID = "gymnasium"  # the name of every env that is given by its Gymnasium id
DEFAULT_STEP_LIMIT = 1000
NEARLY_AN_ID = 0.85  # the likeness to a registered id from which another counts as misspelt


def choose_reading(tree: Tree, reading: object = DEFAULT) -> bool:
    """Take or drop each `literal` entry of the agent and the protocol.

    One that is a mapping replaces only the envs that it names. Returns whether the agent had any.
    """
    if reading not in READINGS:
        raise UserError(f"reading={spell(reading)} is unknown; {suggest(spell(reading), READINGS)}")
    agent_has_literal = False
    for group in "agent", "protocol":
        for setting, entries in tree[group].items():
            if not (isinstance(entries, dict) and LITERAL in entries):
                continue
            if group == "agent":
                agent_has_literal = True
            literal = entries.pop(LITERAL)
            if reading == LITERAL:
                entries = entries | literal if isinstance(literal, dict) else {"default": literal}
            tree[group][setting] = entries["default"] if list(entries) == ["default"] else entries
    return agent_has_literal


def choose_for_env(tree: Tree, env: EnvSettings, env_names: Collection[str]) -> dict[str, str]:
    """Replace each mapping of the agent and the protocol by the entry that fits the env best.

    Returns the entries that were passed over, such as `agent.discount.maze`, with the reason.
    """
    name = tree["env"]["name"]
    code = Path(str(tree["env"]["code"])).name
    kinds = _kinds(env)
    # The keys that fit this env, with the most specific first.
    fitting = [*env.aliases(), name] if name == ANY_ID else [name, *env.aliases()]
    fitting += [kind for kind, applies in kinds.items() if applies]
    fitting += [code, f"{env.space().dims}d", "default"]
    valid_keys = {*kinds, *fitting, *env_names, *(f"{dims}d" for dims in range(1, MAX_DIMS + 1))}

    passed_over: dict[str, str] = {}
    for setting, holder, place in list(_mappings(tree)):
        entries = holder[place]
        for key in entries:
            _check_key(setting, str(key), valid_keys)
        best = next((key for key in fitting if key in entries), None)
        if best is None:
            raise UserError(f"{setting} has no entry for env={name}; add one named `default`")
        holder[place] = entries[best]
        if entries[best] is None and setting.startswith(f"agent.{KWARGS}."):
            del holder[place]  # on this env, the argument is not given
        reason = f"another entry fits the env; set {setting}"
        passed_over |= {f"{setting}.{key}": reason for key in entries if key != best}
    for cap in "max_steps", "max_test_steps":
        if tree["protocol"].get(cap) is None:
            tree["protocol"][cap] = env.step_limit() or DEFAULT_STEP_LIMIT
    return passed_over


def _kinds(env: EnvSettings) -> dict[str, bool]:
    """Whether an env's space is of each kind, in the order in which their entries win."""
    space = env.space()
    continuous_dims = space.dims - len(space.categories)
    is_rich = continuous_dims > 10  # too many to resolve them all
    return {
        "real_small": space.has_real_actions and continuous_dims <= 3,
        "real_rich": space.has_real_actions and is_rich,
        "real": space.has_real_actions,
        "tabular": space.dims > 0 and continuous_dims == 0,
        "rich": is_rich and not env.cuts_actions(),
        # Its states fill little of their box.
        "loose": space.dims > 6 and env.has_declared_bounds(),
    }


def _mappings(tree: Tree) -> Iterator[tuple[str, Tree, str]]:
    """Each setting that goes by the env: its full name, what holds it, and its key there.

    An argument among an agent's `kwargs` may itself be a mapping, so it needs an entry `default`.
    """
    for group in "agent", "protocol":
        for key, value in tree[group].items():
            if isinstance(value, dict) and key != KWARGS:
                yield f"{group}.{key}", tree[group], key
    if isinstance(tree["agent"].get(KWARGS), dict):
        for name, holder, key in arguments(tree["agent"][KWARGS]):
            if isinstance(holder[key], dict) and holder[key]:
                yield f"agent.{name}", holder, key


def entry_name(job: Job) -> str:
    """The key of a mapping that fits a job's env before any other does."""
    return job.env.aliases()[0] if job.names["env"] == ANY_ID else job.names["env"]


def _check_key(setting: str, key: str, valid_keys: set[str]) -> None:
    """Refuse a key of a mapping that can fit no env."""
    if key in valid_keys or key in gymnasium.registry or ":" in key:
        return
    if re.fullmatch(r".+-v\d+", key) and not nearest(key, gymnasium.registry, cutoff=1):
        # Another script may register this id, so even a likely misspelling only gets a warning.
        if meant := nearest(key, gymnasium.registry, NEARLY_AN_ID):
            warn_once(
                f"{setting} has an entry for {key}, which is not registered; did you mean {meant}?"
            )
        return
    meant = nearest(key, gymnasium.registry, NEARLY_AN_ID) or nearest(key, sorted(valid_keys))
    way_out = f"did you mean {meant}?" if meant else "name an env, 2d, 3d, ... or default"
    raise UserError(f"{setting} has an entry for {key}, which is no env; {way_out}")
