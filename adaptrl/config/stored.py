"""Making a job or an env from a run folder. It may be a stranger's, so its code needs trust."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from adaptrl.config.build import build, find_gym_code, resolved_env, users_env
from adaptrl.config.catalogue import CHOICES
from adaptrl.config.code import FROM_CLASS, Code, from_texts
from adaptrl.config.compose import assign, take_map
from adaptrl.config.hydra_adapter import Tree, resolved
from adaptrl.config.job import HALF_HASH, Job
from adaptrl.config.protocol_defaults import (
    DEPENDENT,
    Source,
    command_line_sources,
    default_interval,
)
from adaptrl.core import CONF
from adaptrl.core.env import Space
from adaptrl.core.errors import UserError
from adaptrl.core.schema import GROUPS, dotted, same_value, spell, values
from adaptrl.core.sources import without_layout
from adaptrl.core.yaml_files import load_yaml
from adaptrl.envs.gym.wrappers import read_wrappers
from adaptrl.runs.files import parsing
from adaptrl.runs.folder import RunFolder, asked_seeds
from adaptrl.runs.upgrade import upgraded
from adaptrl.user.gym_code import stored_helpers

TRUST = "if you trust it, pass --trust-code (in Python, trust_code=True)"


class UntrustedCodeError(UserError):
    """A run needs code that is not adaptrl's, and the caller has not allowed it."""


def _refuse_import(folder: RunFolder) -> None:
    if folder.is_imported:
        raise UserError(f"{folder.path} was imported, so it has no agent; only reports can use it")


def stored_code(folder: RunFolder, group: str, trust_code: bool) -> Code:
    """The code of a run's env or agent. A user's own is run from the stored copy."""
    if group == "agent":
        _refuse_import(folder)
    name = spell(folder.read_config()[group].get("code"))
    if not name.endswith(".py"):
        return Code(group, name)
    path = folder.source_file(group)
    if name == FROM_CLASS and not trust_code:
        raise UntrustedCodeError(
            f"this run's {group} is the pickle of a class, which can run any code; {TRUST}"
        )
    if not trust_code:
        raise UntrustedCodeError(
            f"this run's {group} is the code in {path.parent}; read it, and {TRUST}"
        )
    with parsing(path):
        texts = folder.sources | {group: path.read_text(encoding="utf-8")}
    pickle = folder.class_file.read_bytes() if name == FROM_CLASS else b""
    return from_texts(group, name, texts, path, pickle)


def has_code(folder: RunFolder, code: Code) -> bool:
    """Whether a run's env or agent is this code, whatever its comments and layout."""
    texts = {name: text for name, text in folder.sources.items() if name.startswith(code.group)}
    if not code.source and folder.config[code.group].get("code") != code.name:
        return False
    return {name: without_layout(text) for name, text in texts.items()} == code.texts_without_layout


def stored_space(folder: RunFolder) -> Space:
    """The states and actions of a run's env, as its config.yaml records them."""
    with parsing(folder.config_file):
        return Space.from_data(folder.config["facts"])


def stored_job(
    folder: RunFolder,
    overrides: Mapping[str, Any],
    trust_code: bool,
    modules: Sequence[Path] = (),
    trusted_code: Mapping[str, Code] | None = None,
    with_init: bool = True,
) -> Job:
    """The job that repeats a stored run: by default all its seeds, in the same results folder.

    `modules` are the folders in which a Gymnasium env's module may lie. Stored code that equals
    `trusted_code` needs no trust. Without `with_init`, the run's warm start is left out.
    """
    config = upgraded(folder.read_config())
    _refuse_import(folder)
    if not trust_code:
        _refuse_gym_code(config["env"])
    tree = _stored_tree(folder, config)
    warm_start, label = folder.warm_start(config)
    if warm_start and with_init:
        tree["init"] = str(warm_start.path)
    _apply_overrides(tree, overrides)

    helpers = []
    if folder.has_whole_envs and not overrides.keys() & {"env.id", "env.wrappers"}:
        helpers = stored_helpers(spell(tree["env"].get("id")), folder.sources)
    env = users_env(tree, find_gym_code(tree["env"], modules, helpers))
    code = {}
    for group in "env", "agent":
        trusted = trusted_code[group] if trusted_code else None
        if trusted and trusted.source and has_code(folder, trusted):
            code[group] = trusted
        else:
            code[group] = stored_code(folder, group, trust_code)

    sources = _stored_sources(config, overrides) | command_line_sources(overrides)
    has_default_interval = "test_every_steps" not in sources
    if has_default_interval:
        tree["protocol"]["test_every_steps"] = None
    if "init" in overrides:
        label = ""
    env = resolved_env(tree, code, env)
    job = build(tree, code, sources=sources, warm_start_label=label, env=env)

    changed = _stored_changes(config) | _new_changes(job, config)
    if has_default_interval:
        changed.pop("protocol.test_every_steps", None)
    seeds = set(job.seeds)
    if not overrides.keys() & {"seeds", "first_seed"}:
        seeds.update(asked_seeds(config), folder.seeds())
    stored_hash = str((config.get("facts") or {}).get("hash"))
    return dataclasses.replace(
        job,
        seeds=tuple(sorted(seeds)),
        changed=tuple(f"{key}={text}" for key, text in changed.items()),
        edited=folder.edit_times(config),
        trusts_code=trust_code,
        chosen_on={stored_hash[:HALF_HASH]: folder.seeds("trials")},
    )


