"""Composing a job's tree of settings from the YAML files and a command's overrides."""

import copy
import dataclasses
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from adaptrl.config.build import build, find_gym_code, resolved_env, users_env, wrapper_modules
from adaptrl.config.catalogue import CHOICES, Catalogue
from adaptrl.config.code import FROM_CLASS, Code, find_code, located
from adaptrl.config.hydra_adapter import FOLLOWS_CAP, Tree, interpolated
from adaptrl.config.job import Job
from adaptrl.config.mappings import LITERAL, choose_for_env, choose_reading
from adaptrl.config.protocol_defaults import DEPENDENT, settle, take_sources
from adaptrl.core.encoding import REAL
from adaptrl.core.env import EnvSettings
from adaptrl.core.errors import UserError, suggest
from adaptrl.core.protocol import ProtocolSettings
from adaptrl.core.schema import (
    CHOSEN_ON,
    CODE_DIGEST,
    GROUPS,
    KWARGS,
    Whole,
    convert,
    dotted,
    same_value,
    spell,
    values,
)
from adaptrl.core.text import warn_once
from adaptrl.user.gym_code import GymCode

KEEP_CATEGORIES = "cmac, grid_q, multiscale and tile_coding"


@dataclasses.dataclass
class Shared:
    """What the jobs of one command have in common."""

    code: dict[tuple[str, str], Code] = dataclasses.field(default_factory=dict)
    gym_code: dict[str, GymCode | None] = dataclasses.field(default_factory=dict)
    envs: dict[Any, EnvSettings] = dataclasses.field(default_factory=dict)


def compose(
    overrides: Mapping[str, Any], catalogue: Catalogue, shared: Shared | None = None,
    env: EnvSettings | None = None, is_played: bool = True,
) -> Job:  # fmt: skip
    """The job of one combination of overrides, with the defaults of the files that they choose.

    The jobs of one command pass the same `shared`, so that users' code is looked at only once.
    A given `env` takes the place of the chosen one, whose name then only chooses defaults.
    Unless the job `is_played`, its agent need not suit its env.
    """
    shared = shared or Shared()
    choices = {group: spell(overrides[group]) for group in CHOICES if group in overrides}
    if overrides.get("env.map") is not None:
        if "env.obstacles" in overrides:
            raise UserError("env.map gives the obstacles; leave out it or env.obstacles")
        if not choices.keys() & {"env", "experiment"}:
            choices["env"] = "gridworld"  # else the run would bear the default maze's name
    tree = catalogue.compose(choices).tree
    chosen_on = {
        str(run): convert(f"{CHOSEN_ON}.{run}", seeds, list[Whole])
        for run, seeds in convert(CHOSEN_ON, tree["agent"].pop(CHOSEN_ON, {}), dict).items()
    }
    reading = overrides.get("reading", tree.pop("reading"))
    is_idle = not choose_reading(tree, reading) and reading == LITERAL
    for key, value in overrides.items():
        if key not in (*CHOICES, "reading"):
            assign(tree, key, value)
    sources = take_sources(tree["protocol"], overrides)
    tree, code = interpolated(tree), {}
    for group, example in ("env", "gridworld"), ("agent", "xcsf_rtc"):
        if "code" not in tree[group]:
            raise UserError(
                f"{group}={tree[group]['name']} names no code; start its file with "
                f"`defaults: [{example}]`, or give it `code: FILE.py`"
            )
        name = group, spell(tree[group]["code"])
        if name == ("agent", FROM_CLASS) and tree[group]["name"] in catalogue.classes:
            code[group] = catalogue.classes[tree[group]["name"]].code
            continue
        if name not in shared.code:
            shared.code[name] = find_code(*name)
        code[group] = shared.code[name]
    if "wrappers" in tree["env"] and not code["env"].source and code["env"].name != "gymnasium":
        raise UserError(
            "env.wrappers needs a Gymnasium env; name a built-in one by its id, "
            "as in env=adaptrl/Maze3-v0"
        )
    given = dict(tree["env"])
    drawn = take_map(tree["env"])
    if not env:
        gym_key = spell([tree["env"].get("id"), wrapper_modules(tree["env"])])
        if gym_key not in shared.gym_code:
            shared.gym_code[gym_key] = find_gym_code(tree["env"], catalogue.module_folders)
        env = users_env(tree, shared.gym_code[gym_key])
    env = resolved_env(tree, code, env)
    job = build(tree, code, catalogue.env_names, sources, env=env, is_played=is_played)
    if job.agent.mixes_categories and max(job.space.counts) > 2:
        warn_once(
            f"agent={job.names['agent']} takes categories, such as a Discrete observation, for "
            f"points on a line, so it may learn little; {KEEP_CATEGORIES} keep them apart"
        )
    with located([code["env"]]):
        changed = _changes(job, given, choices, catalogue)
    if drawn is not None and "env.map" in overrides:
        changed = f"env.map={drawn}", *changed
    idle = dict(job.idle)
    if is_idle:
        idle["reading"] = "this agent has only one reading"
    if not (job.run.reuse or job.has_users_code):
        idle["reuse"] = "seeds of built-in code are always reused; use force=true"
    return dataclasses.replace(
        job,
        env=shared.envs.setdefault((type(job.env), spell(values(job.env))), job.env),
        changed=changed,
        idle=idle,
        edited={group: _edit_time(each) for group, each in code.items() if each.source},
        chosen_on=chosen_on,
    )


