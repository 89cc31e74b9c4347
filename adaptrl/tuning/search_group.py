"""The searches of all agents on the same envs, each for one setting that suits them all."""

from typing import Any

import numpy as np

from adaptrl.analysis.comparisons import env_title
from adaptrl.core.arrays import Array
from adaptrl.core.metric import Metric
from adaptrl.tuning.request import Request
from adaptrl.tuning.search import Search
from adaptrl.tuning.trials import Trial, score_trials, winner


class SearchGroup:
    """A search for each agent on the same envs. The trials of all agents are scored together.

    A command has one group for all its envs or, with --per-env, one for each.
    """

    def __init__(self, request: Request, envs: list[str], metric: Metric) -> None:
        self.request = request
        self.envs = envs  # their titles
        # The metric of the trials' scores, or None if those are normalised over several envs.
        self.metric = metric if len(envs) == 1 else None
        self.trials: dict[str, list[Trial]] = {agent: [] for agent in request.agents}
        self.starts = [0] * len(envs)  # on each env, the point of a run from which it is scored
        self._searches = {
            agent: Search(request.spaces[agent], request.shared_defaults(agent))
            for agent in request.agents
        }

    @property
    def title(self) -> str:
        """The group's envs, in words."""
        return ", ".join(map(env_title, self.envs))

    @property
    def sign(self) -> int:
        """1 if a higher value of `scores` is better, and -1 if a lower one is."""
        return self.metric.sign if self.metric else 1

    def all_trials(self) -> list[Trial]:
        """The trials of all agents."""
        return [trial for trials in self.trials.values() for trial in trials]

    def ask(self, count: int) -> list[tuple[str, Trial]]:
        """Begin `count` trials for each agent, or as many as its space has left."""
        new_trials = []
        for agent, search in self._searches.items():
            for _ in range(count):
                setting = search.ask()
                if setting is not None:
                    trial = Trial(setting)
                    self.trials[agent].append(trial)
                    new_trials.append((agent, trial))
        return new_trials

    def tell(self) -> None:
        """Score the trials, which have all run, and let the searches learn from them."""
        score_trials(self.all_trials())
        for agent, search in self._searches.items():
            search.tell([trial.score for trial in self.trials[agent]])

    def best(self, agent: str) -> Trial:
        """An agent's best trial so far."""
        return self.trials[agent][winner(self.trials[agent])]

    def scores(self, agent: str) -> Array:
        """The scores of an agent's trials as they are shown: in the metric, where there is one."""
        return np.array([self.sign * trial.score for trial in self.trials[agent]])

    def settings(self, agent: str) -> list[dict[str, Any]]:
        """The values of the searched settings in each of an agent's trials."""
        space = self.request.spaces[agent]
        defaults = self.request.shared_defaults(agent)
        searched_defaults = {key: value for key, value in defaults.items() if key in space}
        return [trial.setting or searched_defaults for trial in self.trials[agent]]