def _refuse_gym_code(env: Tree) -> None:
    """Refuse an env whose id or wrappers would run code that the user has not allowed."""
    if ":" in spell(env.get("id", "")):
        raise UntrustedCodeError(f"env.id={env['id']} imports a module; {TRUST}")
    if env.get("code") != "gymnasium":
        return
    for wrapper in read_wrappers(env.get("wrappers", ())):
        if not wrapper.is_harmless:
            raise UntrustedCodeError(f"env.wrappers runs {wrapper.module}.{wrapper.name}; {TRUST}")


def _stored_tree(folder: RunFolder, config: Mapping[str, Any]) -> Tree:
    """A run's settings, with `out` at its results folder and defaults for what is not stored."""
    tree = load_yaml(CONF / "config.yaml")
    del tree["defaults"], tree["reading"]
    for key in *GROUPS, "seeds", "first_seed":
        if key in config:
            tree[key] = copy.deepcopy(config[key])
    for path in folder.path.resolve(), folder.path:  # a run lies in OUT/ENV/AGENT/RUN
        if path.parts[-3:-1] == (config["env"].get("name"), config["agent"].get("name")):
            tree["out"] = str(path.parents[2])
    return tree


def _apply_overrides(tree: Tree, overrides: Mapping[str, Any]) -> None:
    for key, value in overrides.items():
        if key in (*CHOICES, "reading"):
            raise UserError(f"rerun keeps the run's {key}; change single settings, or start anew")
        if "${" in spell(value):
            value = resolved(value, tree, "given")
        assign(tree, key, value)
    if overrides.get("env.map") is not None:  # a new map brings its own goal and start
        tree["env"] |= {key: None for key in ("goal", "start") if f"env.{key}" not in overrides}
        take_map(tree["env"])


def _stored_changes(config: Mapping[str, Any]) -> dict[str, str]:
    """The settings of a run that were not at their defaults, with their values as text."""
    changes = {}
    for change in (config.get("facts") or {}).get("changed", []):
        key, _, text = spell(change).partition("=")
        changes[key] = text
    return changes


def _new_changes(job: Job, config: Mapping[str, Any]) -> dict[str, str]:
    """The settings in which a job differs from a stored run, with their values as text."""
    changes = {}
    for group in GROUPS:
        now = values(getattr(job, group))
        before = config[group]
        if group == "agent":
            now, before = dotted(now), dotted(before)
        for key, value in now.items():
            is_new_argument = "." in key and key not in before
            if is_new_argument or not same_value(value, before.get(key, value)):
                changes[f"{group}.{key}"] = spell(value)
    return changes


def _stored_sources(config: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Source]:
    """The stored protocol's dependent settings that count as chosen, and so are kept."""
    protocol = config["protocol"]
    kept = {name for name in DEPENDENT if protocol.get(name) is not None}
    if "protocol.total_steps" in overrides and not protocol["total_steps"]:
        # A first budget of steps takes the place of what it would in a new command.
        changed = _stored_changes(config)
        kept = {name for name in kept - {"episodes"} if f"protocol.{name}" in changed}
    is_default = protocol["test_every_steps"] == default_interval(protocol["total_steps"] or 0)
    if is_default and overrides.get("protocol.total_steps") is not None:  # it follows the budget
        kept.discard("test_every_steps")
    return dict.fromkeys(kept, Source.FILE)
