"""Stable-Baselines3's PPO, DQN and SAC: its own code, with its own defaults.

Raffin and others, "Stable-Baselines3: Reliable Reinforcement Learning Implementations". The library
is imported only when needed, since PyTorch takes seconds to load.
"""

import contextlib
import importlib.util
import inspect
from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import gymnasium
import numpy as np
from gymnasium import spaces

from adaptrl.core.algorithm import AlgorithmSettings, Policy
from adaptrl.core.arrays import Arrays
from adaptrl.core.env import Space
from adaptrl.core.errors import DIVERGENCE, UserError, suggest
from adaptrl.core.schema import convert

REVISION = 1

ARRAY_SPACES = spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary
ACTION_SPACES = {"PPO": ARRAY_SPACES, "DQN": (spaces.Discrete,), "SAC": (spaces.Box,)}
SMALLEST_IMAGE = 36  # in pixels a side, that the library's convolutional network takes
LIBRARY_BYTES = 300 * 2**20  # of PyTorch, once it is loaded
ON_DIVERGENCE = "lower agent.kwargs.learning_rate"


class Baseline:
    """One of the library's models as an `Algorithm`. Its tests are deterministic."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def train(self, steps: int) -> None:
        """Let Stable-Baselines3 run its own loop for so many steps."""
        with self._watching_for_divergence():
            self.model.learn(steps)

    def policy(self) -> Policy:
        is_discrete = isinstance(self.model.action_space, spaces.Discrete)

        def act(observation: Any, info: dict[str, Any]) -> Any:
            with self._watching_for_divergence():
                action, _ = self.model.predict(observation, deterministic=True)
            return action.item() if is_discrete else action

        return act

    @contextlib.contextmanager
    def _watching_for_divergence(self) -> Iterator[None]:
        """PyTorch raises a ValueError when a network gives a distribution NaN, or no spread."""
        try:
            yield
        except ValueError as error:
            if not str(error).startswith("Expected parameter"):
                raise
            steps = self.model.num_timesteps
            raise UserError(f"{DIVERGENCE} after {steps} steps; {ON_DIVERGENCE}") from None

    def state_dict(self) -> Arrays:
        weights = self.model.policy.state_dict()
        return {name: tensor.cpu().numpy() for name, tensor in weights.items()}

    def load_state_dict(self, state: Arrays) -> None:
        import torch

        self.model.policy.load_state_dict({name: torch.as_tensor(state[name]) for name in state})


class Settings(AlgorithmSettings):
    """Which of the library's algorithms to run, and the arguments for its constructor."""

    algorithm: Literal["PPO", "DQN", "SAC"]
    kwargs: dict[str, Any]

    libraries: ClassVar[tuple[str, ...]] = ("stable-baselines3", "torch")

    def __post_init__(self) -> None:
        if not importlib.util.find_spec("stable_baselines3"):
            raise UserError(
                "Stable-Baselines3's agents need the extra `sb3`; "
                "in the checkout, run pip install '.[sb3]'"
            )
        if not self.kwargs:
            return
        parameters = inspect.signature(self._model_class()).parameters
        accepted = {name for name in parameters if not name.startswith("_")} - {"env", "seed"}
        if unknown := sorted(self.kwargs.keys() - accepted):
            raise UserError(
                f"agent.kwargs.{unknown[0]} is not an argument that {self.algorithm} takes here; "
                + suggest(unknown[0], accepted, "agent.kwargs.")
            )
        self._arguments()  # which checks them

    @property
    def on_divergence(self) -> str:
        return ON_DIVERGENCE

    def memory(self, space: Space) -> tuple[float, str]:
        return LIBRARY_BYTES, "use a machine with more memory"

    def check_spaces(
        self, observations: gymnasium.Space[Any], actions: gymnasium.Space[Any]
    ) -> None:
        if not isinstance(actions, ACTION_SPACES[self.algorithm]):
            agents = [
                f"sb3_{name.lower()}"
                for name, kinds in ACTION_SPACES.items()
                if isinstance(actions, kinds)
            ]
            way_out = f"use {' or '.join(agents)}" if agents else "change them by env.wrappers"
            kind = type(actions).__name__
            raise ValueError(f"{self.algorithm} cannot choose among {kind} actions; {way_out}")
        if isinstance(actions, spaces.Box) and not actions.is_bounded():
            raise ValueError("its actions have no finite bounds; give them some by env.wrappers")
        if not _counts_from_zero(actions):
            raise ValueError("its actions are not counted from 0; shift them by env.wrappers")
        parts = observations.values() if isinstance(observations, spaces.Dict) else [observations]
        for part in parts:
            if not (isinstance(part, ARRAY_SPACES) and _counts_from_zero(part)):
                raise ValueError(
                    f"Stable-Baselines3 does not take observations of {part!s:.80}; "
                    "add env.wrappers=[gymnasium.wrappers.FlattenObservation]"
                )

    def build(self, env: Any, seed: int) -> Baseline:  # type: ignore[override]
        arguments = {"policy": _usual_policy(env.observation_space)} | self._arguments()
        model = self._model_class()(env=env, seed=seed, **arguments)
        if self.algorithm == "DQN" and hasattr(env, "progress"):
            # DQN lowers ε over a share of the run's steps, which are unknown if episodes limit
            # the run. So its schedule also follows the env's progress.
            rate = model.exploration_schedule
            model.exploration_schedule = lambda remaining: rate(min(remaining, 1 - env.progress))
        return Baseline(model)

    def _model_class(self) -> Any:
        return getattr(importlib.import_module("stable_baselines3"), self.algorithm)

    def _arguments(self) -> dict[str, Any]:
        """`kwargs` as the library takes them. A null leaves an argument at its default."""
        arguments = {name: value for name, value in self.kwargs.items() if value is not None}
        for name, parameter in inspect.signature(self._model_class()).parameters.items():
            if name in arguments and parameter.annotation in (int, float, bool):
                key = f"agent.kwargs.{name}"
                arguments[name] = convert(key, arguments[name], parameter.annotation)
        if isinstance(arguments.get("train_freq"), list):  # YAML has no tuples
            arguments["train_freq"] = tuple(arguments["train_freq"])
        if isinstance(arguments.get("policy_kwargs"), dict):
            network = dict(arguments["policy_kwargs"])  # a copy, as the library writes into it
            if "activation_fn" in network:
                network["activation_fn"] = _activation(str(network["activation_fn"]))
            arguments["policy_kwargs"] = network
        return arguments


def _counts_from_zero(space: Any) -> bool:
    return not np.any(getattr(space, "start", 0))


def _usual_policy(observations: Any) -> str:
    """The kind of network that the library's documentation gives for some observations."""
    from stable_baselines3.common.preprocessing import is_image_space

    if isinstance(observations, spaces.Dict):
        return "MultiInputPolicy"
    if is_image_space(observations):
        _channels, shorter_side, _longer_side = sorted(observations.shape)
        if shorter_side >= SMALLEST_IMAGE:
            return "CnnPolicy"
    return "MlpPolicy"


def _activation(name: str) -> Any:
    """PyTorch's activation class of this name, such as ReLU."""
    from torch.nn.modules import activation

    if name not in activation.__all__:
        raise UserError(
            f"agent.kwargs.policy_kwargs.activation_fn={name} is unknown; "
            + suggest(name, activation.__all__)
        )
    return getattr(activation, name)
