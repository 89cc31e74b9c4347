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
from adaptrl.core.env import EnvSettings, Space
from adaptrl.core.errors import UserError, suggest
from adaptrl.core.metric import ENV_METRICS
from adaptrl.core.protocol import ProtocolSettings, RunSettings
from adaptrl.core.schema import GROUPS, LABELS, S, read, spell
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
    Unless the job `is_played`, its agent need not suit its env.
    """
    run = _read_run_settings(tree)
    names = {group: spell(tree[group].get("name", "")) for group in GROUPS}
    with located([code["env"]]):
        schema = code["env"].settings_class(EnvSettings)
        env = env or read_group(schema, tree, "env").resolved()
        space = env.space()
        if env.metric not in ENV_METRICS:
            raise UserError(
                f"the env's metric={env.metric} is unknown; {suggest(env.metric, ENV_METRICS)}"
            )
        without_effect = choose_for_env(tree, env, env_names)

    with located([code["agent"]]):
        agent = read_group(code["agent"].settings_class(AgentSettings), tree, "agent")
        if isinstance(agent, AlgorithmSettings):
            _check_algorithm_suits(agent, names["agent"], env, space)
        elif is_played:
            _check_agent_suits(agent, names["agent"], code["agent"], env, space)
        without_effect |= {f"agent.{key}": why for key, why in agent.idle_settings(space).items()}
    if isinstance(agent, AlgorithmSettings):
        without_effect |= {f"env.{key}": "an algorithm meets the env's own spaces" for key in VIEW}
        if run.init:
            raise UserError("an algorithm with a loop of its own starts afresh; leave out init")
        _freeze_tests(tree["protocol"], sources or {})

    if sources is not None:
        without_effect |= settle(tree["protocol"], sources)
    protocol = read_group(ProtocolSettings, tree, "protocol")
    env = env.with_step_limit_at_least(max(protocol.max_steps, protocol.max_test_steps))
    if clashes := sorted(agent.columns.keys() & env.recorded_keys):
        raise UserError(f"env.record names {clashes[0]}, a column of the agent's; rename that")

    seeds = tuple(range(run.first_seed, run.first_seed + run.seeds))
    warm_start = RunFolder(run.init) if run.init else None
    label = warm_start.label(warm_start_label) if warm_start else ""
    return Job(
        env,
        agent,
        protocol,
        run,
        seeds,
        names,
        code,
        warm_start,
        label,
        without_effect=without_effect,
    )


def _read_run_settings(tree: Tree) -> RunSettings:
    """The checked settings that stand outside the env, the agent and the protocol."""
    settings = {key: value for key, value in tree.items() if key not in GROUPS}
    for key in settings:
        if key in RunSettings.__annotations__:
            continue
        groups = [group for group in GROUPS if key in tree[group]]
        if groups and key not in LABELS:
            way_out = f"did you mean {groups[0]}.{key}?"
        else:
            way_out = suggest(str(key), [*RunSettings.__annotations__, *CHOICES, "reading"])
        raise UserError(f"unknown setting {key}; {way_out}")
    return read(RunSettings, settings)


def read_group(schema: type[S], tree: Tree, group: str) -> S:
    """The checked settings of the env, the agent or the protocol in a tree."""
    settings = {key: value for key, value in tree[group].items() if key not in LABELS}
    return read(schema, settings, f"{group}.")


def _check_agent_suits(
    agent: AgentSettings, name: str, code: Code, env: EnvSettings, space: Space
) -> None:
    """Refuse an agent that cannot learn in an env."""
    if env.why_only_algorithms or not space.dims:
        raise UserError(env.why_only_algorithms or "the env's space has no dimensions")
    if space.has_real_actions and not _takes_real_actions(code):
        raise UserError(
            f"agent={name} chooses among numbered actions; "
            f"in place of env.actions={REAL}, give a number of choices, or null"
        )
    agent.check(space)


def _check_algorithm_suits(
    algorithm: AlgorithmSettings, name: str, env: EnvSettings, space: Space
) -> None:
    """Refuse an algorithm that cannot act in an env's Gymnasium spaces, if those are known."""
    gym_spaces = env.gym_spaces() if env.in_python else space.as_gym_spaces()
    if not gym_spaces:
        return
    try:
        algorithm.check_spaces(*gym_spaces)
    except ValueError as error:
        raise UserError(f"agent={name} cannot act in this env: {error}") from None


