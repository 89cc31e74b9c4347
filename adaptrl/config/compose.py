"""Composing a job's tree of settings from the YAML files and a command's overrides."""

import copy
import dataclasses
import time
from collections.abc import Mapping, Sequence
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
class CommandCache:
    """What the jobs of one command have in common, so that each is loaded only once."""

    code: dict[tuple[str, str], Code] = dataclasses.field(default_factory=dict)
    gym_code: dict[str, GymCode | None] = dataclasses.field(default_factory=dict)
    envs: dict[Any, EnvSettings] = dataclasses.field(default_factory=dict)


def compose(
    overrides: Mapping[str, Any],
    catalogue: Catalogue,
    shared: CommandCache | None = None,
    env: EnvSettings | None = None,
    is_played: bool = True,
) -> Job:
    """The job of one combination of overrides, with the defaults of the files that they choose.

    The jobs of one command pass the same `shared`, so that users' code is looked at only once.
    A given `env` takes the place of the chosen one, whose name then only chooses defaults.
    A job that is not played, such as that of an imported log, may have an env that its agent
    could not act in.
    """
    shared = shared or CommandCache()
    choices = _chosen_files(overrides)
    tree = catalogue.compose(choices).tree
    chosen_on = _take_chosen_on(tree["agent"])
    # A paper's agent may have two values for a setting: as printed (`reading=literal`), and with
    # our repairs. This keeps the chosen one.
    reading = overrides.get("reading", tree.pop("reading"))
    has_two_readings = choose_reading(tree, reading)
    for key, value in overrides.items():
        if key not in (*CHOICES, "reading"):
            assign(tree, key, value)
    protocol_sources = take_sources(tree["protocol"], overrides)  # file or command line
    tree = interpolated(tree)

    code = {group: _code_of(tree, group, catalogue, shared) for group in ("env", "agent")}
    users_groups = [group for group in code if code[group].source]  # built-in code has no text
    if "wrappers" in tree["env"] and "env" not in users_groups and code["env"].name != "gymnasium":
        raise UserError(
            "env.wrappers needs a Gymnasium env; name a built-in one by its id, "
            "as in env=adaptrl/Maze3-v0"
        )
    env_as_given = dict(tree["env"])
    map_name = take_map(tree["env"])
    if env is None:  # it stays None unless it is a Gymnasium env of the user's own
        env = users_env(tree, _gym_code_of(tree["env"], catalogue, shared))
    env = resolved_env(tree, code, env)
    job = build(tree, code, catalogue.env_names, protocol_sources, env=env, is_played=is_played)
    if job.agent.mixes_categories and max(job.space.counts) > 2:
        warn_once(
            f"agent={job.names['agent']} takes categories, such as a Discrete observation, for "
            f"points on a line, so it may learn little; {KEEP_CATEGORIES} keep them apart"
        )

    with located([code["env"]]):  # an error in a user's env names its file and line
        changed = _changes(job, env_as_given, choices, catalogue)
    if map_name is not None and "env.map" in overrides:
        changed.insert(0, f"env.map={map_name}")
    without_effect = dict(job.without_effect)
    if reading == LITERAL and not has_two_readings:
        without_effect["reading"] = "this agent has only one reading"
    if not job.run.reuse and not job.has_users_code:
        without_effect["reuse"] = "seeds of built-in code are always reused; use force=true"
    return dataclasses.replace(
        job,
        env=shared.envs.setdefault((type(job.env), spell(values(job.env))), job.env),
        changed=tuple(changed),
        without_effect=without_effect,
        edited={group: _edit_time(code[group]) for group in users_groups},
        chosen_on=chosen_on,
    )


def compose_env(
    overrides: Mapping[str, Any],
    catalogue: Catalogue,
    is_played: bool = True,
    prefers_real_actions: bool = False,
) -> Job:
    """A job of which only the env and the protocol matter. It has a placeholder agent."""
    has_real_actions = prefers_real_actions or overrides.get("env.actions") == REAL
    agent = "multiscale" if has_real_actions else "grid_q"
    return compose({**overrides, "agent": agent}, catalogue, is_played=is_played)


def _chosen_files(overrides: Mapping[str, Any]) -> dict[str, str]:
    """The names of the YAML files that some overrides choose, by group."""
    choices = {group: spell(overrides[group]) for group in CHOICES if group in overrides}
    if overrides.get("env.map") is not None:
        if "env.obstacles" in overrides:
            raise UserError("env.map gives the obstacles; leave out it or env.obstacles")
        if "env" not in choices and "experiment" not in choices:
            choices["env"] = "gridworld"  # else the run would bear the default maze's name
    return choices


def _take_chosen_on(agent: Tree) -> dict[str, Sequence[int]]:
    """Remove and return the seeds on which `tune` chose an agent's settings, by run."""
    seeds_by_run = convert(CHOSEN_ON, agent.pop(CHOSEN_ON, {}), dict)
    return {
        str(run): convert(f"{CHOSEN_ON}.{run}", seeds, list[Whole])
        for run, seeds in seeds_by_run.items()
    }


