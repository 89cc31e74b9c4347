"""What a `tune` command asks for: its envs, its agents with their spaces, and a trial's jobs."""

import dataclasses
import re
from collections import Counter
from pathlib import Path
from typing import Any

from adaptrl.config.command import Command, expand, read_overrides
from adaptrl.config.compose import Shared, compose
from adaptrl.config.job import HALF_HASH, Job
from adaptrl.config.mappings import entry_name
from adaptrl.core.errors import UserError
from adaptrl.core.schema import KWARGS, SEARCH_SPACE, dotted, spell, values
from adaptrl.engine import resources
from adaptrl.tuning import search_space
from adaptrl.tuning.search_space import Entry, SearchSpace, blaming

TRIAL_SEEDS = 3


def requests(command: Command, space_file: Path | None, per_env: bool = False) -> list["Request"]:
    """What a `tune` command asks for: one request for all its envs, or one for each."""
    if command.options.sweep or command.sweep:
        raise UserError("tune does not take hydra.sweeper.params; write them as NAME=VALUES")
    own = [word for word in command.overrides if re.match(r"\+*agent\.", word)]
    others = [word for word in command.overrides if word not in own]
    axes: dict[str, list[Any]] = {"seeds": [TRIAL_SEEDS]}
    axes |= read_overrides(others, command.catalogue, sweeping=True)
    if axes.pop("init", [None]) != [None]:
        raise UserError("tune starts each trial afresh; leave out init")
    for key in (key for key in axes if len(axes[key]) > 1 and not re.match("env|agent", key)):
        raise UserError(f"{key} has several values, and all trials must share it; give one")
    names = axes.pop("agent", None)
    envs = expand(axes, command.catalogue)
    names = names or [compose(envs[0], command.catalogue).names["agent"]]
    agents = [*dict.fromkeys(map(spell, names))]
    groups = [[env] for env in envs] if per_env else [envs]
    found = [Request(command, group, agents, own, space_file) for group in groups]
    for name, count in Counter(entry_name(request.tasks[0]) for request in found).items():
        if count > 1:
            raise UserError(
                f"--per-env keeps winners by the env's name, and {count} envs are named {name}; "
                "give each a YAML file of its own, or tune each in a separate command"
            )
    return found


class Request:
    """The agents and their search spaces on some envs, checked before anything runs."""

    def __init__(
        self, command: Command, envs: list[dict[str, Any]], agents: list[str], own: list[str],
        space_file: Path | None,
    ) -> None:  # fmt: skip
        """`envs` has the overrides of each env, and `own` the words that set an agent's values."""
        self.catalogue = catalogue = command.catalogue
        self.envs, self.agents, self._is_here = envs, agents, not command.options.launcher
        self._shared = Shared()
        self.fixed: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        plain = {agent: self.jobs(agent, {}, checked=False)[0] for agent in self.agents}
        entries = {agent: search_space.shipped(agent, catalogue) for agent in self.agents}
        if space_file:
            entries |= search_space.from_file(space_file, plain, catalogue)
        for agent, typed in search_space.by_agent(dict(map(self._entry, own)), plain).items():
            for key, entry in typed.items():
                if isinstance(entry.given, list) and len(entry.given) == 1:
                    self.fixed[agent][key] = entry.given[0]
                    is_argument = key.startswith(f"{KWARGS}.")
                    entries[agent].pop(key if is_argument else key.partition(".")[0], None)
                else:
                    entries[agent][key] = entry
        self.defaults = {agent: self.jobs(agent, {}) for agent in self.agents}
        self.tasks = self.defaults[agents[0]]  # the first agent's job on each env
        self._check_fairness()
        self.spaces = {agent: self._space(agent, entries[agent]) for agent in self.agents}

    def _entry(self, word: str) -> tuple[str, Entry]:
        key, _, text = word.lstrip("+").partition("=")
        given = self.catalogue.hydra.interval(key, text)
        listed = given or read_overrides([word], self.catalogue, sweeping=True)[key]
        return key.removeprefix("agent."), Entry(listed, word)

    def _check_fairness(self) -> None:
        (first, jobs), *others = self.defaults.items()
        if len({job.hash for job in jobs}) < len(jobs):
            raise UserError("an env is named twice, so it would count twice; name each once")
        for agent, own in others:
            for one, other in zip(jobs, own, strict=True):
                if (values(one.env), one.protocol) != (values(other.env), other.protocol):
                    raise UserError(
                        f"the files of {first} and {agent} give them different envs or protocols; "
                        "set what differs on the command line, so that both get the same"
                    )

    def _space(self, agent: str, entries: dict[str, Entry]) -> SearchSpace:
        space = search_space.read_space(entries, self.defaults[agent], self.catalogue)
        if not space:
            raise UserError(
                f"agent={agent} has nothing to tune; give its file a `{SEARCH_SPACE}`, "
                "use --space FILE, or write 'agent.NAME=interval(LOW,HIGH)'"
            )
        ends = {key: own if isinstance(own, list) else own[:2] for key, own in space.items()}
        firsts = {key: own[0] for key, own in ends.items()}  # as one setting may need another
        for key in space:
            with blaming(f"{entries[key].place}, every value is refused"):
                self._require_one(agent, [b | {key: x} for b in (firsts, {}) for x in ends[key]])
        return space

    def _require_one(self, agent: str, settings: list[dict[str, Any]]) -> None:
        for number, setting in enumerate(settings, 1):
            try:
                self.jobs(agent, setting)
                return
            except UserError:
                if number == len(settings):
                    raise

    def jobs(self, agent: str, setting: dict[str, Any], checked: bool = True) -> list[Job]:
        """The jobs of one trial, one for each env. Raises a UserError if the setting is refused."""
        own = {f"agent.{key}": value for key, value in (self.fixed[agent] | setting).items()}
        jobs = [
            compose(env | {"agent": agent} | own, self.catalogue, self._shared) for env in self.envs
        ]
        for job in jobs if checked and self._is_here else ():
            resources.check_size(job)
        return jobs

    def shared_defaults(self, agent: str) -> dict[str, Any]:
        """Those of an agent's defaults that are the same on all envs."""
        first, *others = (dotted(values(job.agent)) for job in self.defaults[agent])
        return {key: x for key, x in first.items() if all(own.get(key) == x for own in others)}


def as_trial(job: Job) -> Job:
    """The same job, without saved agents. Its folder notes that its seeds took part in a choice."""
    tried = sorted(job.trial_seeds.union(job.seeds))
    return dataclasses.replace(job, chosen_on={job.hash[:HALF_HASH]: tried}, saves_agents=False)
