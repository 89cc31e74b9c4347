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
    """One combination of an agent's settings, tried on every env."""

    setting: dict[str, Any]  # the values of the searched settings; empty for the defaults
    samples: list[Array] = field(default_factory=list)  # by env: each seed's score; high is good
    failure: str = ""  # why it counts as the worst
    score: float = -math.inf
    jobs: list[Job] = field(default_factory=list)  # by env, once they have finished


def score_trials(trials: Sequence[Trial]) -> None:
    """Score each trial: its mean on one env, or on several the share of seeds that it beats.

    That is the normalisation of Patterson and others. A tie with a seed counts as half a win.
    """
    finished = [trial for trial in trials if not trial.failure]
    if not finished:
        return
    # Each env's array is (trials, seeds).
    by_env = [np.array(samples) for samples in zip(*(t.samples for t in finished), strict=True)]
    if len(by_env) > 1:
        by_env = [_shares_below(scores) for scores in by_env]
    for trial, score in zip(finished, np.mean(by_env, axis=(0, 2)), strict=True):
        trial.score = float(score)


def _shares_below(scores: Array) -> Array:
    pool = np.sort(scores, axis=None)
    below = np.searchsorted(pool, scores, "left") + np.searchsorted(pool, scores, "right")
    return below / (2 * len(pool))


def winner(trials: Sequence[Trial]) -> int:
    """The number of the best trial. Ties go to the earliest, and so to the defaults."""
    return max(range(len(trials)), key=lambda number: trials[number].score)


class PairedTest(NamedTuple):
    """A paired t-test on one env, of the scores of `setting` minus those of `minus`."""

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

    def scores(self) -> dict[tuple[str, str], Array]:
        """Each seed's score, for the runs that have a mean."""
        return {key: run.scores(self.measure) for key, run in self.runs.items() if run.seeds}

    def tests(self) -> Iterator[PairedTest]:
        """Test each winner against its defaults and each other winner, under one correction."""
        scores = self.scores()
        tuned = [agent for agent, role in scores if role == TUNED]
        pairs = [
            ((agent, TUNED), (agent, DEFAULT)) for agent in tuned if (agent, DEFAULT) in scores
        ]
        pairs += [((a, TUNED), (b, TUNED)) for a, b in itertools.combinations(tuned, 2)]
        if not pairs:
            return
        differences = [scores[first] - scores[second] for first, second in pairs]
        zero = np.zeros_like(differences[0])
        contrasts = against_baseline(differences, zero, [True] * len(pairs))
        for (first, second), contrast in zip(pairs, contrasts, strict=True):
            yield PairedTest(self.env, " ".join(first), " ".join(second), contrast)
