"""What a `tune` command asks for: its envs, its agents with their spaces, and a trial's jobs."""

import contextlib
import dataclasses
import re
from collections import Counter
from pathlib import Path
from typing import Any

from adaptrl.config.command import Command, expand, read_overrides
from adaptrl.config.compose import CommandCache, compose
from adaptrl.config.job import HALF_HASH, Job
from adaptrl.config.mappings import entry_name
from adaptrl.core.errors import UserError
from adaptrl.core.schema import KWARGS, SEARCH_SPACE, dotted, spell, values
from adaptrl.engine import resources
from adaptrl.tuning import search_space
from adaptrl.tuning.search_space import Entry, SearchSpace, errors_located_at

TRIAL_SEEDS = 3


def requests(command: Command, space_file: Path | None, per_env: bool = False) -> list["Request"]:
    """What a `tune` command asks for: one request for all its envs, or one for each."""
    if command.options.sweep or command.sweep:
        raise UserError("tune does not take hydra.sweeper.params; write them as NAME=VALUES")
    agent_words = [word for word in command.overrides if re.match(r"\+*agent\.", word)]
    run_words = [word for word in command.overrides if word not in agent_words]
    axes: dict[str, list[Any]] = {"seeds": [TRIAL_SEEDS]}
    axes |= read_overrides(run_words, command.catalogue, sweeping=True)
    if axes.pop("init", [None]) != [None]:
        raise UserError("tune starts each trial afresh; leave out init")
    for key, axis in axes.items():
        if len(axis) > 1 and not key.startswith(("env", "agent")):
            raise UserError(f"{key} has several values, and all trials must share it; give one")
    names = axes.pop("agent", None)
    envs = expand(axes, command.catalogue)
    if not names:
        names = [compose(envs[0], command.catalogue).names["agent"]]
    agents = list(dict.fromkeys(spell(name) for name in names))
    groups = [[env] for env in envs] if per_env else [envs]
    all_requests = [Request(command, group, agents, agent_words, space_file) for group in groups]
    for name, count in Counter(entry_name(request.tasks[0]) for request in all_requests).items():
        if count > 1:
            raise UserError(
                f"--per-env keeps winners by the env's name, and {count} envs are named {name}; "
                "give each a YAML file of its own, or tune each in a separate command"
            )
    return all_requests


