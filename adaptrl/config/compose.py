"""From overrides, or from stored settings, to checked and typed objects."""

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from adaptrl.config.catalogue import CHOICES, Catalogue
from adaptrl.config.code import Code, find_code, located
from adaptrl.config.env_files import import_env_module, take_map
from adaptrl.config.hydra_adapter import EPISODES_GIVEN, FOLLOWS_CAP, Tree, interpolated
from adaptrl.config.per_env import choose_for_env
from adaptrl.config.readings import LITERAL, choose_reading
from adaptrl.core.agent import AgentSettings
from adaptrl.core.env import EnvSettings, Space
from adaptrl.core.errors import UserError, suggest
from adaptrl.core.metric import ENV_METRICS
from adaptrl.core.opened_files import Watch
from adaptrl.core.protocol import ProtocolSettings
from adaptrl.core.schema import (
    CHOSEN_ON,
    GROUPS,
    MAX_SEEDS,
    Positive,
    Range,
    S,
    Schema,
    Whole,
    convert,
    edit_key,
    read,
    same_value,
    spell,
    values,
)
from adaptrl.core.text import warn_once

LABELS = ("name", "code")  # the keys of every group that are not settings


class RunSettings(Schema):
    """The settings of no group. Only `init` has a say in a seed's result."""

    seeds: Annotated[int, Range(1, MAX_SEEDS)]
    first_seed: Whole
    workers: Annotated[int, Range(1, 4096)] | None
    out: str
    force: Literal[False, True, "stale"]
    checkpoint_every: Positive
    init: str | None = None

    def __post_init__(self) -> None:
        if not self.out.strip():
            raise UserError("out is empty; name a folder, such as out=runs")


@dataclass(frozen=True)
class Setup:
    """One env, agent and protocol."""

    env: EnvSettings
    agent: AgentSettings
    protocol: ProtocolSettings
    run: RunSettings
    names: Mapping[str, str]  # of the YAML files, by group
    code: Mapping[str, Code]  # of the env and the agent
    changed: tuple[str, ...] = ()  # the settings that are not at their defaults, as key=value
    passed_over: frozenset[str] = frozenset()  # the entries of mappings that are for other envs
    watches: Mapping[str, Watch] = field(default_factory=dict)  # on the user's code, by group
    chosen_on: Mapping[str, Sequence[int]] = field(default_factory=dict)  # seeds, by a run's family

    @property
    def title(self) -> str:
        return " ".join([f"env={self.names['env']}", f"agent={self.names['agent']}", *self.changed])

    @functools.cached_property
    def space(self) -> Space:
        return self.env.space()


def compose(overrides: Mapping[str, Any], catalogue: Catalogue) -> Setup:
    choices = {group: spell(overrides[group]) for group in CHOICES if group in overrides}
    if overrides.get("env.map") is not None:
        if "env.obstacles" in overrides:
            raise UserError("env.map gives the obstacles; leave out it or env.obstacles")
        if not choices.keys() & {"env", "experiment"}:
            choices["env"] = "gridworld"  # else the run would bear the default maze's name
    tree = catalogue.compose(choices).tree
    chosen_on = _chosen_on(tree["agent"].pop(CHOSEN_ON, {}))
    reading = overrides.get("reading", tree.pop("reading"))
    is_idle = not choose_reading(tree, reading) and reading == LITERAL
    for key, value in overrides.items():
        if key not in (*CHOICES, "reading"):
            assign(tree, key, value)
    is_given = tree["protocol"].pop(EPISODES_GIVEN, False)
    is_given |= any(key.startswith("protocol.episodes") for key in overrides)
    tree, code = interpolated(tree), {}
    for group, example in ("env", "gridworld"), ("agent", "xcsf_rtc"):
        if "code" not in tree[group]:
            raise UserError(
                f"{group}={tree[group]['name']} names no code; start its file with "
                f"`defaults: [{example}]`, or give it `code: FILE.py`"
            )
        code[group] = find_code(group, spell(tree[group]["code"]))
    given = dict(tree["env"])
    drawn = take_map(tree["env"])
    import_env_module(tree["env"], catalogue.module_folders)
    setup = build(tree, code, catalogue.env_names, keep_episodes=is_given)
    changed = _changes(setup, given, choices, catalogue)
    if drawn is not None and "env.map" in overrides:
        changed = f"env.map={drawn}", *changed
    passed_over = setup.passed_over | ({"reading"} if is_idle else set())
    return dataclasses.replace(setup, changed=changed, passed_over=passed_over, chosen_on=chosen_on)


def _chosen_on(given: Any) -> dict[str, Sequence[int]]:
    runs = convert(CHOSEN_ON, given, dict).items()
    return {str(run): convert(f"{CHOSEN_ON}.{run}", seeds, list[Whole]) for run, seeds in runs}


def compose_env(overrides: Mapping[str, Any], catalogue: Catalogue) -> Setup:
    """For the env and its protocol alone. A setup needs an agent, and this one suits any env."""
    return compose({**overrides, "agent": "grid_q"}, catalogue)


