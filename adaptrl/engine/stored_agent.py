"""Loading a saved agent from its run folder, in order to play or draw it."""

from collections.abc import Callable

from adaptrl.config.code import located
from adaptrl.config.compose import read_group
from adaptrl.config.stored import stored_code, stored_space
from adaptrl.core import text
from adaptrl.core.agent import AgentSettings
from adaptrl.core.errors import UserError
from adaptrl.core.rng import stream
from adaptrl.engine.learner import Learner
from adaptrl.runs.arrays import read_arrays
from adaptrl.runs.files import DamagedFileError, parsing
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.status import Stage, check_seed, stale_warnings


def load_learner(
    folder: RunFolder, seed: int, trust_code: bool = False, warn: Callable[[str], None] = text.warn
) -> Learner:
    """What one seed has learned. It can predict, but may lack what it needs to learn on."""
    code = stored_code(folder, "agent", trust_code)
    config, space, path = folder.config, stored_space(folder), folder.file("agents", seed)
    stored = check_seed(folder, seed, "agents")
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
            config["agent"].get(key) != value for key, value in learned_with["agent"].items()
        ):
            raise DamagedFileError(f"{path} was not learned with the settings in config.yaml")
    with located([code]):
        settings = read_group(code.settings_class(AgentSettings), config, "agent")
        learner = Learner(settings, code, space, stream(seed))
        learner.agent = learner.agent.packed()
    learner.agent = learner.restored(read_arrays(path)[0], path)
    return learner
