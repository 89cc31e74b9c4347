"""The searches of all agents on the same envs, each for one setting that suits them all."""

from typing import Any

import numpy as np

from adaptrl.analysis.comparisons import env_title
from adaptrl.core.arrays import Array
from adaptrl.core.metric import Metric
from adaptrl.tuning.request import Request
from adaptrl.tuning.search import Search
from adaptrl.tuning.trials import Trial, score_trials, winner


class Contest:
    """A command has one contest for all its envs or, with --per-env, one for each."""

    def __init__(self, request: Request, envs: list[str], metric: Metric) -> None:
        self.request, self.envs = request, envs
        # That of the trials' scores, or None if they are normalised over several envs.
        self.metric = None if envs[1:] else metric
        self.trials: dict[str, list[Trial]] = {agent: [] for agent in request.agents}
        self.starts = [0] * len(envs)  # on each env, the place from which all trials are scored
        self._searches = {
            agent: Search(request.spaces[agent], request.shared_defaults(agent))
            for agent in request.agents
        }

    @property
    def title(self) -> str:
        return ", ".join(map(env_title, self.envs))

    def ask(self, count: int) -> list[tuple[str, Trial]]:
        """Begin so many trials for each agent, or as many as its space has left."""
        asked = ((a, own.ask()) for a, own in self._searches.items() for _ in range(count))
        new = [(agent, Trial(setting)) for agent, setting in asked if setting is not None]
        for agent, trial in new:
            self.trials[agent].append(trial)
        return new

    def tell(self) -> None:
        """Score the trials, which have all run, and let the searches learn from them."""
        score_trials([trial for own in self.trials.values() for trial in own])
        for agent, search in self._searches.items():
            search.tell([trial.score for trial in self.trials[agent]])

    def best(self, agent: str) -> Trial:
        return self.trials[agent][winner(self.trials[agent])]

    def scores(self, agent: str) -> Array:
        """The scores of an agent's trials as they are shown: in the metric, where there is one."""
        sign = self.metric.sign if self.metric else 1
        return np.array([sign * trial.score for trial in self.trials[agent]])

    def settings(self, agent: str) -> list[dict[str, Any]]:
        """The searched settings of each of an agent's trials."""
        defaults, space = self.request.shared_defaults(agent), self.request.spaces[agent]
        own = {key: value for key, value in defaults.items() if key in space}
        return [trial.setting or own for trial in self.trials[agent]]