def _code_of(tree: Tree, group: str, catalogue: Catalogue, shared: CommandCache) -> Code:
    """The code that a tree's env or agent names."""
    name = tree[group]["name"]
    if "code" not in tree[group]:
        example = "gridworld" if group == "env" else "xcsf_rtc"
        raise UserError(
            f"{group}={name} names no code; start its file with "
            f"`defaults: [{example}]`, or give it `code: FILE.py`"
        )
    code_name = spell(tree[group]["code"])
    if group == "agent" and code_name == FROM_CLASS and name in catalogue.classes:
        return catalogue.classes[name].code
    if (group, code_name) not in shared.code:
        shared.code[group, code_name] = find_code(group, code_name)
    return shared.code[group, code_name]


def _gym_code_of(env: Tree, catalogue: Catalogue, shared: CommandCache) -> GymCode | None:
    """`find_gym_code`, called once for each id and set of wrappers in a command."""
    key = spell([env.get("id"), wrapper_modules(env)])
    if key not in shared.gym_code:
        shared.gym_code[key] = find_gym_code(env, catalogue.module_folders)
    return shared.gym_code[key]


def _edit_time(code: Code) -> float:
    """When a user's files were last saved. A class has no file, and counts as edited just now."""
    if code.pickle:
        return time.time()
    files = code.name, *(helper.file for helper in code.helpers)
    return max(Path(file).stat().st_mtime for file in files)


def _changes(
    job: Job, env_as_given: Tree, choices: dict[str, str], catalogue: Catalogue
) -> list[str]:
    """The settings that differ from the defaults of the chosen files, each as key=value."""
    changed = []
    # The defaults are those of the env and the agent alone. What an experiment's file sets is a
    # change. Another protocol than the env's own is one change, and brings its own defaults.
    if "protocol" in choices or "experiment" in choices:
        choices = {"env": job.names["env"], "agent": job.names["agent"]}
    files = catalogue.compose(choices).tree
    if files["protocol"]["name"] != job.names["protocol"]:
        changed.append(f"protocol={job.names['protocol']}")
        files = catalogue.compose(dict(job.names)).tree
    defaults = _defaults(job, files, catalogue)
    for group in GROUPS:
        checked = values(getattr(job, group))
        if group == "agent":
            checked = dotted(checked)
        given = env_as_given if group == "env" else checked  # an env may fill in gaps of its own
        for key, value in checked.items():
            if key in given and not same_value(given[key], defaults[group].get(key)):
                changed.append(f"{group}.{key}={spell(value)}")
    return changed


def _defaults(job: Job, files: Tree, catalogue: Catalogue) -> Tree:
    """The value that each of a job's settings has by default, from the tree of its files."""
    if files["protocol"].get("max_test_steps") == FOLLOWS_CAP:
        # A test cap that merely follows a changed learning cap is no change of its own.
        files["protocol"]["max_test_steps"] = job.protocol.max_steps
    files["agent"].pop(CHOSEN_ON, None)
    choose_reading(files)
    defaults = interpolated(files)
    choose_for_env(defaults, job.env, catalogue.env_names)
    defaults["protocol"] |= _dependent_defaults(defaults["protocol"], job.protocol)
    defaults["agent"] = dotted(defaults["agent"])
    return defaults


def _dependent_defaults(in_files: Tree, protocol: ProtocolSettings) -> Tree:
    """The defaults of the protocol's settings that follow from its other settings.

    For example, `total_steps=1000` turns `episodes` off, and sets `test_every_steps`. The user made
    one change there, and a run's name is to show only that one.
    """
    chosen = values(protocol)
    implied = chosen | {name: in_files.get(name) for name in DEPENDENT}
    if protocol.test_every_steps or protocol.continuing:  # both need frozen tests
        implied["frozen_tests"] = True
    if implied["test_every_steps"] is None:
        settle(implied, sources={})  # as if the user had given none of them
    # A setting that another has turned off is no change either.
    return {name: None if chosen[name] is None else implied[name] for name in DEPENDENT}


def assign(tree: Tree, key: str, value: Any) -> None:
    """Set a dotted key. Whether the setting exists is for its schema to say."""
    *path, last = key.split(".")
    if path and path[0] not in GROUPS:
        rest = key.partition(".")[2]
        # "did you mean agent?" becomes "did you mean agent.tilings?".
        way_out = suggest(path[0], GROUPS).replace("?", f".{rest}?")
        raise UserError(f"unknown setting {key}; {way_out}")
    if len(path) == 1 and last in ("name", CODE_DIGEST):
        raise UserError(f"{key} is not a setting; choose with {path[0]}=NAME")
    is_in_kwargs = len(path) > 1 and path[1] == KWARGS
    for step in path:
        if is_in_kwargs and tree.get(step) is None:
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
    if env["code"] != "maze":
        return None
    name = env.pop("map", None)
    if name is None:
        return None
    from adaptrl.envs.mazes.text_map import map_settings  # SciPy is slow to import

    path = Path(spell(name) if isinstance(name, int | float | list) else name).expanduser()
    for key, value in map_settings(path, needs_goal=env.get("goal") is None).items():
        if key == "obstacles" or not env.get(key):
            env[key] = value
    return path.stem
