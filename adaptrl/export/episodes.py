"""Episodes of the agent and of controllers, and what the agent would have done in them."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.core.errors import UserError
from adaptrl.core.metric import Metric
from adaptrl.engine.player import Player
from adaptrl.export.interface import Tap, interface_of, normaliser_of

Act = Callable[[Any], Any]  # the function `act` of a `controller.py`

LEAST_EPISODES, MOST_EPISODES = 10, 2000  # on which a controller is compared with the agent


class Episode(NamedTuple):
    """One episode, with each state in which an action was taken."""

    score: float  # its steps or its return, as the env is scored
    states: Array
    inputs: list[tuple[Any, dict[str, Any]]]  # observations and infos, if `labels` needs them


def until_steps(episodes: Iterable[Episode], steps: int, least: int = 1) -> list[Episode]:
    """Take episodes until they have `steps` steps together, and number at least `least`."""
    taken = []
    for episode in episodes:
        taken.append(episode)
        steps -= len(episode.states)
        if steps <= 0 and len(taken) >= least:
            break
    return taken


class Arena:
    """Plays the agent and the controllers in the agent's env, and counts all their steps."""

    def __init__(self, player: Player) -> None:
        self.player = player
        self.steps = 0
        self.interface = interface_of(player.job, player.env)
        self.metric = Metric(player.job.env.metric)
        # Otherwise a state is labelled by asking the agent's policy, with the recorded input.
        self._labels_by_values = player.acts_by_values and not self.interface.is_before_normaliser
        self._tap: Tap | None = None
        if self.interface.is_before_normaliser:
            player.prepare_envs(self._insert_tap)

    def _insert_tap(self, env: Any) -> Any:
        """Record the observations that enter the env's NormalizeObservation."""
        normaliser = normaliser_of(env)
        self._tap = Tap(normaliser.env)
        normaliser.env = self._tap
        return env

    def agent_episodes(self, series: int, steps: int) -> list[Episode]:
        """The agent's episodes from the first starts of a series, for about `steps` steps."""
        count = 1 if self.player.has_one_episode else MOST_EPISODES
        return until_steps(self.episodes(None, series, range(count)), steps, LEAST_EPISODES)

    def episodes(
        self, act: Act | None, series: int, starts: Sequence[int], cutoff: int | None = None
    ) -> Iterator[Episode]:
        """Play a controller's `act`, or without one the agent, from some starts of a series.

        If an episode is cut off after `cutoff` steps, its score is extrapolated to the env's cap.
        """
        self.player.renew_env()
        cap = self.player.job.protocol.max_test_steps
        limit = min(cutoff or cap, cap)
        for start in starts:
            episode, terminated = self._play(act, series, start, limit)
            self.steps += len(episode.states)
            if len(episode.states) == limit and not terminated:
                episode = episode._replace(score=episode.score * (cap / limit))
            yield episode

    def _play(self, act: Act | None, series: int, start: int, limit: int) -> tuple[Episode, bool]:
        """Play one episode. Returns it, and whether it reached a terminal state."""
        states, inputs = [], []
        agent_policy = None if act else self.player.agents_policy()

        def policy(observation: Any, info: dict[str, Any]) -> Any:
            if not self._labels_by_values:
                inputs.append(copy.deepcopy((observation, info)))
            controller_input = self._tap.latest if self._tap else observation
            states.append(self.interface.state(controller_input))
            if act:
                return self.interface.for_env(act(controller_input))
            assert agent_policy
            return agent_policy(observation, info)

        outcome = self.player.play(policy, series, start, limit)
        if not np.isfinite(states).all():
            raise UserError("the env gave an observation that is NaN or infinite; mend the env")
        score = outcome.steps if self.metric == Metric.STEPS else outcome.total_reward
        return Episode(score, np.array(states), inputs), outcome.terminated

    def labels(self, episode: Episode) -> Array:
        """The agent's label for each state of an episode: what it would have done there.

        With real actions, a row has its action, from -1 to 1. Otherwise it has the value of each
        action. An agent without values gives 1 to the action that it takes, and 0 to the others.
        """
        space = self.interface.space
        if self._labels_by_values:
            values = self.player.predictions(episode.states)
            return values[:, :-1] if space.has_real_actions else values  # without the state's value
        policy = self.player.agents_policy()
        env_actions = (policy(observation, info) for observation, info in episode.inputs)
        actions = np.array([self.interface.numbers(action) for action in env_actions], float)
        if space.encoding.bounds:
            low, high = np.array(space.encoding.bounds)
            width = np.where(high > low, high - low, 1)
            return np.asarray(np.clip(2 * (actions - low) / width - 1, -1, 1))
        gaps = np.abs(actions[:, None] - self.interface.choice_numbers).sum(axis=-1)
        return np.asarray(np.eye(space.actions)[gaps.argmin(axis=1)])