def _freeze_tests(protocol: Tree, sources: Sources) -> None:
    """Freeze the tests whatever the protocol says, as an algorithm learns only in its own loop."""
    if protocol.get("frozen_tests") is False:
        if sources.get("frozen_tests") == Source.COMMAND_LINE:
            raise UserError("an algorithm's tests are frozen; leave out protocol.frozen_tests")
        protocol["frozen_tests"] = True


def resolved_env(tree: Tree, code: Mapping[str, Code], env: EnvSettings | None) -> EnvSettings:
    """A tree's env, or the given one, with its gaps filled in the way that suits the agent."""
    with located([code["agent"]]):
        takes_real_actions = _takes_real_actions(code["agent"])
    with located([code["env"]]):
        env = env or read_group(code["env"].settings_class(EnvSettings), tree, "env")
        if takes_real_actions:
            env = env.preferring_real_actions()
        return env.resolved()


def _takes_real_actions(agent: Code) -> bool:
    """Whether an agent can choose real numbers as its actions."""
    settings = agent.settings_class(AgentSettings)
    if issubclass(settings, AlgorithmSettings):
        return True
    # A user's agent may extend one that can, and still count on numbered actions.
    return settings.takes_real_actions and not agent.source


def find_gym_code(
    env: Mapping[str, Any], folders: Sequence[Path], stored: Sequence[Helper] = ()
) -> GymCode | None:
    """The code of a user's Gymnasium env. None for Gymnasium's own, and for any other env."""
    if env.get("code") != "gymnasium":
        return None
    env_id = spell(env.get("id"))
    modules = wrapper_modules(env)
    if ":" not in env_id and not modules:
        with making(env_id):
            if stock.is_stock(stock.find_spec(env_id)):
                return None
    return GymCode(env_id, modules, folders, stored)


def wrapper_modules(env: Mapping[str, Any]) -> tuple[str, ...]:
    """The user's modules that the setting `env.wrappers` names."""
    if env.get("code") != "gymnasium":
        return ()
    return users_modules(read_wrappers(env.get("wrappers", ())))


def users_env(tree: Tree, code: GymCode | None) -> EnvSettings | None:
    """The checked settings of a user's Gymnasium env with this code. None without any code."""
    return read_group(UsersEnv, tree, "env").with_code(code) if code else None


def _pickled(job: Job) -> tuple[Any, ...]:
    """Reduce a job to its settings and the user's source, for a seed's process or a cluster.

    The source travels with the job, so that an edit does not reach one that is queued.
    """
    env = job.env if isinstance(job.env, UsersEnv) else None
    fields = {
        "seeds": job.seeds,
        "changed": job.changed,
        "edited": job.edited,
        "chosen_on": job.chosen_on,
        "saves_agents": job.saves_agents,
        "trusts_code": job.trusts_code,
        "warm_start_label": job.warm_start_label,
        "known_folder": job.folder.path.name,
    }
    return _unpickled, (job.tree, job.code, env, fields)


def _unpickled(tree: Tree, code: Mapping[str, Code], env: EnvSettings | None, fields: Tree) -> Job:
    job = build(tree, code, warm_start_label=fields["warm_start_label"], env=env)
    if not fields["known_folder"].endswith(job.hash):
        raise UserError("its env or its agent fills in other settings here than for the command")
    return dataclasses.replace(job, **fields)


copyreg.pickle(Job, _pickled)
