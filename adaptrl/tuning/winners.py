"""A search's winners as agent files, which need no other file."""

from collections.abc import Sequence
from typing import Any

from adaptrl.config.catalogue import CHOICES
from adaptrl.config.compose import assign
from adaptrl.config.hydra_adapter import interpolated
from adaptrl.config.mappings import choose_reading, entry_name
from adaptrl.core.schema import CHOSEN_ON, spell, values
from adaptrl.tuning.contest import Contest
from adaptrl.tuning.request import as_trial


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
    if len(contests) == 1:
        own |= contests[0].best(agent).setting
    else:
        defaults = values(request.defaults[agent][0].agent) | interpolated(tree)["agent"]
        for key in {key for contest in contests for key in contest.request.spaces[agent]}:
            others = (
                defaults[key] if isinstance(defaults[key], dict) else {"default": defaults[key]}
            )
            own[key] = others | {entry_name(job): values(job.agent)[key] for job in winners}
    return {key: value for key, value in own.items() if key != "name"} | {CHOSEN_ON: chosen_on}
