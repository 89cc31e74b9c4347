"""`init=RUN`: the run whose saved agents another run goes on from."""

from dataclasses import dataclass
from typing import Any

from adaptrl.config.compose import Setup
from adaptrl.core.encoding import Encoding
from adaptrl.core.errors import UserError
from adaptrl.core.schema import same_value, spell
from adaptrl.core.text import name_seeds
from adaptrl.runs.folder import RUN_NAME, RunFolder
from adaptrl.runs.status import Stage, seed_status

# They say how an agent learns, and not what its arrays mean.
FREE_SETTINGS = ("learning_rate", "rate_decay", "exploration", "discount", "trace_decay")


@dataclass(frozen=True)
class Origin:
    folder: RunFolder
    label: str  # its env and its hash

    @classmethod
    def at(cls, path: str, label: str = "") -> "Origin":
        """Finished seeds do not need a run that has moved away, if its label or path names it."""
        folder = RunFolder(path)
        if not folder.config_file.exists() and (ending := RUN_NAME.search(folder.path.name)):
            label = label or folder.path.absolute().parent.parent.name + ending[0]
        if folder.config_file.exists() or not label:
            config = folder.config
            label = f"{config['env'].get('name')}-{(config.get('facts') or {}).get('hash')}"
        return cls(folder, label)

    @property
    def hash(self) -> str:
        return self.label.rpartition("-")[2]

    def require(self) -> None:
        if not self.folder.config_file.exists():
            raise UserError(
                f"init={self.folder.path} is not a run folder; if that run has moved, "
                "give its new place as init="
            )

    def check(self, setup: Setup, config: dict[str, Any], seeds: tuple[int, ...]) -> None:
        """Refuse agents that a job with this config cannot go on from."""
        self.require()
        theirs, culprit = self.folder.config, f"init={self.folder.path}"
        ours, other = config["agent"], theirs["agent"]
        if any(ours.get(key) != other.get(key) for key in ("code", "revision")):
            raise UserError(
                f"{culprit} holds agent={other.get('name')}, whose code is not that of this "
                f"agent={ours['name']}; choose the same agent, in the same edit"
            )
        for key in ours.keys() - {"name", *FREE_SETTINGS}:
            if not same_value(ours[key], other.get(key)):
                raise UserError(
                    f"{culprit} learned with agent.{key}={spell(other.get(key))}, and this run "
                    f"has {spell(ours[key])}; give it the same"
                )
        for key in "low", "high", "actions", "first_action", "forms":
            own, found = config["facts"].get(key), theirs["facts"].get(key)
            is_same = (
                Encoding(**own or {}) == Encoding(**found or {}) if key == "forms" else own == found
            )
            if not is_same:
                raise UserError(
                    f"{culprit} learned in another space: it has {key}={spell(found):.80}, and "
                    f"env={setup.names['env']} has {spell(own):.80}"
                )
        statuses = {seed: seed_status(self.folder, theirs, seed) for seed in seeds}
        if lacking := [n for n, s in statuses.items() if s.stage != Stage.DONE or s.cause]:
            raise UserError(
                f"{culprit} has no sound agent for {name_seeds(lacking)} "
                f"({statuses[lacking[0]]}); run that first"
            )
