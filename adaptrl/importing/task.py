"""The env that logs are imported for, and whether a log was made on it."""

import contextlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium
from gymnasium.envs.registration import find_highest_version, get_env_id, parse_env_id

from adaptrl.config.build import find_gym_code, read_group
from adaptrl.config.catalogue import Catalogue
from adaptrl.config.compose import assign, compose_env
from adaptrl.config.hydra_adapter import Tree, interpolated
from adaptrl.config.mappings import DEFAULT_STEP_LIMIT
from adaptrl.core.errors import UserError
from adaptrl.core.metric import Metric
from adaptrl.core.schema import Count, convert, spell, values
from adaptrl.core.text import warn
from adaptrl.envs.gym.outline import time_limit
from adaptrl.envs.gymnasium import TIME_LIMIT, VIEW, Settings
from adaptrl.importing.log import Log
from adaptrl.user.gym_env import UsersEnv
from adaptrl.user.processes import in_new_process

NOT_INSTALLED = gymnasium.error.DependencyNotInstalled, ImportError
NOT_REGISTERED = gymnasium.error.NameNotFound, gymnasium.error.NamespaceNotFound


class Task(NamedTuple):
    """What the config.yaml of an imported run says of its env, and where that run goes."""

    env: dict[str, Any]
    cap: int  # on the steps of an episode
    facts: dict[str, Any]
    out: str  # the results folder


def read_task(overrides: Mapping[str, Any], catalogue: Catalogue) -> Task:
    """The task that the command line names. Its env may be one that our agents cannot play."""
    tree = catalogue.compose({"env": spell(overrides.get("env", "gridworld"))}).tree
    changes = {key: value for key, value in overrides.items() if key != "env"}
    for key, value in changes.items():
        assign(tree, key, value)
    is_gymnasium = tree["env"].get("code") == "gymnasium"
    successor = _successor(spell(tree["env"]["id"])) if is_gymnasium else None
    if successor:
        return _plain_task(tree, changes, gymnasium.spec(successor).max_episode_steps)
    try:
        job = compose_env(overrides, catalogue)
    except UserError:
        if not is_gymnasium or any(tree["env"].get(key) is not None for key in VIEW):
            raise
    else:
        return Task(job.config["env"], job.protocol.max_steps, job.config["facts"], job.run.out)
    tree = interpolated(tree)
    tree["env"]["id"], limit = _id_and_step_limit(tree, catalogue)
    task = _plain_task(tree, changes, limit)
    if limit and task.cap > limit:  # as in a run of ours, on a machine that can make the env
        task.env["kwargs"] = {**task.env["kwargs"], TIME_LIMIT: task.cap}
    return task


def _plain_task(tree: Tree, changes: Mapping[str, Any], step_limit: int | None) -> Task:
    """The task of a Gymnasium env from its settings alone. Reports need nothing of its spaces."""
    env = tree["env"]
    cap = tree["protocol"]["max_steps"]
    if cap is None:
        cap = step_limit or DEFAULT_STEP_LIMIT
    changed = [f"{key}={spell(value)}" for key, value in changes.items() if key != "out"]
    return Task(
        {"name": env["name"], "code": env["code"]} | values(read_group(Settings, tree, "env")),
        convert("protocol.max_steps", cap, Count),
        {"changed": changed, "metric": str(Metric.RETURN)},
        spell(tree["out"]),
    )


def _id_and_step_limit(tree: Tree, catalogue: Catalogue) -> tuple[str, int | None]:
    """The id, with its version, and the time limit of a Gymnasium env that we cannot play.

    The env is made, which checks its id and its arguments, unless it is not installed.
    """
    env = read_group(Settings, tree, "env")
    try:
        if code := find_gym_code(tree["env"], catalogue.module_folders):
            users_env = read_group(UsersEnv, tree, "env").with_code(code)
            return in_new_process(lambda: _as_made(users_env))
        return _as_made(env)
    except UserError as error:
        if isinstance(error.__cause__, NOT_INSTALLED):
            return env.spec.id, env.kwargs.get(TIME_LIMIT, env.spec.max_episode_steps)
        if not isinstance(error.__cause__, NOT_REGISTERED) or ":" in env.id:
            raise
        if tree["protocol"]["max_steps"] is None:
            way_out = "If the env is not installed here, give its cap as protocol.max_steps=N"
            raise UserError(f"{error}. {way_out}") from None
    warn(f"{env.id} is not registered here, so its name is taken on trust")
    return env.id, None


def _as_made(settings: Settings) -> tuple[str, int | None]:
    """Make an env, and return its id with the version, and its time limit."""
    with contextlib.closing(settings.make(0)) as env:
        limit = time_limit(env)
    module, colon, _ = settings.id.rpartition(":")
    return f"{module}{colon}{settings.spec.id}", limit


def retired_id(log: Log, task: Task) -> str | None:
    """The log's env, if that is a retired version of the task's. Any other env is refused."""
    log_id = log.env_id
    if not log_id:
        return None
    task_id = ""
    if task.env["code"] == "gymnasium":
        task_id = task.env["id"].rpartition(":")[2]  # without its module
        # A folder's name cannot hold the namespace of ALE/Pong-v5.
        if log_id in (task_id, task_id.rpartition("/")[2]):
            return None
        if _successor(log_id) == task_id:
            return log_id
    way_out = f"env={log_id}"
    if log_id.startswith("adaptrl/") and log_id in gymnasium.registry:
        name = gymnasium.spec(log_id).kwargs["name"]
        if not task_id and (name == task.env["name"] or log_id == "adaptrl/Custom-v0"):
            return None
        way_out = f"env={name}"
    raise UserError(
        f"{log.path} is a log of {log_id}, not of {task_id or task.env['name']}; write {way_out}"
    )


def check_cap(log: Log, task: Task) -> None:
    """Refuse a log that has an episode longer than the task allows."""
    if "steps" not in log.rows:
        return
    longest = log.rows.steps.max()
    if longest > task.cap:
        raise UserError(
            f"{log.path} has an episode of {longest:.15g} steps, and the cap is {task.cap}; if "
            "those are the steps so far, add --column total_steps=NAME, and if not, raise "
            "protocol.max_steps"
        )


def _successor(env_id: str) -> str | None:
    """Today's version of an env that Gymnasium has retired."""
    try:
        namespace, name, version = parse_env_id(env_id)
    except gymnasium.error.Error:
        return None
    newest, spec = find_highest_version(namespace, name), gymnasium.registry.get(env_id)
    # Some retired ids are still registered, with a function that only raises an error.
    is_gone = not spec or getattr(spec.entry_point, "__module__", "") == "gymnasium.envs"
    if is_gone and version is not None and newest is not None and version < newest:
        return get_env_id(namespace, name, newest)
    return None
