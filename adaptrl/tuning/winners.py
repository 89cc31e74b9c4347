"""A search's winners as agent files, with a copy of any code of the user's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from adaptrl.config.catalogue import CHOICES
from adaptrl.config.compose import assign
from adaptrl.config.hydra_adapter import interpolated
from adaptrl.config.mappings import choose_reading, entry_name
from adaptrl.core.schema import CHOSEN_ON, dotted, spell, values
from adaptrl.tuning.contest import Contest
from adaptrl.tuning.request import Request, as_trial


def agent_file(agent: str, contests: Sequence[Contest]) -> dict[str, Any]:
    """An agent's YAML with its best values. Those of several contests are entries by env."""
    request, env = contests[0].request, contests[0].request.envs[0]
    choices = {group: spell(env[group]) for group in CHOICES if group in env}
    tree = request.catalogue.compose(choices | {"agent": agent}).tree
    choose_reading(tree, env.get("reading", tree["reading"]))
    for key, value in request.fixed[agent].items():
        assign(tree, f"agent.{key}", value)
    own, chosen_on = tree["agent"], tree["agent"].pop(CHOSEN_ON, {})
    winners = [job for c in contests for job in c.request.jobs(agent, c.best(agent).setting)]
    for job in winners:
        chosen_on |= as_trial(job).chosen_on
    best = contests[0].best(agent).setting
    if len(contests) > 1:
        defaults = dotted(values(request.defaults[agent][0].agent) | interpolated(tree)["agent"])
        best = {}
        for key in {key for contest in contests for key in contest.request.spaces[agent]}:
            default: Any = defaults.get(key)  # an argument that is left to its library is null
            is_by_env = isinstance(default, dict) and ("." not in key or "default" in default)
            by_env = {entry_name(job): dotted(values(job.agent)).get(key) for job in winners}
            best[key] = (default if is_by_env else {"default": default}) | by_env
    for key, value in best.items():
        assign(tree, f"agent.{key}", None)  # or it would warn that a mapping is replaced whole
        assign(tree, f"agent.{key}", value)
    if code := code_files(agent, request):
        own["code"] = next(iter(code))
    return {key: value for key, value in own.items() if key != "name"} | {CHOSEN_ON: chosen_on}


def code_files(agent: str, request: Request) -> dict[str, str]:
    """The texts of a user's agent and of the helpers beside it, by their paths from its YAML file.

    The agent's own comes first. With these paths a winner works here and in the user's folder.
    """
    code = request.defaults[agent][0].code["agent"]
    if not code.source:
        return {}
    main, home = Path(code.name).resolve(), request.catalogue.files("agent")[agent].resolve().parent
    place = main.parent.relative_to(home) if main.is_relative_to(home) else Path(f"{agent}_code")
    texts = {main: code.source} | {Path(each.file).resolve(): each.text for each in code.helpers}
    return {
        (place / path.relative_to(main.parent)).as_posix(): text
        for path, text in texts.items()
        if path.is_relative_to(main.parent)
    }
