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
from adaptrl.config.hydra_adapter import resolved
from adaptrl.config.job import HALF_HASH, Job
from adaptrl.config.protocol_defaults import DEPENDENT, Source, default_interval, typed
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
    own = {name: text for name, text in folder.sources.items() if name.startswith(code.group)}
    is_named = code.source or folder.config[code.group].get("code") == code.name
    return bool(is_named) and {k: without_layout(text) for k, text in own.items()} == code.meaning


def stored_space(folder: RunFolder) -> Space:
    with parsing(folder.config_file):
        return Space.from_data(folder.config["facts"])


def stored_job(
    folder: RunFolder,
    overrides: Mapping[str, Any],
    trust_code: bool,
    modules: Sequence[Path] = (),
    known: Mapping[str, Code] | None = None,
    with_init: bool = True,
) -> Job:
    """The stored run again: by default all its seeds, in the results folder that it lies in.

    Stored code that equals the `known` code needs no trust.
    """
    config = upgraded(folder.read_config())
    _refuse_import(folder)
    is_gymnasiums = config["env"].get("code") == "gymnasium"
    if ":" in spell(config["env"].get("id", "")) and not trust_code:
        raise UntrustedCodeError(f"env.id={config['env']['id']} imports a module; {TRUST}")
    for wrapper in read_wrappers(config["env"].get("wrappers", ())) if is_gymnasiums else ():
        if not (trust_code or wrapper.is_harmless):
            raise UntrustedCodeError(f"env.wrappers runs {wrapper.module}.{wrapper.name}; {TRUST}")
    tree = load_yaml(CONF / "config.yaml")
    del tree["defaults"], tree["reading"]
    kept = *GROUPS, "seeds", "first_seed"
    tree |= {key: copy.deepcopy(config[key]) for key in kept if key in config}
    for place in folder.path.resolve(), folder.path:
        if place.parts[-3:-1] == (config["env"].get("name"), config["agent"].get("name")):
            tree["out"] = str(place.parents[2])
    facts = config.get("facts") or {}
    warm_start, label = folder.warm_start(config)
    if warm_start and with_init:
        tree["init"] = str(warm_start.path)
    for key, value in overrides.items():
        if key in (*CHOICES, "reading"):
            raise UserError(f"rerun keeps the run's {key}; change single settings, or start anew")
        assign(tree, key, resolved(value, tree, "given") if "${" in spell(value) else value)
    if overrides.get("env.map") is not None:  # with its own goal and start
        tree["env"] |= {key: None for key in ("goal", "start") if f"env.{key}" not in overrides}
        take_map(tree["env"])
    stored = []
    if folder.has_whole_envs and not overrides.keys() & {"env.id", "env.wrappers"}:
        stored = stored_helpers(spell(tree["env"].get("id")), folder.sources)
    env = users_env(tree, find_gym_code(tree["env"], modules, stored))
    code = {}
    for group in GROUPS[:2]:
        is_known = known and known[group].source and has_code(folder, known[group])
        code[group] = known[group] if known and is_known else stored_code(folder, group, trust_code)
    sources = _stored_sources(config, overrides) | typed(overrides)
    if "test_every_steps" not in sources:
        tree["protocol"]["test_every_steps"] = None
    env = resolved_env(tree, code, env)
    job = build(tree, code, (), sources, "" if "init" in overrides else label, env)

    changed = dict(spell(change).partition("=")[::2] for change in facts.get("changed", []))
    for group in GROUPS:
        now, before = values(getattr(job, group)), config[group]
        if group == "agent":
            now, before = dotted(now), dotted(before)
        for key, value in now.items():
            is_new_argument = "." in key and key not in before
            if is_new_argument or not same_value(value, before.get(key, value)):
                changed[f"{group}.{key}"] = spell(value)
    if "test_every_steps" not in sources:
        changed.pop("protocol.test_every_steps", None)
    seeds = {*job.seeds}
    if not overrides.keys() & {"seeds", "first_seed"}:
        seeds |= {*asked_seeds(config), *folder.seeds()}
    return dataclasses.replace(
        job,
        seeds=tuple(sorted(seeds)),
        changed=tuple(f"{key}={text}" for key, text in changed.items()),
        edited=folder.edit_times(config),
        trusts_code=trust_code,
        chosen_on={str(facts.get("hash"))[:HALF_HASH]: folder.seeds("trials")},
    )


def _stored_sources(config: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Source]:
    """The stored protocol's dependent settings that count as chosen, and so are kept."""
    plan = config["protocol"]
    kept = {name for name in DEPENDENT if plan.get(name) is not None}
    if "protocol.total_steps" in overrides and not plan["total_steps"]:
        # A first budget of steps takes the place of what it would in a new command.
        changes = (config.get("facts") or {}).get("changed", [])
        changed = {spell(change).partition("=")[0] for change in changes}
        kept = {name for name in kept - {"episodes"} if f"protocol.{name}" in changed}
    is_default = plan["test_every_steps"] == default_interval(plan["total_steps"] or 0)
    if is_default and overrides.get("protocol.total_steps") is not None:  # it follows the budget
        kept.discard("test_every_steps")
    return dict.fromkeys(kept, Source.FILE)
