"""One agent's search, by Optuna's TPE. The same scores always lead to the same proposals."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from adaptrl.core.schema import canonical, is_ordered
from adaptrl.tuning.search_space import SearchSpace, Values, holds

RANDOM_TRIALS = 7  # before the sampler has a model; with the defaults, they fill a usual round
REPEATS = 3  # proposals in a row that were tried before; the next is then drawn at random

Setting = dict[str, Any]


def round_sizes(trials: int, batch: int) -> Iterator[int]:
    """The trials of each round. Rounds start small, as none can learn from its own trials."""
    done = 0
    while done < trials:
        yield (size := min(batch, max(done, RANDOM_TRIALS + 1), trials - done))
        done += size


class Search:
    """Proposes settings for one agent. `defaults` has those that are the same on all envs."""

    def __init__(self, space: SearchSpace, defaults: Mapping[str, Any]) -> None:
        self.space, self.defaults = space, defaults
        self.distributions = {key: _distribution(among) for key, among in space.items()}
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            self.sampler = optuna.samplers.TPESampler(
                n_startup_trials=RANDOM_TRIALS, seed=0, multivariate=True, constant_liar=True
            )
        self.study = self._new_study()
        self.asked: list[optuna.Trial | None] = []  # None: defaults that lie outside the space
        self.told: list[float] = []
        self.tried: set[str] = set()
        self.rng = np.random.default_rng(0)

    def _new_study(self) -> optuna.Study:
        return optuna.create_study(direction="maximize", sampler=self.sampler)

    def ask(self) -> Setting | None:
        """A setting that is new, or None once there is none. The first is empty: the defaults."""
        if not self.asked:
            own = {key: self.defaults[key] for key in self.space if key in self.defaults}
            if all(key in own and holds(among, own[key]) for key, among in self.space.items()):
                self.study.enqueue_trial({k: _parameter(self.space[k], own[k]) for k in own})
                self.asked.append(self.study.ask(self.distributions))
                self.tried.add(canonical(own))
            else:
                self.asked.append(None)
            return {}
        if not (untried := self._untried()):
            return None
        for attempt in range(REPEATS + 1):
            if attempt == REPEATS:
                self.study.enqueue_trial(untried)
            trial = self.study.ask(self.distributions)
            if canonical(setting := self._setting(trial.params)) not in self.tried:
                break
            self.study.tell(trial, state=optuna.trial.TrialState.FAIL)  # the sampler ignores it
        self.asked.append(trial)
        self.tried.add(canonical(setting))
        return setting

    def _setting(self, parameters: Mapping[str, Any]) -> Setting:
        return {key: _value(among, parameters[key]) for key, among in self.space.items()}

    def _untried(self) -> dict[str, Any] | None:
        """Random parameters for a new setting. With so many draws, none is likely to be missed."""
        for _ in range(30 * (len(self.tried) + 1)):
            parameters = {key: _draw(among, self.rng) for key, among in self.space.items()}
            if canonical(self._setting(parameters)) not in self.tried:
                return parameters
        return None

    def tell(self, scores: Sequence[float]) -> None:
        """Take the scores of all trials so far, where higher is better."""
        done = len(self.told)
        if scores[:done] == self.told:
            for trial, score in zip(self.asked[done:], scores[done:], strict=True):
                if trial:
                    self.study.tell(trial, score)
        else:  # normalised scores shift with each new trial, and a study cannot change its past
            self.study = self._new_study()
            self.study.add_trials(
                optuna.create_trial(params=t.params, distributions=self.distributions, value=score)
                for t, score in zip(self.asked, scores, strict=True)
                if t
            )
        self.told = list(scores)


def _distribution(among: Values) -> BaseDistribution:
    """Optuna's form of some values. Listed numbers go by position, so that neighbours count."""
    if isinstance(among, list):
        if is_ordered(among):
            return IntDistribution(0, len(among) - 1)
        return CategoricalDistribution(range(len(among)))
    if among.whole:
        return IntDistribution(int(among.low), int(among.high), among.log)
    return FloatDistribution(among.low, among.high, among.log)


def _draw(among: Values, rng: np.random.Generator) -> Any:
    if isinstance(among, list):
        return int(rng.integers(len(among)))
    if among.whole:
        return int(rng.integers(int(among.low), int(among.high), endpoint=True))
    return float(rng.uniform(among.low, among.high))


def _parameter(among: Values, value: Any) -> Any:
    return among.index(value) if isinstance(among, list) else value


def _value(among: Values, parameter: Any) -> Any:
    if isinstance(among, list):
        return among[parameter]
    # To about three digits, as a paper would print it.
    scale = min(among.high - among.low, parameter if among.log else math.inf)
    rounded = parameter if among.whole else round(parameter, 2 - math.floor(math.log10(scale)))
    return min(max(rounded, among.low), among.high)
