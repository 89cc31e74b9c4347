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

from adaptrl.core.schema import are_numbers, canonical
from adaptrl.tuning.search_space import Domain, SearchSpace, contains

RANDOM_TRIALS = 7  # before the sampler has a model; with the defaults, they fill a usual round
REPEATS = 3  # after so many proposals in a row that were tried before, one is drawn at random

Setting = dict[str, Any]  # a value for each searched setting


def round_sizes(trials: int, batch: int) -> Iterator[int]:
    """The number of trials in each round. Rounds start small, as none learns from itself."""
    done = 0
    while done < trials:
        size = min(batch, max(done, RANDOM_TRIALS + 1), trials - done)
        yield size
        done += size


class Search:
    """Proposes settings for one agent. `defaults` has those that are the same on all envs."""

    def __init__(self, space: SearchSpace, defaults: Mapping[str, Any]) -> None:
        self.space = space
        self.defaults = defaults
        self.distributions = {key: _distribution(domain) for key, domain in space.items()}
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            self.sampler = optuna.samplers.TPESampler(
                n_startup_trials=RANDOM_TRIALS, seed=0, multivariate=True, constant_liar=True
            )
        self.study = self._new_study()
        self.asked: list[optuna.Trial | None] = []  # None: defaults that lie outside the space
        self.told: list[float] = []  # the scores that the study has
        self.tried: set[str] = set()  # settings, in canonical form
        self.rng = np.random.default_rng(0)

    def _new_study(self) -> optuna.Study:
        return optuna.create_study(direction="maximize", sampler=self.sampler)

    def ask(self) -> Setting | None:
        """Propose a new setting, or None once all are tried. The first is {}, the defaults."""
        if not self.asked:
            self._ask_defaults()
            return {}
        untried = self._untried()
        if not untried:
            return None
        for attempt in range(REPEATS + 1):
            if attempt == REPEATS:
                self.study.enqueue_trial(untried)
            trial = self.study.ask(self.distributions)
            setting = self._setting(trial.params)
            if canonical(setting) not in self.tried:
                break
            self.study.tell(trial, state=optuna.trial.TrialState.FAIL)  # the sampler ignores it
        self.asked.append(trial)
        self.tried.add(canonical(setting))
        return setting

    def _ask_defaults(self) -> None:
        """Begin the trial of the defaults. The sampler learns from it if they lie in the space."""
        if not all(
            key in self.defaults and contains(domain, self.defaults[key])
            for key, domain in self.space.items()
        ):
            self.asked.append(None)
            return
        setting = {key: self.defaults[key] for key in self.space}
        parameters = {key: _parameter(self.space[key], value) for key, value in setting.items()}
        self.study.enqueue_trial(parameters)
        self.asked.append(self.study.ask(self.distributions))
        self.tried.add(canonical(setting))

    def _setting(self, parameters: Mapping[str, Any]) -> Setting:
        return {key: _value(domain, parameters[key]) for key, domain in self.space.items()}

    def _untried(self) -> dict[str, Any] | None:
        """Random parameters for an untried setting, or None if very many draws find none."""
        for _ in range(30 * (len(self.tried) + 1)):
            parameters = {key: _draw(domain, self.rng) for key, domain in self.space.items()}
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
                optuna.create_trial(
                    params=trial.params, distributions=self.distributions, value=score
                )
                for trial, score in zip(self.asked, scores, strict=True)
                if trial
            )
        self.told = list(scores)


def _distribution(domain: Domain) -> BaseDistribution:
    """Optuna's form of a domain. Listed numbers go by position, so that neighbours count."""
    if isinstance(domain, list):
        if are_numbers(domain):
            return IntDistribution(0, len(domain) - 1)
        return CategoricalDistribution(range(len(domain)))
    if domain.whole:
        return IntDistribution(int(domain.low), int(domain.high), domain.log)
    return FloatDistribution(domain.low, domain.high, domain.log)


def _draw(domain: Domain, rng: np.random.Generator) -> Any:
    """A random parameter of Optuna's for a domain."""
    if isinstance(domain, list):
        return int(rng.integers(len(domain)))
    if domain.whole:
        return int(rng.integers(int(domain.low), int(domain.high), endpoint=True))
    return float(rng.uniform(domain.low, domain.high))


def _parameter(domain: Domain, value: Any) -> Any:
    """Optuna's parameter for a setting's value. In a list, that is its position."""
    return domain.index(value) if isinstance(domain, list) else value


def _value(domain: Domain, parameter: Any) -> Any:
    """The setting's value for a parameter of Optuna's."""
    if isinstance(domain, list):
        return domain[parameter]
    value = parameter
    if not domain.whole:  # round to about three digits, as a paper would print it
        scale = domain.high - domain.low
        if domain.log:
            scale = min(scale, parameter)
        value = round(parameter, 2 - math.floor(math.log10(scale)))
    return min(max(value, domain.low), domain.high)
