"""A job: checked settings and code, with the seeds to compute, a hash and a folder."""

import contextlib
import functools
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from adaptrl.config.code import Code, fingerprint, located, revisions
from adaptrl.core.agent import AgentSettings
from adaptrl.core.algorithm import AlgorithmSettings
from adaptrl.core.env import EnvSettings, Space
from adaptrl.core.errors import UserError
from adaptrl.core.metric import Scoring, default_scoring
from adaptrl.core.protocol import ProtocolSettings, RunSettings
from adaptrl.core.schema import CODE_DIGEST, GROUPS, hashed_values, values
from adaptrl.core.sources import digest, without_layout
from adaptrl.runs.files import FORMAT
from adaptrl.runs.folder import WITH_LENGTH, RunFolder, checksum, names_in
from adaptrl.runs.inputs import Digests, named_files
from adaptrl.user.gym_env import UsersEnv
from adaptrl.user.processes import CAN_FORK, in_new_process

T = TypeVar("T")

HALF_HASH = 6  # the number of characters in each half of a run's hash
PROBE = "env.probe"  # a Gymnasium env's values and answers, which are hashed but not stored
NAME_LENGTH = 60  # the most characters in a folder's name, before its hash


@dataclass(frozen=True, eq=False)
class Job:
    """One env, agent and protocol, for some seeds. `build.py` builds and pickles jobs."""

    env: EnvSettings
    agent: AgentSettings
    protocol: ProtocolSettings
    run: RunSettings
    seeds: tuple[int, ...]
    names: Mapping[str, str]  # of the YAML files, by group
    code: Mapping[str, Code]  # of the env and the agent
    warm_start: RunFolder | None = None  # the run of `init`
    warm_start_label: str = ""  # that run's env and hash, as in maze1-038908b3529f
    changed: tuple[str, ...] = ()  # the settings that are not at their defaults, as key=value
    without_effect: Mapping[str, str] = field(
        default_factory=dict
    )  # the keys without effect, and why
    edited: Mapping[str, float] = field(default_factory=dict)  # when the user's files were saved
    # The seeds on which `tune` chose these settings, by the first half of a run's hash.
    chosen_on: Mapping[str, Sequence[int]] = field(default_factory=dict)
    saves_agents: bool = True  # a search's trials do not
    trusts_code: bool = False  # the user has passed --trust-code
    known_folder: str = ""  # the folder's name, if that is not to be looked for again

    @property
    def title(self) -> str:
        """The job as the words of a command: its env, its agent and its changed settings."""
        words = [f"env={self.names['env']}", f"agent={self.names['agent']}", *self.changed]
        if self.warm_start:
            words.append(f"init={self.warm_start_label}")
        return " ".join(words)

    @functools.cached_property
    def space(self) -> Space:
        """The env's states and actions."""
        with located([self.code["env"]]):
            return self.env.space()

    @property
    def is_algorithm(self) -> bool:
        """Whether the agent runs a loop of its own."""
        return isinstance(self.agent, AlgorithmSettings)

    @property
    def columns(self) -> dict[str, type]:
        """The columns that the agent and the env add to each episode's row."""
        return self.agent.columns | dict.fromkeys(self.env.recorded_keys, float)

    @property
    def has_users_env(self) -> bool:
        """Whether the env is neither built in nor Gymnasium's own."""
        return isinstance(self.env, UsersEnv) or bool(self.code["env"].source)

    @property
    def has_users_code(self) -> bool:
        """Whether the env or the agent is a user's."""
        return self.has_users_env or bool(self.code["agent"].source)

    @property
    def needs_own_process(self) -> bool:
        """Whether a seed runs code that may use globals: a user's, or another library's."""
        return self.has_users_code or self.is_algorithm

    @property
    def may_run_python(self) -> bool:
        """Whether its steps may call Python. Only building a user's agent would tell for sure."""
        return self.env.in_python or self.needs_own_process

    @property
    def may_reuse(self) -> bool:
        """Whether it may use the seeds and the snapshots that it finds."""
        return self.run.reuse or not self.has_users_code

    @property
    def why_not_resumable(self) -> str:
        """Why no seed may go on from a checkpoint or a shorter run. Empty if it may."""
        if self.is_algorithm:
            return "an algorithm's own loop cannot be saved"
        if self.protocol.continuing and self.env.in_python:
            return "a Gymnasium env is saved only between episodes, and this task is continuing"
        return self.env.why_not_resumable

    @property
    def scoring(self) -> Scoring:
        """The episodes and the column by which a seed is scored, unless a report names others."""
        return default_scoring(self.protocol.tests, self.protocol.continuing, self.env.metric)

    @property
    def opens_pickles(self) -> bool:
        """Whether the user has allowed it to load stored pickles, which can run any code."""
        return self.run.reuse or self.trusts_code

    def for_seed(self, seed: int) -> "Job":
        """This job as it is sent to a seed's own process, which imports the user's files anew."""
        code = {group: code.for_seed(seed) for group, code in self.code.items()}
        job = replace(self, code=code)
        vars(job).update(config=self.config, folder=self.folder)  # keep these cached properties
        return job

    def with_modules_installed(self) -> "Job":
        """This job in a seed's own process, where the user's modules stay importable."""
        for code in self.code["agent"], self.code["env"]:
            if code.source:
                code.program.install()
        return self

    def call(
        self, function: Callable[["Job"], T], seed: int, prefers_own_process: bool = False
    ) -> T:
        """Call `function(job)`: in a new process for this seed if the job needs one, or else here.

        Other work may prefer a new process too, for its one thread and its own variables.
        """
        if self.needs_own_process or (prefers_own_process and CAN_FORK):
            job = self.for_seed(seed)
            return in_new_process(lambda: function(job.with_modules_installed()))
        return function(self)

    @functools.cached_property
    def code_texts(self) -> dict[str, str]:
        """The texts of the user's code, by name in `source/`, and a Gymnasium env's answers."""
        texts = self.code["env"].texts | self.code["agent"].texts
        if isinstance(self.env, UsersEnv):
            texts |= {PROBE: self.env.behaviour} | self.env.code.texts
        return texts

    @functools.cached_property
    def _hashed_code(self) -> dict[str, str]:
        """The texts of the user's code as they are hashed: without comments and layout."""
        return {
            name: text if name == PROBE else without_layout(text)
            for name, text in self.code_texts.items()
        }

    @functools.cached_property
    def hash(self) -> str:
        """The digest that names the run's folder. Its first half leaves out the run's length."""
        content = {
            f"{group}.{key}": value
            for group in GROUPS
            for key, value in hashed_values(getattr(self, group)).items()
        }
        if self.code["agent"].pickle:  # a class's defaults are its values, and may be globals
            content |= {f"agent.{key}": value for key, value in values(self.agent).items()}
        for group, code in self.code.items():
            if not code.source:
                content[f"{group}.code"] = code.name
        content |= {f"{name}.source": text for name, text in self._hashed_code.items()}
        if self.warm_start:
            content["init"] = self.warm_start_label.rpartition("-")[2]
        without_length = {key: value for key, value in content.items() if key not in WITH_LENGTH}
        return _half_hash(without_length) + _half_hash(content)

    @functools.cached_property
    def revisions(self) -> dict[str, int]:
        """The revision of each built-in module that the results depend on."""
        seen = None if self.is_algorithm else self.agent.space_for_agent(self.space)
        return revisions(self.env, self.agent, seen=seen)

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of all the source that can reach the job's compiled code."""
        return fingerprint(self.code.values())

    @functools.cached_property
    def folder(self) -> RunFolder:
        """The folder with this hash, whatever name it was once given, or else a new one."""
        parent = Path(self.run.out).expanduser()
        for group in "env", "agent":
            name = self.names[group]
            # A stranger's config.yaml must not lead out of the results folder.
            if not name or name.startswith(".") or Path(name).name != name:
                raise UserError(
                    f"{group}.name is not a file name; mend it in the run's config.yaml"
                )
            parent /= name
        ending = f"-{self.hash}"
        if self.known_folder.endswith(ending):
            return RunFolder(parent / self.known_folder)
        if existing := [name for name in names_in(parent) if name.endswith(ending)]:
            return RunFolder(parent / min(existing))
        changes = list(self.changed)
        if self.warm_start:
            changes.insert(0, f"init={self.warm_start_label.rpartition('-')[0]}")
        return RunFolder(parent / (folder_name(changes) + ending))

    @functools.cached_property
    def other_lengths(self) -> list["Job"]:
        """This job at each other length that has a folder."""
        parent = self.folder.path.parent
        first_half = f"-{self.hash[:HALF_HASH]}"
        names = {name for name in names_in(parent) if name[:-HALF_HASH].endswith(first_half)}
        length_keys = [key.removeprefix("protocol.") for key in WITH_LENGTH]
        jobs = []
        for name in sorted(names - {self.folder.path.name}):
            with contextlib.suppress(UserError, OSError, KeyError, TypeError):
                stored = RunFolder(parent / name).config["protocol"]
                protocol = replace(self.protocol, **{key: stored[key] for key in length_keys})
                jobs.append(replace(self, protocol=protocol, known_folder=name))
        return [job for job in jobs if job.known_folder.endswith(job.hash)]

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        """The content of the run's config.yaml."""
        config: dict[str, Any] = {"format": FORMAT}
        for group in GROUPS:
            config[group] = {"name": self.names[group]}
            if group in self.code:
                config[group]["code"] = Path(self.code[group].name).name
            texts = [text for name, text in self._hashed_code.items() if name.startswith(group)]
            if texts:
                config[group][CODE_DIGEST] = digest("\0".join(texts))[:8]
            config[group] |= values(getattr(self, group))
        facts = self._facts()
        facts["checksum"] = checksum(config | {"facts": facts})
        return config | {"seeds": self.run.seeds, "first_seed": self.run.first_seed, "facts": facts}

    def _facts(self) -> dict[str, Any]:
        """What config.yaml adds, so that reading a run needs neither defaults nor an env's code."""
        with located([self.code["env"]]):
            optimum = self.env.optimum()
        facts: dict[str, Any] = {
            "hash": self.hash,
            "changed": list(self.changed),
            "metric": str(self.env.metric),
            "optimum": float(optimum.steps) if optimum else None,
            "optimum_is_exact": bool(optimum and optimum.exact),
        } | self.space.as_data()
        if self.edited:
            facts["edited"] = dict(self.edited)
        if self.warm_start:  # the path is relative, so that a results folder can move
            path = os.path.relpath(self.warm_start.path.resolve(), self.folder.path.resolve())
            facts["init"] = {"run": self.warm_start_label, "path": path}
        return facts

    @property
    def tree(self) -> dict[str, Any]:
        """All the settings as plain data, as an override or an interpolation names them."""
        return {group: dict(self.config[group]) for group in GROUPS} | values(self.run)

    def record(self) -> None:
        """Write the job's settings, code and seeds into its folder."""
        sources = {name: text for name, text in self.code_texts.items() if name != PROBE}
        if pickle := self.code["agent"].pickle:
            # Reused seeds keep the copy that they were learned with.
            is_reused = self.run.reuse and self.run.force is not True and self.folder.seeds()
            if not (is_reused and self.folder.class_file.is_file()):
                self.folder.record_class(pickle)
        self.folder.record(self.config, sources, self.seeds)
        if tried := self.trial_seeds.intersection(self.seeds):
            self.folder.mark_trials(tried)

    @property
    def trial_seeds(self) -> set[int]:
        """The seeds on which `tune` has tried these settings, at any length."""
        seeds = set(self.chosen_on.get(self.hash[:HALF_HASH], ()))
        for job in self.other_lengths:
            seeds.update(job.folder.seeds("trials"))
        return seeds

    def named_files(self) -> dict[str, Digests]:
        """The files that the settings of a user's code or a Gymnasium env name now, by group."""
        groups = {group for group, code in self.code.items() if code.source}
        if self.env.in_python:
            groups.add("env")
        return {group: named_files(values(getattr(self, group))) for group in sorted(groups)}


def _half_hash(content: Mapping[str, Any]) -> str:
    return digest(json.dumps(content, sort_keys=True))[:HALF_HASH]


def folder_name(changed: Iterable[str]) -> str:
    """A folder's name, from as many changed settings as fit. No number is ever cut short."""
    name = ""
    for change in changed:
        longer = _name_with(name, re.sub(r"^(env|agent|protocol)\.", "", change))
        if longer is None:
            return name or "changed"
        name = longer
    return name or "default"


def _name_with(name: str, change: str) -> str | None:
    """A name with one more change, which may be cut at a comma. None if no part of it fits."""
    commas = [comma.start() for comma in re.finditer(",", change[: 2 * NAME_LENGTH])]
    for end in len(change), *reversed(commas):
        # No `=`: Parquet readers would take such a folder for a column.
        word = re.sub(r"[^A-Za-z0-9_.]+", "-", change[:end]).strip("-.")
        longer = f"{name}_{word}" if name else word
        if len(longer) <= NAME_LENGTH:
            return longer
    return None
