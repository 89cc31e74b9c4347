"""Loading a saved agent from its run folder, in order to play or draw it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from adaptrl.config.build import read_group
from adaptrl.config.code import Code, located
from adaptrl.config.hydra_adapter import Tree
from adaptrl.config.stored import stored_code, stored_space
from adaptrl.core import text
from adaptrl.core.agent import AgentSettings
from adaptrl.core.arrays import Arrays
from adaptrl.core.env import Space
from adaptrl.core.errors import UserError
from adaptrl.engine.learner import Learner
from adaptrl.engine.plain_learner import new_learner
from adaptrl.runs.arrays import RNG_PATH, read_arrays
from adaptrl.runs.files import DamagedFileError, parsing
from adaptrl.runs.folder import RunFolder, find_runs
from adaptrl.runs.status import Stage, StoredSeed, check_seed, stale_warnings


class ChosenSeed(NamedTuple):
    """One seed of a run, which a command is to draw or to export."""

    folder: RunFolder
    seed: int

    @property
    def title(self) -> str:
        """The env, the agent, the seed and the run, in words for a heading."""
        env, agent = self.folder.config["env"], self.folder.config["agent"]
        name = env.get("id") if env.get("code") == "gymnasium" else env.get("name")
        run = self.folder.path.resolve().name
        return f"env={name} agent={agent.get('name')}, seed {self.seed} of {run}"

    def place_in(self, parent: str) -> Path:
        """A folder for what is made of this seed."""
        return Path(parent, self.folder.path.resolve().name, f"seed_{self.seed:04d}")


def chosen_seed(place: str, seed: int | None) -> ChosenSeed:
    """A seed of the one run at or below `place`: by default, the first that has an agent."""
    folder = RunFolder(place)
    if folder.path.is_dir() and not folder.config_file.exists():
        runs = find_runs([place])
        if len(runs) > 1:
            paths = text.listed([run.path for run in runs], most=3)
            raise UserError(f"{place} holds {len(runs)} runs; name one of them: {paths}")
        folder = runs[0] if runs else folder
    first = min(folder.seeds("agents") or folder.seeds(), default=0)
    return ChosenSeed(folder, first if seed is None else seed)


def sound_seed(folder: RunFolder, seed: int, warn: Callable[[str], None]) -> StoredSeed:
    """What a folder holds of a seed's agent. Raises unless that is whole, and fits its run."""
    stored = _saved_seed(folder, seed)
    _check_agent_file(stored, warn)
    return stored


def load_learner(
    folder: RunFolder,
    seed: int,
    trust_code: bool = False,
    warn: Callable[[str], None] = text.warn,
    code: Code | None = None,
) -> Learner:
    """What one seed has learned. It can predict, but may lack what it needs to learn on.

    A caller that has the run's `code` already passes it, so that it is not imported again.
    """
    stored = _saved_seed(folder, seed)
    code = code or stored_code(folder, "agent", trust_code)
    _check_agent_file(stored, warn)
    path = folder.file("agents", seed)
    return learner_from_file(code, folder.config["agent"], stored_space(folder), seed, path)


def read_agent_arrays(
    folder: RunFolder, seed: int, code: Code, warn: Callable[[str], None]
) -> Arrays:
    """The arrays of one seed's agent, whose `code` the user has trusted."""
    sound_seed(folder, seed, warn)
    arrays, _ = read_arrays(folder.file("agents", seed), with_pickles=bool(code.source))
    return arrays


def _saved_seed(folder: RunFolder, seed: int) -> StoredSeed:
    """What a folder holds of a seed's agent. Raises if the seed finished without saving one."""
    stored = check_seed(folder, seed, "agents")
    if flaw := why_unsaved(stored):
        raise UserError(flaw)
    return stored


def _check_agent_file(stored: StoredSeed, warn: Callable[[str], None]) -> None:
    """Raise unless the seed has an agent that is whole, and fits its run."""
    folder, seed = stored.folder, stored.number
    settings = folder.config["agent"]
    space = stored_space(folder)
    path = folder.file("agents", seed)
    if stored.stage == Stage.DAMAGED:
        raise DamagedFileError(stored.cause)
    if stored.stage not in (Stage.DONE, Stage.STALE):
        saved = text.listed(folder.seeds("agents")) or "none"
        why = f" ({stored})" if stored.cause else ""
        raise UserError(f"{folder.path} has no agent for seed {seed}{why}; it has: {saved}")
    for warning in stale_warnings(folder, [stored]):
        warn(warning)
    with parsing(path):
        learned_with = stored.header["settings"]
        if learned_with["shape"] != [space.dims, space.actions] or any(
            settings.get(key) != value for key, value in learned_with["agent"].items()
        ):
            raise DamagedFileError(f"{path} was not learned with the settings in config.yaml")


def why_unsaved(seed: StoredSeed) -> str:
    """Why a finished seed has no agent to load. Empty if it has one."""
    if seed.stage == Stage.MISSING and seed.is_trial and seed.number in seed.folder.seeds():
        return (
            f"seed {seed.number} of {seed.folder.path} was a trial of a search, which saves no "
            "agents; choose another seed, or compute it with `adaptrl rerun` on that folder"
        )
    if seed.header.get("can_predict", True):
        return ""
    return f"the agent of {seed.folder.path} was not saved, as {seed.header.get('flaw')}"


def learner_from_file(code: Code, settings: Tree, space: Space, seed: int, path: Path) -> Learner:
    """The learner in an .npz file, which has these settings."""
    arrays, header = read_arrays(path, with_pickles=bool(code.source))  # which needed trust
    code = code.for_seed(seed)
    with located([code]):
        checked = read_group(code.settings_class(AgentSettings), {"agent": settings}, "agent")
        learner = new_learner(checked, code, space, seed)
        if not (header.get("snapshot") or learner.is_plain):
            learner.agent = learner.agent.packed()
    learner = learner.restored(arrays, path)
    with parsing(path):
        learner.rng.words[:] = arrays.get(RNG_PATH, learner.rng.words)
    return learner
