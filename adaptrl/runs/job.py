"""A job: a setup with its seeds, its identity and its folder."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from adaptrl.config.code import fingerprint, located
from adaptrl.config.compose import Setup
from adaptrl.core.diagnostics import new_agent
from adaptrl.core.errors import UserError
from adaptrl.core.opened_files import Digests, Watch, merged
from adaptrl.core.rng import stream
from adaptrl.core.schema import GROUPS, edit_key, hashed_values, values
from adaptrl.core.sources import LOOP, digest, revision
from adaptrl.runs.files import FORMAT
from adaptrl.runs.folder import RunFolder, names_in
from adaptrl.runs.identity import HALF_HASH, checksum, hashes
from adaptrl.runs.inputs import Needs
from adaptrl.runs.origin import Origin
from adaptrl.runs.status import Status, seed_status

NAME_LENGTH = 60


@dataclass(frozen=True)
class Job(Setup):
    seeds: tuple[int, ...] = ()
    edited: dict[str, float] = field(default_factory=dict)  # when the user's code was, by group
    init_label: str = ""  # of `init`, if a stored run names it

    @classmethod
    def of(cls, setup: Setup, **changes: Any) -> Self:
        """By default, with the seeds that its settings name."""
        parts: dict[str, Any] = {each.name: getattr(setup, each.name) for each in fields(setup)}
        parts["seeds"] = tuple(range(setup.run.first_seed, setup.run.first_seed + setup.run.seeds))
        return cls(**parts | changes)

    @functools.cached_property
    def sources(self) -> dict[str, str]:
        """The text of whatever code is not adaptrl's, by its name in `source/`."""
        sources = self.code["env"].texts | self.code["agent"].texts
        if source := self._outside[0]:
            sources["env"] = sources.get("env", "") + source
        return sources

    @functools.cached_property
    def _outside(self) -> tuple[str, str]:
        return self.env.outside_code()

    @property
    def _own_parts(self) -> dict[str, str]:
        """The sources, and what else tells apart an env that has no file."""
        return self.sources | ({"env.probe": self._outside[1]} if self._outside[1] else {})

    @functools.cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.code.values())

    @functools.cached_property
    def revisions(self) -> dict[str, int]:
        """Of the loop, and of the built-in env and agent that the job's are, or derive from."""
        named = (cls.__module__ for part in (self.env, self.agent) for cls in type(part).__mro__)
        own = [name[8:] for name in named if re.fullmatch(r"adaptrl\.(envs|agents)\.\w+", name)]
        return {module: revision(module) for module in (LOOP, *own)}

    @functools.cached_property
    def origin(self) -> Origin | None:
        return Origin.at(self.run.init, self.init_label) if self.run.init else None

    @property
    def title(self) -> str:
        return super().title + (f" init={self.origin.label}" if self.origin else "")

    @functools.cached_property
    def _hashes(self) -> tuple[str, str]:
        content = {
            f"{group}.{key}": value
            for group in GROUPS
            for key, value in hashed_values(getattr(self, group)).items()
        }
        content |= {
            f"{code.group}.code": code.name for code in self.code.values() if not code.source
        }
        content |= {"init": self.origin.hash} if self.origin else {}
        return hashes(content | {f"{name}.source": text for name, text in self._own_parts.items()})

    @property
    def hash(self) -> str:
        return self._hashes[0]

    @property
    def family(self) -> str:
        return self._hashes[1]

    @functools.cached_property
    def folder(self) -> RunFolder:
        """The folder with this hash, whatever name it was once given, or else a new one."""
        parent = Path(self.run.out).expanduser() / self.names["env"] / self.names["agent"]
        ending = f"-{self.hash}"
        found = [name for name in names_in(parent) if name.endswith(ending)]
        begun = [f"init={self.origin.label.rpartition('-')[0]}"] if self.origin else []
        return RunFolder(parent / min(found, default=folder_name([*begun, *self.changed]) + ending))

    @functools.cached_property
    def relatives(self) -> list[RunFolder]:
        """The folders that may hold this run at another length."""
        parent, family = self.folder.path.parent, f"-{self.hash[:HALF_HASH]}"
        names = [name for name in names_in(parent) if name[:-HALF_HASH].endswith(family)]
        return [RunFolder(parent / name) for name in sorted(names) if name != self.folder.path.name]

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        """What config.yaml holds."""
        config: dict[str, Any] = {"format": FORMAT}
        for group in GROUPS:
            config[group] = {"name": self.names[group]}
            if group in self.code:
                config[group]["code"] = Path(self.code[group].name).name
            if texts := [text for name, text in self._own_parts.items() if name.startswith(group)]:
                config[group][edit_key(config[group])] = digest("\0".join(texts))[:8]
            config[group] |= values(getattr(self, group))
        optimum = self.env.optimum()
        # So that reading a run needs neither the defaults nor the env's code.
        facts: dict[str, Any] = {
            "hash": self.hash,
            "changed": list(self.changed),
            "metric": str(self.env.metric),
            "optimum": float(optimum.steps) if optimum else None,
            "optimum_is_exact": bool(optimum and optimum.exact),
            "low": [float(x) for x in self.space.low],
            "high": [float(x) for x in self.space.high],
            "actions": int(self.space.actions),
            "first_action": int(self.space.first_action),
            "modules": list(self.revisions),
        }
        encoding = {
            key: value for key, value in asdict(self.space.encoding).items() if value is not None
        }
        facts |= {
            key: value for key, value in (("forms", encoding), ("edited", self.edited)) if value
        }
        if self.origin:  # the path is relative, so that a results folder can move
            path = os.path.relpath(self.origin.folder.path.resolve(), self.folder.path.resolve())
            facts["init"] = {"run": self.origin.label, "path": path}
        facts["checksum"] = checksum(config | {"facts": facts})
        return config | {"seeds": self.run.seeds, "first_seed": self.run.first_seed, "facts": facts}

    def status(self, seed: int) -> Status:
        return seed_status(self.folder, self.config, seed, self.needs)

    @property
    def needs(self) -> Needs:
        return Needs(lambda: self.first_files, self.origin.folder if self.origin else None)

    @functools.cached_property
    def all_watches(self) -> dict[str, Watch]:
        """By group, on all the code that is not adaptrl's."""
        outside = self.env.outside_files()
        return {**self.watches} | ({"env": outside[0]} if outside else {})

    @functools.cached_property
    def first_files(self) -> dict[str, Digests]:
        """By group, the files that such code reads in order to start."""
        outside = self.env.outside_files()
        found = {"env": outside[1]} if outside else {}
        for group in self.watches.keys() - found.keys():
            build = functools.partial(self._build, group)
            found[group] = self.watches[group].rehearse(build, values(getattr(self, group)))
        return found

    def _build(self, group: str) -> None:
        with contextlib.suppress(UserError), located(self.code.values()):  # each seed will say it
            if group == "env":
                replace(self.env).resolved().build_for(0)
            else:
                new_agent(replace(self.agent), self.space, stream(0))

    def files_read(self) -> dict[str, Digests]:
        """The same, with those that it has read since."""
        watches = self.all_watches.items()
        return {group: merged(self.first_files[group], watch.inputs()) for group, watch in watches}

    def check_files(self) -> None:
        for watch in self.all_watches.values():
            watch.check()

    @property
    def trial_seeds(self) -> set[int]:
        """Those on which a search has tried these settings, at any length."""
        lists = [relative.seeds("trials") for relative in self.relatives]
        return set(self.chosen_on.get(self.hash[:HALF_HASH], ())).union(*lists)


def folder_name(changed: Iterable[str]) -> str:
    """As many whole changes as fit. A list is cut between two items, and no number ever is."""
    name = ""
    for change in changed:
        change = re.sub(r"^(env|agent|protocol)\.", "", change)
        # No `=`: Parquet readers would take such a folder for a column.
        cuts = [change[: comma.start()] for comma in re.finditer(",", change[: 2 * NAME_LENGTH])]
        for text in change, *cuts[::-1]:
            word = re.sub(r"[^A-Za-z0-9_.]+", "-", text).strip("-.")
            if len(longer := f"{name}_{word}" if name else word) <= NAME_LENGTH:
                name = longer
                break
        else:
            return name or "changed"
    return name or "default"