def _changes(
    setup: Setup, env: Tree, choices: dict[str, str], catalogue: Catalogue
) -> tuple[str, ...]:
    """Against the defaults of the chosen env and agent, with the protocol that was used."""
    plain, changed = {group: setup.names[group] for group in setup.code}, []
    defaults = catalogue.compose(choices if choices.keys() <= plain.keys() else plain).tree
    if defaults["protocol"]["name"] != setup.names["protocol"]:
        changed.append(f"protocol={setup.names['protocol']}")
        defaults = catalogue.compose(dict(setup.names)).tree
    if defaults["protocol"].get("max_test_steps") == FOLLOWS_CAP:
        # A test cap that merely follows a changed learning cap is no change of its own.
        defaults["protocol"]["max_test_steps"] = setup.protocol.max_steps
    defaults["agent"].pop(CHOSEN_ON, None)
    choose_reading(defaults)
    defaults = interpolated(defaults)
    choose_for_env(defaults, setup.env, catalogue.env_names)
    if setup.protocol.total_steps:
        defaults["protocol"]["episodes"] = None
    for group in GROUPS:
        typed = values(getattr(setup, group))
        given = env if group == "env" else typed  # an env may fill in gaps of its own
        changed += [
            f"{group}.{key}={spell(typed[key])}"
            for key in typed
            if key in given and not same_value(given[key], defaults[group].get(key))
        ]
    return tuple(changed)


def assign(tree: Tree, key: str, value: Any) -> None:
    """Set a dotted key. Whether the setting exists is for its schema to say."""
    *path, last = key.split(".")
    if path and path[0] not in GROUPS:
        way_out = suggest(path[0], GROUPS).replace("?", f".{key.partition('.')[2]}?")
        raise UserError(f"unknown setting {key}; {way_out}")
    is_label = last in ("name", edit_key(tree[path[0]])) if len(path) == 1 else False
    if is_label:
        raise UserError(f"{key} is not a setting; choose with {path[0]}=NAME")
    for step in path:
        if key.startswith("env.kwargs.") and tree.get(step) is None:
            tree[step] = {}
        if not isinstance(tree.get(step), dict):
            raise UserError(f"unknown setting {key}; {step} has no parts")
        tree = tree[step]
    old = tree.get(last)
    if isinstance(old, dict) and isinstance(value, dict) and old.keys() - value.keys():
        warn_once(f"{key} is replaced whole, where Hydra would merge; for that, write {key}.NAME=")
    tree[last] = copy.deepcopy(value)


def build(
    tree: Tree,
    code: Mapping[str, Code],
    env_names: Collection[str] = (),
    keep_episodes: bool = True,
) -> Setup:
    """Check every setting, and build the typed objects. A budget of steps may drop `episodes`."""
    top = {key: value for key, value in tree.items() if key not in GROUPS}
    for key in top.keys() - RunSettings.__annotations__.keys():
        meant = [f"{group}.{key}" for group in GROUPS if key in tree[group] and key not in LABELS]
        known = [*RunSettings.__annotations__, *CHOICES, "reading"]
        way_out = f"did you mean {meant[0]}?" if meant else suggest(str(key), known)
        raise UserError(f"unknown setting {key}; {way_out}")
    run = read(RunSettings, top)
    watches = {g: Watch(own.digest, spell(tree[g])) for g, own in code.items() if own.source}
    for watch in watches.values():
        watch.renew()
    with located(code.values()):
        schema = code["env"].settings_class(EnvSettings)
        with watching(watches, "env"):
            env = read_group(schema, tree, "env").resolved()
            space = env.space()
        if env.metric not in ENV_METRICS:
            raise UserError(
                f"the env's metric={env.metric} is unknown; {suggest(env.metric, ENV_METRICS)}"
            )
        passed_over = choose_for_env(tree, env, env_names)
        with watching(watches, "agent"):
            agent = read_group(code["agent"].settings_class(AgentSettings), tree, "agent")
            agent.check(space)
    if tree["protocol"].get("total_steps") is not None and not keep_episodes:
        tree["protocol"]["episodes"] = None
    protocol = read_group(ProtocolSettings, tree, "protocol")
    env = env.allowing(max(protocol.max_steps, protocol.max_test_steps))
    names = {group: tree[group]["name"] for group in GROUPS}
    return Setup(env, agent, protocol, run, names, code, (), frozenset(passed_over), watches)


def watching(watches: Mapping[str, Watch], group: str) -> contextlib.AbstractContextManager[None]:
    """Note the files that the env or the agent opens within the block, if it is a user's."""
    return watches[group].on() if group in watches else contextlib.nullcontext()


def read_group(schema: type[S], tree: Tree, group: str) -> S:
    labels = "name", "code", edit_key(tree[group])
    given = {key: value for key, value in tree[group].items() if key not in labels}
    return read(schema, given, f"{group}.")
