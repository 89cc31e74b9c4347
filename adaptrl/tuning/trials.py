"""The scores of trials, their winners, and the tests on fresh seeds."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from adaptrl.analysis.runs import Run
from adaptrl.analysis.statistics import Contrast, against_baseline
from adaptrl.config.job import Job
from adaptrl.core.arrays import Array
from adaptrl.runs.picks import DEFAULT, TUNED


@dataclass
class Trial:
    """One setting of an agent, tried on every env."""

    setting: dict[str, Any]  # empty for the defaults
    samples: list[Array] = field(default_factory=list)  # by env: a number a seed, higher is better
    failure: str = ""  # why it counts as the worst
    score: float = -math.inf
    jobs: list[Job] = field(default_factory=list)  # by env, once they have finished


def score_trials(trials: Sequence[Trial]) -> None:
    """Score each trial: its mean on one env, or on several the share of seeds that it beats.

    That is the normalisation of Patterson and others. An equal seed counts as half worse.
    """
    if not (finished := [trial for trial in trials if not trial.failure]):
        return
    by_env = [np.array(own) for own in zip(*(trial.samples for trial in finished), strict=True)]
    if len(by_env) > 1:
        by_env = [*map(_shares_below, by_env)]
    for trial, score in zip(finished, np.mean(by_env, axis=(0, 2)), strict=True):
        trial.score = float(score)


def _shares_below(scores: Array) -> Array:
    pool = np.sort(scores, axis=None)
    below = np.searchsorted(pool, scores, "left") + np.searchsorted(pool, scores, "right")
    return below / (2 * len(pool))


def winner(trials: Sequence[Trial]) -> int:
    """The number of the best trial. Ties go to the earliest, and so to the defaults."""
    return max(range(len(trials)), key=lambda number: trials[number].score)


class Paired(NamedTuple):
    env: str
    setting: str
    minus: str
    contrast: Contrast


@dataclass
class Confirmation:
    """One env's runs on fresh seeds. A run has no seeds if diverged ones leave it no mean."""

    env: str
    measure: str
    runs: Mapping[tuple[str, str], Run]  # by agent, and by DEFAULT or TUNED

    def tests(self) -> Iterator[Paired]:
        """Each winner against its defaults and against every other, under one correction."""
        scores = {key: run.scores(self.measure) for key, run in self.runs.items() if run.seeds}
        winners = [key for key in scores if key[1] == TUNED]
        pairs = [(key, (key[0], DEFAULT)) for key in winners if (key[0], DEFAULT) in scores]
        pairs += itertools.combinations(winners, 2)
        if differences := [scores[one] - scores[other] for one, other in pairs]:
            zero = np.zeros_like(differences[0])
            contrasts = against_baseline(differences, zero, [True] * len(pairs))
            for (one, other), contrast in zip(pairs, contrasts, strict=True):
                yield Paired(self.env, " ".join(one), " ".join(other), contrast)
