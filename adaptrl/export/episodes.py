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

Act = Callable[[Any], Any]  # the function of a `controller.py`

LEAST_EPISODES, MOST_EPISODES = 10, 2000  # of a comparison


class Episode(NamedTuple):
    """One episode, with each state in which an action was taken."""

    score: float  # its steps or its return, as the env is scored
    states: Array
    seen: list[tuple[Any, dict[str, Any]]]  # its observations and infos, if the agent needs them


def until_steps(episodes: Iterable[Episode], steps: int, least: int = 1) -> list[Episode]:
    """The first episodes that have so many steps together, but no fewer than `least`."""
    taken = []
    for episode in episodes:
        taken.append(episode)
        steps -= len(episode.states)
        if steps <= 0 and len(taken) >= least:
            break
    return taken


class Arena:
    """Where the agent and the controllers play. It counts all their steps."""

    def __init__(self, player: Player) -> None:
        self.player, self.job, self.steps = player, player.job, 0
        self.interface = interface_of(player.job, player.env)
        self.metric = Metric(player.job.env.metric)
        self._asks_values = player.acts_by_values and not self.interface.is_before_normaliser
        self._tap: Tap | None = None
        if self.interface.is_before_normaliser:
            player.prepare_envs(self._tapped)

    def _tapped(self, env: Any) -> Any:
        normaliser = normaliser_of(env)
        self._tap = normaliser.env = Tap(normaliser.env)
        return env

    def agents_episodes(self, series: int, steps: int) -> list[Episode]:
        """The agent's episodes from the first starts of a series, for about so many steps."""
        count = 1 if self.player.has_one_episode else MOST_EPISODES
        return until_steps(self.episodes(None, series, range(count)), steps, LEAST_EPISODES)

    def episodes(
        self, act: Act | None, series: int, starts: Sequence[int], patience: int | None = None
    ) -> Iterator[Episode]:
        """Play a controller's `act`, or without one the agent, from some starts of a series.

        An episode that is cut after `patience` steps is scored as if it went on alike to the cap.
        """
        self.player.renew_env()
        cap = self.job.protocol.max_test_steps
        limit = min(patience or cap, cap)
        for start in starts:
            episode, terminated = self._play(act, series, start, limit)
            self.steps += len(episode.states)
            if len(episode.states) == limit and not terminated:
                episode = episode._replace(score=episode.score * (cap / limit))
            yield episode

    def _play(self, act: Act | None, series: int, start: int, limit: int) -> tuple[Episode, bool]:
        interface, states, seen = self.interface, [], []
        agent = None if act else self.player.agents_policy()

        def policy(observation: Any, info: dict[str, Any]) -> Any:
            if not self._asks_values:
                seen.append(copy.deepcopy((observation, info)))
            read = self._tap.latest if self._tap else observation
            states.append(interface.state(read))
            if act:
                return interface.for_env(act(read))
            assert agent
            return agent(observation, info)

        outcome = self.player.play(policy, series, start, limit)
        if not np.isfinite(states).all():
            raise UserError("the env gave an observation that is NaN or infinite; mend the env")
        score = outcome.steps if self.metric == Metric.STEPS else outcome.total_reward
        return Episode(score, np.array(states), seen), outcome.terminated

    def answers(self, episode: Episode) -> Array:
        """What the agent makes of each state of an episode.

        With real actions, a row has its action, from -1 to 1. Otherwise it has the value of each
        action. An agent without values gives 1 to the action that it takes, and 0 to the others.
        """
        space = self.interface.space
        if self._asks_values:
            values = self.player.predictions(episode.states)
            return values[:, :-1] if space.has_real_actions else values
        policy = self.player.agents_policy()
        actions = np.array([self.interface.numbers(policy(*step)) for step in episode.seen], float)
        if space.encoding.bounds:
            low, high = np.array(space.encoding.bounds)
            width = np.where(high > low, high - low, 1)
            return np.asarray(np.clip(2 * (actions - low) / width - 1, -1, 1))
        gaps = np.abs(actions[:, None] - self.interface.choice_numbers).sum(axis=-1)
        return np.asarray(gaps.argmin(axis=1)[:, None] == np.arange(space.actions), float)