class Request:
    """The agents and their search spaces on some envs, checked before anything runs."""

    def __init__(
        self,
        command: Command,
        envs: list[dict[str, Any]],
        agents: list[str],
        agent_words: list[str],
        space_file: Path | None,
    ) -> None:
        """`envs` has the overrides of each env, and `agent_words` those of agents' settings."""
        self.catalogue = command.catalogue
        self.envs = envs
        self.agents = agents
        self._runs_locally = not command.options.launcher
        self._shared = CommandCache()
        # The settings that the command line gives a single value, by agent.
        self.fixed: dict[str, dict[str, Any]] = {agent: {} for agent in agents}
        entries = self._read_entries(agent_words, space_file)
        self.defaults = {agent: self.jobs(agent, {}) for agent in agents}  # a job for each env
        self.tasks = self.defaults[agents[0]]  # these jobs stand for the envs and their protocols
        self._check_fairness()
        self.spaces = {agent: self._space(agent, entries[agent]) for agent in agents}

    def _read_entries(
        self, agent_words: list[str], space_file: Path | None
    ) -> dict[str, dict[str, Entry]]:
        """What to search for each agent. Single values on the command line go into `self.fixed`.

        The space file replaces the space in an agent's file, and the command line overrides both.
        """
        jobs = {agent: self._compose(agent, {})[0] for agent in self.agents}
        entries = {agent: search_space.from_agent_file(agent, self.catalogue) for agent in jobs}
        if space_file:
            entries |= search_space.from_space_file(space_file, jobs, self.catalogue)
        typed = dict(self._typed_entry(word) for word in agent_words)
        for agent, typed_entries in search_space.by_agent(typed, jobs).items():
            for key, entry in typed_entries.items():
                if isinstance(entry.written, list) and len(entry.written) == 1:
                    self.fixed[agent][key] = entry.written[0]
                    is_argument = key.startswith(f"{KWARGS}.")
                    entries[agent].pop(key if is_argument else key.partition(".")[0], None)
                else:
                    entries[agent][key] = entry
        return entries

    def _typed_entry(self, word: str) -> tuple[str, Entry]:
        """The setting that a word of the command line names, and its values."""
        key, _, text = word.lstrip("+").partition("=")
        interval = self.catalogue.hydra.interval(key, text)
        written = interval or read_overrides([word], self.catalogue, sweeping=True)[key]
        return key.removeprefix("agent."), Entry(written, word)

    def _check_fairness(self) -> None:
        """Refuse an env that would count twice, and agents that would not meet the same tasks."""
        if len({job.hash for job in self.tasks}) < len(self.tasks):
            raise UserError("an env is named twice, so it would count twice; name each once")
        first, *other_agents = self.agents
        for agent in other_agents:
            for task, job in zip(self.tasks, self.defaults[agent], strict=True):
                if values(task.env) != values(job.env) or task.protocol != job.protocol:
                    raise UserError(
                        f"the files of {first} and {agent} give them different envs or protocols; "
                        "set what differs on the command line, so that both get the same"
                    )

    def _space(self, agent: str, entries: dict[str, Entry]) -> SearchSpace:
        """Read an agent's space, and check that the agent accepts some value of each setting."""
        space = search_space.read_space(entries, self.defaults[agent], self.catalogue)
        if not space:
            raise UserError(
                f"agent={agent} has nothing to tune; give its file a `{SEARCH_SPACE}`, "
                "use --space FILE, or write 'agent.NAME=interval(LOW,HIGH)'"
            )
        probes = {
            key: domain if isinstance(domain, list) else [domain.low, domain.high]
            for key, domain in space.items()
        }
        # One setting may need another, so a value is tried beside the others' first values too.
        first_values = {key: probes[key][0] for key in space}
        for key in space:
            settings = [first_values | {key: value} for value in probes[key]]
            settings += [{key: value} for value in probes[key]]
            with errors_located_at(f"{entries[key].place}, every value is refused"):
                self._require_one(agent, settings)
        return space

    def _require_one(self, agent: str, settings: list[dict[str, Any]]) -> None:
        """Raise the last setting's UserError if the agent refuses them all."""
        for setting in settings[:-1]:
            with contextlib.suppress(UserError):
                self.jobs(agent, setting)
                return
        self.jobs(agent, settings[-1])

    def _compose(self, agent: str, setting: dict[str, Any]) -> list[Job]:
        overrides = {f"agent.{key}": value for key, value in (self.fixed[agent] | setting).items()}
        return [
            compose(env | {"agent": agent} | overrides, self.catalogue, self._shared)
            for env in self.envs
        ]

    def jobs(self, agent: str, setting: dict[str, Any]) -> list[Job]:
        """The jobs of one trial, one for each env. Raises a UserError if the setting is refused."""
        jobs = self._compose(agent, setting)
        if self._runs_locally:
            for job in jobs:
                resources.check_size(job)
        return jobs

    def shared_defaults(self, agent: str) -> dict[str, Any]:
        """Those of an agent's defaults that are the same on all envs."""
        first, *rest = (dotted(values(job.agent)) for job in self.defaults[agent])
        return {
            key: value
            for key, value in first.items()
            if all(defaults.get(key) == value for defaults in rest)
        }


def as_trial(job: Job) -> Job:
    """The same job, without saved agents. Its folder notes that its seeds took part in a choice."""
    tried = sorted(job.trial_seeds.union(job.seeds))
    return dataclasses.replace(job, chosen_on={job.hash[:HALF_HASH]: tried}, saves_agents=False)
