"""A search's winners as agent files, with a copy of any code of the user's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from adaptrl.config.catalogue import CHOICES
from adaptrl.config.compose import assign
from adaptrl.config.hydra_adapter import Tree, interpolated
from adaptrl.config.job import Job
from adaptrl.config.mappings import choose_reading, entry_name
from adaptrl.core.schema import CHOSEN_ON, dotted, spell, values
from adaptrl.tuning.request import Request, as_trial
from adaptrl.tuning.search_group import SearchGroup


def agent_file(agent: str, groups: Sequence[SearchGroup]) -> dict[str, Any]:
    """An agent's YAML with its best values. With several groups, those are entries by env."""
    request = groups[0].request
    env = request.envs[0]
    choices = {name: spell(env[name]) for name in CHOICES if name in env}
    tree = request.catalogue.compose(choices | {"agent": agent}).tree
    choose_reading(tree, env.get("reading", tree["reading"]))
    for key, value in request.fixed[agent].items():
        assign(tree, f"agent.{key}", value)

    winning_jobs = []
    for group in groups:
        winning_jobs += group.request.jobs(agent, group.best(agent).setting)
    chosen_on = tree["agent"].pop(CHOSEN_ON, {})
    for job in winning_jobs:
        chosen_on |= as_trial(job).chosen_on

    if len(groups) == 1:
        best = groups[0].best(agent).setting
    else:
        best = _best_by_env(agent, groups, winning_jobs, tree)
    for key, value in best.items():
        assign(tree, f"agent.{key}", None)  # or it would warn that a mapping is replaced whole
        assign(tree, f"agent.{key}", value)

    settings = {key: value for key, value in tree["agent"].items() if key != "name"}
    if code := code_files(agent, request):
        settings["code"] = next(iter(code))
    return settings | {CHOSEN_ON: chosen_on}


def _best_by_env(
    agent: str, groups: Sequence[SearchGroup], winning_jobs: Sequence[Job], tree: Tree
) -> dict[str, Any]:
    """For each searched setting, a mapping by env: the best values, and the default elsewhere."""
    default_job = groups[0].request.defaults[agent][0]
    defaults = dotted(values(default_job.agent) | interpolated(tree)["agent"])
    best = {}
    for key in dict.fromkeys(key for group in groups for key in group.request.spaces[agent]):
        default: Any = defaults.get(key)  # an argument that is left to its library is null
        is_by_env = isinstance(default, dict) and ("." not in key or "default" in default)
        tuned = {entry_name(job): dotted(values(job.agent)).get(key) for job in winning_jobs}
        best[key] = (default if is_by_env else {"default": default}) | tuned
    return best


def code_files(agent: str, request: Request) -> dict[str, str]:
    """The texts of a user's agent and of the helpers beside it, by their paths from its YAML file.

    The agent's file comes first. With these paths, a winner works both in the search's folder and
    in the user's.
    """
    code = request.defaults[agent][0].code["agent"]
    if not code.source:
        return {}
    agent_path = Path(code.name).resolve()
    code_folder = agent_path.parent
    yaml_folder = request.catalogue.files("agent")[agent].resolve().parent
    if agent_path.is_relative_to(yaml_folder):
        destination = code_folder.relative_to(yaml_folder)
    else:
        destination = Path(f"{agent}_code")
    texts = {agent_path: code.source}
    texts |= {Path(helper.file).resolve(): helper.text for helper in code.helpers}
    return {
        (destination / path.relative_to(code_folder)).as_posix(): text
        for path, text in texts.items()
        if path.is_relative_to(code_folder)
    }
