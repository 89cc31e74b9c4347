"""From overrides, or from a stored run, to jobs."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from adaptrl import protocol
from adaptrl.agents.base import AgentSettings
from adaptrl.envs.base import EnvSettings
from adaptrl.errors import UserError, suggest
from adaptrl.settings.catalogue import GROUPS, Catalogue
from adaptrl.settings.command import Command, expand, read_overrides
from adaptrl.settings.job import Job, RunSettings
from adaptrl.settings.plugins import Code, find_code, locate
from adaptrl.settings.schema import read, same_value, spell, values

PARTS = ("env", "agent", "protocol")
LABELS = ("name", "code", "revision")  # keys of a part that are not settings
DEFAULT_STEP_LIMIT = 1000

Tree = dict[str, Any]


@dataclass(frozen=True)
class BadJob:
    """A combination of a sweep that cannot run."""

    title: str
    cause: str


def plan(command: Command, catalogue: Catalogue) -> list[Job | BadJob]:
    """The jobs of a command line. One bad combination does not hold up the others."""
    axes = read_overrides(command.overrides, catalogue, command.multirun)
    combinations = []
    for name in axes.get("experiment", [None]):
        own = {}
        if name is not None:
            params = catalogue.compose({"experiment": str(name)})[1].sweeper.params or {}
            own = read_overrides(
                [f"{key}={spell(text)}" for key, text in params.items()], catalogue, True
            )
        combinations += expand(own | axes | ({"experiment": [name]} if name is not None else {}))
    jobs: list[Job | BadJob] = []
    for overrides in combinations:
        try:
            jobs.append(compose_job(overrides, catalogue))
        except UserError as error:
            shown = (
                f"{key}={spell(value)}"
                for key, value in overrides.items()
                if key.split(".")[0] in PARTS
            )
            jobs.append(BadJob(" ".join(shown), str(error)))
    if (
        all(isinstance(job, BadJob) for job in jobs)
        and len({cast(BadJob, job).cause for job in jobs}) == 1
    ):
        raise UserError(cast(BadJob, jobs[0]).cause)
    return jobs


def compose_job(overrides: Mapping[str, Any], catalogue: Catalogue) -> Job:
    choices = {group: spell(overrides[group]) for group in GROUPS if group in overrides}
    tree = catalogue.compose(choices)[0]
    for key, value in overrides.items():
        if key not in GROUPS:
            assign(tree, key, value)
    tree = _interpolated(tree)
    for group, example in ("env", "gridworld"), ("agent", "xcsf_rtc"):
        if "code" not in tree[group]:
            raise UserError(
                f"{group}={tree[group]['name']} names no code; start its file with "
                f"`defaults: [{example}]`, or give it `code: FILE.py`"
            )
    code = {group: find_code(group, spell(tree[group]["code"])) for group in PARTS[:2]}
    job = build_job(tree, code)

    # Defaults are those of the chosen env and agent, with the protocol that was used.
    plain = {group: job.names[group] for group in PARTS[:2]}
    defaults = catalogue.compose(choices if choices.keys() <= plain.keys() else plain)[0]
    changed = []
    if defaults["protocol"]["name"] != job.names["protocol"]:
        changed.append(f"protocol={job.names['protocol']}")
        defaults = catalogue.compose(plain | {"protocol": job.names["protocol"]})[0]
    defaults["protocol"]["max_test_steps"] = _follow_cap(defaults, job)
    defaults = _for_env(_interpolated(defaults), job.env, job.names["env"])
    now = {"env": tree["env"], "agent": values(job.agent), "protocol": values(job.protocol)}
    for group in PARTS:
        typed = values(getattr(job, group))
        changed += [
            f"{group}.{key}={spell(typed[key])}"
            for key in typed
            if key in now[group] and not same_value(now[group][key], defaults[group].get(key))
        ]
    return dataclasses.replace(job, changed=tuple(changed))


def _follow_cap(defaults: Tree, job: Job) -> Any:
    """A test cap that merely follows a changed learning cap is no change of its own."""
    cap = defaults["protocol"].get("max_test_steps")
    return job.protocol.max_steps if cap == "${.max_steps}" else cap


def assign(tree: Tree, key: str, value: Any) -> None:
    """Set a dotted key. Whether the setting exists is for its schema to say."""
    *path, last = key.split(".")
    if path and path[0] not in PARTS:
        way_out = suggest(path[0], PARTS).replace("?", f".{'.'.join([*path[1:], last])}?")
        raise UserError(f"unknown setting {key}; {way_out}")
    if path and last in ("name", "revision") and len(path) == 1:
        raise UserError(f"{key} is not a setting; choose with {path[0]}=NAME")
    for step in path:
        if not isinstance(tree.get(step), dict):
            raise UserError(f"unknown setting {key}; {step} has no parts")
        tree = tree[step]
    tree[last] = value


def build_job(tree: Tree, code: Mapping[str, Code]) -> Job:
    """Check every setting, and build the typed objects."""
    top = {key: value for key, value in tree.items() if key not in PARTS}
    for key in top.keys() - RunSettings.__annotations__.keys():
        dotted = [
            f"{group}.{name}" for group in PARTS for name in tree[group] if name not in LABELS
        ]
        exact = [name for name in dotted if name.endswith(f".{key}")]
        way_out = (
            f"did you mean {exact[0]}?"
            if exact
            else suggest(str(key), [*RunSettings.__annotations__, *GROUPS])
        )
        raise UserError(f"unknown setting {key}; {way_out}")
    run = read(RunSettings, top)
    if not run.out.strip():
        raise UserError("out is empty; name a folder, such as out=runs")
    try:
        env = read(
            code["env"].settings_class(EnvSettings), settings_of(tree, "env"), "env."
        ).resolved()
        tree = _for_env(tree, env, tree["env"]["name"])
        agent = read(
            code["agent"].settings_class(AgentSettings), settings_of(tree, "agent"), "agent."
        )
        agent.check(env.space())
    except UserError:
        raise
    except Exception as error:
        if not (own := [part.name for part in code.values() if part.source]):
            raise
        raise UserError(locate(error, own)) from error
    return Job(
        env=env,
        agent=agent,
        protocol=read(protocol.Settings, settings_of(tree, "protocol"), "protocol."),
        run=run,
        names={group: tree[group]["name"] for group in PARTS},
        code=code,
        changed=(),
        seeds=tuple(range(run.first_seed, run.first_seed + run.seeds)),
    )


def settings_of(tree: Tree, group: str) -> Tree:
    return {key: value for key, value in tree[group].items() if key not in LABELS}


def _interpolated(tree: Tree) -> Tree:
    parts = {key: value for key, value in tree.items() if key != "out"}  # a path stays as typed
    try:
        return tree | cast(Tree, OmegaConf.to_container(OmegaConf.create(parts), resolve=True))
    except OmegaConfBaseException as error:
        raise UserError(f"cannot resolve {error.full_key}: {str(error).splitlines()[0]}") from None


def _for_env(tree: Tree, env: EnvSettings, name: str) -> Tree:
    """Where an agent or protocol setting is a mapping, take the entry that fits the env best."""
    keys = (name, *env.aliases(), tree["env"]["code"], f"{env.space().dims}d", "default")
    tree = tree | {group: dict(tree[group]) for group in PARTS[1:]}
    for group in PARTS[1:]:
        for setting, value in tree[group].items():
            if isinstance(value, dict):
                if not (fitting := [key for key in keys if key in value]):
                    raise UserError(
                        f"{group}.{setting} has no entry for env={name}; add one named `default`"
                    )
                tree[group][setting] = value[fitting[0]]
    for cap in "max_steps", "max_test_steps":
        if tree["protocol"].get(cap) is None:
            tree["protocol"][cap] = env.step_limit() or DEFAULT_STEP_LIMIT
    return tree
