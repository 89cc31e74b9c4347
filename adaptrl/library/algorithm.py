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
from adaptrl.user.algorithms import restore_algorithm
from adaptrl.user.checks import new_policy
from adaptrl.user.stand_in import StandIn


class TrainedAlgorithm:
    """A trained algorithm with a loop of its own, such as `sb3_ppo`, from `adaptrl.load_agent`.

    It acts as it did in its run's tests, and learns no more.

    Attributes:
        unwrapped: The algorithm itself: the object that its `Settings.build` returned.

    Example:
        ```python
        algorithm = adaptrl.load_agent(run, seed=0, trust_code=True)
        observation, info = env.reset()
        is_over = False
        while not is_over:
            action = algorithm.act(observation, info=info)
            observation, reward, terminated, truncated, info = env.step(action)
            is_over = terminated or truncated
        algorithm.end_episode()
        ```
    """

    def __init__(self, algorithm: Any, name: str, code: Code) -> None:
        self.unwrapped = algorithm
        self._name = name
        self._code = code
        self._policy: Policy | None = None  # of the episode under way

    def __repr__(self) -> str:
        return f"<adaptrl algorithm {self._name}>"

    def policy(self) -> Policy:
        """Get a new policy, to play one episode with.

        Returns:
            A function `(observation, info) -> action`. It may remember earlier steps, so get
            another for each episode.

        Example:
            ```python
            policy = algorithm.policy()
            observation, info = env.reset()
            env.step(policy(observation, info))
            ```
        """
        with self._code.running():
            choose = new_policy(self.unwrapped)

        def act(observation: Any, info: dict[str, Any]) -> Any:
            with self._code.running():
                return choose(observation, info)

        return act

    def act(self, observation: Any, *, info: dict[str, Any] | None = None) -> Any:
        """Choose an action. All calls until `end_episode()` go to the same policy.

        Args:
            observation: One observation, as the env gives it.
            info: The `info` that came with it. By default, the policy gets an empty dict.

        Returns:
            An action for `env.step`.

        Example:
            ```python
            observation, info = env.reset()
            env.step(algorithm.act(observation, info=info))
            ```
        """
        self._policy = self._policy or self.policy()
        return self._policy(observation, info or {})

    def end_episode(self) -> None:
        """End the episode, so that the next `act` uses a new policy, which remembers nothing.

        Example:
            ```python
            algorithm.end_episode()
            observation, info = env.reset()
            ```
        """
        self._policy = None


def load_algorithm(
    folder: RunFolder, seed: int, trust_code: bool, warn: Callable[[str], None]
) -> TrainedAlgorithm:
    """The algorithm of one seed of a run."""
    code = stored_code(folder, "agent", trust_code).for_seed(seed)
    arrays = read_agent_arrays(folder, seed, code, warn)
    with code.running():
        schema = code.settings_class(cast(Any, AlgorithmSettings))
        settings = read_group(schema, dict(folder.config), "agent")
        # The pickle of a user's algorithm has its own stand-in.
        stand_in = None if code.source else _stand_in(folder, trust_code)
        algorithm = restore_algorithm(settings, code.text, stand_in, seed, arrays)
    return TrainedAlgorithm(algorithm, str(folder.config["agent"].get("name")), code)


def _stand_in(folder: RunFolder, trust_code: bool) -> StandIn:
    """A stand-in for a run's env, which has only its spaces."""
    job = stored_job(folder, {}, trust_code, Catalogue().module_folders)
    spaces = job.env.gym_spaces()
    if not spaces:
        raise UserError(f"the env of {folder.path} has spaces of its own classes; use evaluate")
    return StandIn(*spaces)
