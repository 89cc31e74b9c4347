"""A job: one env, agent and protocol with checked settings, the seeds to run, and where to."""

import functools
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from adaptrl import protocol
from adaptrl.agents.base import AgentSettings
from adaptrl.envs.base import EnvSettings, Space
from adaptrl.settings.plugins import Code, digest, fingerprint
from adaptrl.settings.schema import Positive, Range, Schema, Whole, hashed_values, values
from adaptrl.store.files import FORMAT
from adaptrl.store.folder import RunFolder

NAME_LENGTH = 60
HALF_HASH = 6


class RunSettings(Schema):
    """The settings that have no say in a seed's result."""

    seeds: Annotated[int, Range(1, 100_000)]
    first_seed: Whole
    workers: Annotated[int, Range(1, 4096)] | None
    out: str
    force: bool
    checkpoint_every: Positive


@dataclass(frozen=True)
class Job:
    env: EnvSettings
    agent: AgentSettings
    protocol: protocol.Settings
    run: RunSettings
    names: Mapping[str, str]  # of the YAML files, by group
    code: Mapping[str, Code]  # of the env and the agent
    changed: tuple[str, ...]  # the settings that are not at their defaults, as key=value
    seeds: tuple[int, ...]

    @property
    def title(self) -> str:
        return " ".join([f"env={self.names['env']}", f"agent={self.names['agent']}", *self.changed])

    @functools.cached_property
    def space(self) -> Space:
        return self.env.space()

    @functools.cached_property
    def sources(self) -> dict[str, str]:
        """The text of whatever code is not adaptrl's, by group."""
        env = self.code["env"].source + self.env.outside_code()
        return {
            group: text
            for group, text in (("env", env), ("agent", self.code["agent"].source))
            if text
        }

    @functools.cached_property
    def fingerprint(self) -> str:
        """Of the code that this job runs: its env, its agent and the loop."""
        return fingerprint(
            self.code["env"].text(), self.code["agent"].text(), "import adaptrl.protocol"
        )

    def _digest(self, *left_out: str) -> str:
        parts = {"env": self.env, "agent": self.agent, "protocol": self.protocol}
        content = {
            f"{group}.{key}": value
            for group, settings in parts.items()
            for key, value in hashed_values(settings).items()
        }
        content |= {
            f"{group}.code": code.name for group, code in self.code.items() if not code.source
        }
        content |= {f"{group}.source": text for group, text in self.sources.items()}
        kept = {key: value for key, value in content.items() if key not in left_out}
        return digest(json.dumps(kept, sort_keys=True))

    @functools.cached_property
    def family(self) -> str:
        """A digest shared by the runs that differ in length alone."""
        return self._digest("protocol.episodes")

    @functools.cached_property
    def hash(self) -> str:
        """It starts like `family`, so that a shorter run can be found by its folder's name."""
        return self.family[:HALF_HASH] + self._digest()[:HALF_HASH]

    @functools.cached_property
    def folder(self) -> RunFolder:
        """The folder with this hash, whatever defaults it was once named against, or a new one."""
        parent = Path(self.run.out).expanduser() / self.names["env"] / self.names["agent"]
        words = (re.sub(r"^(env|agent|protocol)\.", "", change) for change in self.changed)
        # No `=`: Parquet readers would take such a folder for a column.
        name = "_".join(re.sub(r"[^A-Za-z0-9_.]+", "-", word).strip("-.") for word in words)
        new = parent / f"{name[:NAME_LENGTH].rstrip('-_.') or 'default'}-{self.hash}"
        return RunFolder(min(parent.glob(f"*-{self.hash}"), default=new))

    def relatives(self) -> list[RunFolder]:
        """The folders that may hold this run at another length."""
        found = self.folder.path.parent.glob(f"*-{self.hash[:HALF_HASH]}{'?' * HALF_HASH}")
        return [RunFolder(path) for path in sorted(found) if path != self.folder.path]

    def config(self) -> dict[str, Any]:
        """What config.yaml holds."""
        config: dict[str, Any] = {"format": FORMAT}
        for group, settings in (
            ("env", self.env),
            ("agent", self.agent),
            ("protocol", self.protocol),
        ):
            config[group] = {"name": self.names[group]}
            if group in self.code:
                config[group]["code"] = Path(self.code[group].name).name
            if group in self.sources:
                config[group]["revision"] = digest(self.sources[group])[:8]
            config[group] |= values(settings)
        optimum = self.env.optimum()
        # So that reading a run needs neither the defaults nor the env's code.
        facts = {
            "hash": self.hash,
            "changed": list(self.changed),
            "metric": self.env.metric,
            "optimum": float(optimum.steps) if optimum else None,
            "optimum_is_exact": bool(optimum and optimum.exact),
            "low": [float(x) for x in self.space.low],
            "high": [float(x) for x in self.space.high],
            "actions": int(self.space.actions),
            "first_action": int(self.space.first_action),
        }
        return config | {"seeds": self.run.seeds, "first_seed": self.run.first_seed, "facts": facts}
