"""Building a job from a tree of plain settings, each of which is checked on the way."""

import copyreg
import dataclasses
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from adaptrl.config.catalogue import CHOICES
from adaptrl.config.code import Code, located
from adaptrl.config.hydra_adapter import Tree
from adaptrl.config.job import Job
from adaptrl.config.mappings import choose_for_env
from adaptrl.config.protocol_defaults import Source, Sources, settle
from adaptrl.core.agent import AgentSettings
from adaptrl.core.algorithm import AlgorithmSettings
from adaptrl.core.encoding import REAL
from adaptrl.core.env import EnvSettings, GymSpaces
from adaptrl.core.errors import UserError, suggest
from adaptrl.core.metric import ENV_METRICS
from adaptrl.core.protocol import ProtocolSettings, RunSettings
from adaptrl.core.schema import (
    GROUPS,
    LABELS,
    S,
    read,
    spell,
)
from adaptrl.envs.gym import stock
from adaptrl.envs.gym.wrappers import read_wrappers, users_modules
from adaptrl.envs.gymnasium import VIEW, making
from adaptrl.runs.folder import RunFolder
from adaptrl.user.gym_code import GymCode
from adaptrl.user.gym_env import UsersEnv
from adaptrl.user.helpers import Helper


def build(
    tree: Tree,
    code: Mapping[str, Code],
    env_names: Collection[str] = (),
    sources: Sources | None = None,
    warm_start_label: str = "",
    env: EnvSettings | None = None,
    is_played: bool = True,
) -> Job:
    """Check every setting of a tree, and make the job. A given `env` is taken as it is.

    `sources` says which of the protocol's settings the user chose. Without it, all stay as given.
    """
    top = {key: value for key, value in tree.items() if key not in GROUPS}
    for key in top.keys() - RunSettings.__annotations__.keys():
        meant = [f"{group}.{key}" for group in GROUPS if key in tree[group] and key not in LABELS]
        known = [*RunSettings.__annotations__, *CHOICES, "reading"]
        way_out = f"did you mean {meant[0]}?" if meant else suggest(str(key), known)
        raise UserError(f"unknown setting {key}; {way_out}")
    run = read(RunSettings, top)
    with located([code["env"]]):
        schema = code["env"].settings_class(EnvSettings)
        env = env or read_group(schema, tree, "env").resolved()
        space = env.space()
        if env.metric not in ENV_METRICS:
            raise UserError(
                f"the env's metric={env.metric} is unknown; {suggest(env.metric, ENV_METRICS)}"
            )
        idle = choose_for_env(tree, env, env_names)
    with located([code["agent"]]):
        agent = read_group(code["agent"].settings_class(AgentSettings), tree, "agent")
        if isinstance(agent, AlgorithmSettings):
            gym_spaces = env.gym_spaces() if env.in_python else space.as_gym_spaces()
            _check_algorithm(agent, gym_spaces, spell(tree["agent"].get("name")))
        elif is_played:
            if env.why_only_algorithms or not space.dims:
                raise UserError(env.why_only_algorithms or "the env's space has no dimensions")
            if space.has_real_actions and not _takes_real_actions(code["agent"]):
                raise UserError(
                    f"agent={spell(tree['agent'].get('name'))} chooses among numbered actions; "
                    f"in place of env.actions={REAL}, give a number of choices, or null"
                )
            agent.check(space)
        idle |= {f"agent.{key}": why for key, why in agent.idle_settings(space).items()}
    if isinstance(agent, AlgorithmSettings):
        idle |= {f"env.{key}": "an algorithm meets the env's own spaces" for key in VIEW}
        if run.init:
            raise UserError("an algorithm with a loop of its own starts afresh; leave out init")
        _freeze_tests(tree["protocol"], sources or {})
    if sources is not None:
        idle |= settle(tree["protocol"], sources)
    protocol = read_group(ProtocolSettings, tree, "protocol")
    env = env.with_step_limit_at_least(max(protocol.max_steps, protocol.max_test_steps))
    if shared := sorted(agent.columns.keys() & env.recorded_keys):
        raise UserError(f"env.record names {shared[0]}, a column of the agent's; rename that")
    names = {group: spell(tree[group].get("name", "")) for group in GROUPS}
    seeds = tuple(range(run.first_seed, run.first_seed + run.seeds))
    warm_start = RunFolder(run.init) if run.init else None
    label = warm_start.label(warm_start_label) if warm_start else ""
    return Job(env, agent, protocol, run, seeds, names, code, warm_start, label, idle=idle)


