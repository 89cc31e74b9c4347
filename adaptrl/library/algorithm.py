"""What `load_agent` returns for an algorithm with a loop of its own."""

from collections.abc import Callable
from typing import Any, cast

from adaptrl.config.build import read_group
from adaptrl.config.catalogue import Catalogue
from adaptrl.config.code import Code
from adaptrl.config.stored import stored_code, stored_job
from adaptrl.core.algorithm import AlgorithmSettings, Policy
from adaptrl.core.errors import UserError
from adaptrl.engine.stored_agent import read_agent_arrays
from adaptrl.runs.folder import RunFolder
from adaptrl.user.algorithms import restored
from adaptrl.user.checks import new_policy
from adaptrl.user.stand_in import StandIn


class TrainedAlgorithm:
    """A saved algorithm, which acts as it did in its tests and learns no more.

    `unwrapped` is the object that its `Settings.build` returned.
    """

    def __init__(self, algorithm: Any, name: str, code: Code) -> None:
        self.unwrapped, self._name, self._code = algorithm, name, code
        self._policy: Policy | None = None  # of the episode under way

    def __repr__(self) -> str:
        return f"<adaptrl algorithm {self._name}>"

    def policy(self) -> Policy:
        """A function `(observation, info) -> action` for one episode."""
        with self._code.running():
            choose = new_policy(self.unwrapped)

        def act(observation: Any, info: dict[str, Any]) -> Any:
            with self._code.running():
                return choose(observation, info)

        return act

    def act(self, observation: Any, *, info: dict[str, Any] | None = None) -> Any:
        """The action of one policy, which remembers the episode until `end_episode()`."""
        self._policy = self._policy or self.policy()
        return self._policy(observation, info or {})

    def end_episode(self) -> None:
        """Let the next `act` begin a new episode."""
        self._policy = None


def load_algorithm(
    folder: RunFolder, seed: int, trust_code: bool, warn: Callable[[str], None]
) -> TrainedAlgorithm:
    """The algorithm of one seed of a run."""
    code = stored_code(folder, "agent", trust_code).for_seed(seed)
    arrays = read_agent_arrays(folder, seed, code, warn)

    def stand_in() -> StandIn | None:
        if code.source:  # its pickle has one
            return None
        job = stored_job(folder, {}, trust_code, Catalogue().module_folders)
        if not (spaces := job.env.gym_spaces()):
            raise UserError(f"the env of {folder.path} has spaces of its own classes; use evaluate")
        return StandIn(*spaces)

    with code.running():
        schema = code.settings_class(cast(Any, AlgorithmSettings))
        settings = read_group(schema, dict(folder.config), "agent")
        algorithm = restored(settings, code.text, stand_in(), seed, arrays)
    return TrainedAlgorithm(algorithm, str(folder.config["agent"].get("name")), code)