def _edit_time(code: Code) -> float:
    """When a user's files were last saved. Of a class, the edit that is given now is the newest."""
    if code.pickle:
        return time.time()
    files = code.name, *(helper.file for helper in code.helpers)
    return max(Path(file).stat().st_mtime for file in files)


def compose_env(
    overrides: Mapping[str, Any], catalogue: Catalogue, needs_space: bool = True,
    prefers_real_actions: bool = False,
) -> Job:  # fmt: skip
    """A job of which only the env and the protocol matter. Its agent suits any `Space`."""
    is_real = prefers_real_actions or overrides.get("env.actions") == REAL
    agent = "multiscale" if is_real else "grid_q"
    return compose({**overrides, "agent": agent}, catalogue, is_played=needs_space)


def _changes(job: Job, env: Tree, choices: dict[str, str], catalogue: Catalogue) -> tuple[str, ...]:
    """The settings that differ from the defaults of the chosen env, agent and protocol."""
    plain, changed = {group: job.names[group] for group in job.code}, []
    defaults = catalogue.compose(choices if choices.keys() <= plain.keys() else plain).tree
    if defaults["protocol"]["name"] != job.names["protocol"]:
        changed.append(f"protocol={job.names['protocol']}")
        defaults = catalogue.compose(dict(job.names)).tree
    if defaults["protocol"].get("max_test_steps") == FOLLOWS_CAP:
        # A test cap that merely follows a changed learning cap is no change of its own.
        defaults["protocol"]["max_test_steps"] = job.protocol.max_steps
    defaults["agent"].pop(CHOSEN_ON, None)
    choose_reading(defaults)
    defaults = interpolated(defaults)
    choose_for_env(defaults, job.env, catalogue.env_names)
    defaults["protocol"] |= _dependent_defaults(defaults["protocol"], job.protocol)
    for group in GROUPS:
        typed = values(getattr(job, group))
        if group == "agent":
            typed, defaults[group] = dotted(typed), dotted(defaults[group])
        given = env if group == "env" else typed  # an env may fill in gaps of its own
        changed += [
            f"{group}.{key}={spell(typed[key])}"
            for key in typed
            if key in given and not same_value(given[key], defaults[group].get(key))
        ]
    return tuple(changed)


def _dependent_defaults(plain: Tree, protocol: ProtocolSettings) -> Tree:
    """The values of a protocol's dependent settings that are no change, given its other ones."""
    chosen = values(protocol)
    implied = chosen | {name: plain.get(name) for name in DEPENDENT}
    if protocol.test_every_steps or protocol.continuing:
        implied["frozen_tests"] = True
    if implied["test_every_steps"] is None:
        settle(implied, {})
    return {name: None if chosen[name] is None else implied[name] for name in DEPENDENT}


def assign(tree: Tree, key: str, value: Any) -> None:
    """Set a dotted key. Whether the setting exists is for its schema to say."""
    *path, last = key.split(".")
    if path and path[0] not in GROUPS:
        way_out = suggest(path[0], GROUPS).replace("?", f".{key.partition('.')[2]}?")
        raise UserError(f"unknown setting {key}; {way_out}")
    if len(path) == 1 and last in ("name", CODE_DIGEST):
        raise UserError(f"{key} is not a setting; choose with {path[0]}=NAME")
    for step in path:
        if path[1:2] == [KWARGS] and tree.get(step) is None:
            tree[step] = {}
        if not isinstance(tree.get(step), dict):
            raise UserError(f"unknown setting {key}; {step} has no parts")
        tree = tree[step]
    old = tree.get(last)
    if isinstance(old, dict) and isinstance(value, dict) and old.keys() - value.keys():
        warn_once(f"{key} is replaced whole, where Hydra would merge; for that, write {key}.NAME=")
    tree[last] = copy.deepcopy(value)


def take_map(env: dict[str, Any]) -> str | None:
    """Put a maze's map into its settings, as a run stores the layout and not the path.

    Returns the map's name. A goal or a start among the settings wins over the map's.
    """
    if env["code"] != "maze" or (name := env.pop("map", None)) is None:
        return None
    from adaptrl.envs.mazes.text_map import map_settings  # SciPy is slow to import

    path = Path(spell(name) if isinstance(name, int | float | list) else name).expanduser()
    drawn = map_settings(path, needs_goal=env.get("goal") is None)
    env |= {key: value for key, value in drawn.items() if key == "obstacles" or not env.get(key)}
    return path.stem