def read_group(schema: type[S], tree: Tree, group: str) -> S:
    """The checked settings of the env, the agent or the protocol in a tree."""
    given = {key: value for key, value in tree[group].items() if key not in LABELS}
    return read(schema, given, f"{group}.")


def _check_algorithm(agent: AlgorithmSettings, spaces: GymSpaces | None, name: str) -> None:
    """Refuse an algorithm that cannot act in an env's spaces, if those are known."""
    try:
        if spaces:
            agent.check_spaces(*spaces)
    except ValueError as error:
        raise UserError(f"agent={name} cannot act in this env: {error}") from None


def _freeze_tests(plan: Tree, sources: Sources) -> None:
    """An algorithm learns only in its own loop, so its tests are frozen whatever the protocol."""
    if plan.get("frozen_tests") is False:
        if sources.get("frozen_tests") == Source.COMMAND_LINE:
            raise UserError("an algorithm's tests are frozen; leave out protocol.frozen_tests")
        plan["frozen_tests"] = True


def resolved_env(tree: Tree, code: Mapping[str, Code], env: EnvSettings | None) -> EnvSettings:
    """A tree's env, or the given one, with its gaps filled in the way that suits the agent."""
    with located([code["agent"]]):
        is_real = _takes_real_actions(code["agent"])
    with located([code["env"]]):
        env = env or read_group(code["env"].settings_class(EnvSettings), tree, "env")
        return (env.preferring_real_actions() if is_real else env).resolved()


def _takes_real_actions(agent: Code) -> bool:
    """A user's agent may extend one that does, and still count on numbered actions."""
    settings = agent.settings_class(AgentSettings)
    is_algorithm = issubclass(settings, AlgorithmSettings)
    return is_algorithm or (settings.takes_real_actions and not agent.source)


def find_gym_code(
    env: Mapping[str, Any], folders: Sequence[Path], stored: Sequence[Helper] = ()
) -> GymCode | None:
    """The code of a user's Gymnasium env. None for Gymnasium's own, and for any other env."""
    if env.get("code") != "gymnasium":
        return None
    env_id, modules = spell(env.get("id")), wrapper_modules(env)
    if ":" not in env_id and not modules:
        with making(env_id):
            if stock.is_stock(stock.find_spec(env_id)):
                return None
    return GymCode(env_id, modules, folders, stored)


def wrapper_modules(env: Mapping[str, Any]) -> tuple[str, ...]:
    is_gymnasiums = env.get("code") == "gymnasium"
    return users_modules(read_wrappers(env.get("wrappers", ()))) if is_gymnasiums else ()


def users_env(tree: Tree, code: GymCode | None) -> EnvSettings | None:
    return read_group(UsersEnv, tree, "env").with_code(code) if code else None


def _pickled(job: Job) -> tuple[Any, ...]:
    """A job travels to a seed's process or a cluster as its settings and the user's source.

    So an edit does not reach a job that is queued.
    """
    env = job.env if isinstance(job.env, UsersEnv) else None
    keys = "seeds", "changed", "edited", "chosen_on", "saves_agents", "trusts_code"
    kept = {key: getattr(job, key) for key in (*keys, "warm_start_label")}
    return _unpickled, (job.tree, job.code, env, kept | {"known_folder": job.folder.path.name})


def _unpickled(tree: Tree, code: Mapping[str, Code], env: EnvSettings | None, kept: Tree) -> Job:
    job = build(tree, code, warm_start_label=kept["warm_start_label"], env=env)
    if not kept["known_folder"].endswith(job.hash):
        raise UserError("its env or its agent fills in other settings here than for the command")
    return dataclasses.replace(job, **kept)


copyreg.pickle(Job, _pickled)
