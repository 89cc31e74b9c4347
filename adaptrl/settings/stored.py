"""Settings and code from a run folder, which may be a stranger's."""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from adaptrl.envs.base import Space
from adaptrl.errors import UserError
from adaptrl.paths import CONF
from adaptrl.settings.build import PARTS, assign, build_job
from adaptrl.settings.catalogue import GROUPS
from adaptrl.settings.job import Job
from adaptrl.settings.plugins import Code
from adaptrl.settings.schema import spell, values
from adaptrl.settings.yaml_files import load_yaml
from adaptrl.store.files import reading
from adaptrl.store.folder import RunFolder

TRUST = "if you trust it, pass --trust-code (in Python, trust_code=True)"


class UntrustedCodeError(UserError):
    """A run needs code that is not adaptrl's, and the caller has not allowed it."""


def stored_code(folder: RunFolder, group: str, trust_code: bool) -> Code:
    name = spell(folder.config[group].get("code"))
    if not name.endswith(".py"):
        return Code(group, name)
    path = folder.source_file(group)
    if not trust_code:
        raise UntrustedCodeError(f"this run's {group} is the code in {path}; read it, and {TRUST}")
    with reading(path):
        return Code(group, str(path.with_name(name)), path.read_text(encoding="utf-8"))


def stored_space(folder: RunFolder) -> Space:
    with reading(folder.config_file):
        facts = folder.config["facts"]
        low, high = (tuple(map(float, facts[bound])) for bound in ("low", "high"))
        return Space(low, high, int(facts["actions"]), int(facts["first_action"]))


def stored_job(folder: RunFolder, overrides: Mapping[str, Any], trust_code: bool) -> Job:
    """The stored run again: by default all its seeds, in the results folder that it lies in."""
    config = folder.config
    for group in PARTS:
        # Names become folders, so a stored one must not lead out of the results folder.
        if not re.fullmatch(r"[^./\\:][^/\\:]*", spell(config[group].get("name", ""))):
            raise UserError(f"{folder.config_file} is damaged ({group}.name is not a file name)")
    if ":" in spell(config["env"].get("id", "")) and not trust_code:
        raise UntrustedCodeError(f"env.id={config['env']['id']} imports a module; {TRUST}")
    tree = {
        key: value for key, value in load_yaml(CONF / "config.yaml").items() if key != "defaults"
    }
    tree |= {key: config[key] for key in ("seeds", "first_seed") if key in config}
    tree |= {group: dict(config[group]) for group in PARTS}
    *_, env, agent, _ = ("", "", *folder.path.resolve().parts)
    if (env, agent) == (config["env"]["name"], config["agent"]["name"]):
        tree["out"] = str(
            folder.path.parents[2]
            if len(folder.path.parts) > 3
            else folder.path.resolve().parents[2]
        )
    for key, value in overrides.items():
        if key in GROUPS:
            raise UserError(
                f"rerun keeps the run's {key}; change single settings, or start a new run"
            )
        assign(tree, key, value)
    job = build_job(tree, {group: stored_code(folder, group, trust_code) for group in PARTS[:2]})

    changed = dict(
        spell(change).partition("=")[::2] for change in config.get("facts", {}).get("changed", [])
    )
    for group in PARTS:
        differing = {
            key: v
            for key, v in values(getattr(job, group)).items()
            if v != config[group].get(key, v)
        }
        changed |= {f"{group}.{key}": spell(value) for key, value in differing.items()}
    seeds = job.seeds
    if not overrides.keys() & {"seeds", "first_seed"}:
        seeds = tuple(sorted({*seeds, *folder.seeds()}))
    return dataclasses.replace(
        job, changed=tuple(f"{key}={text}" for key, text in changed.items()), seeds=seeds
    )
