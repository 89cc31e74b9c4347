"""The same agents on several envs: their names, and their scores over all."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from adaptrl.analysis import intervals
from adaptrl.analysis.comparisons import Comparison, numbered, setting_words, varied_settings
from adaptrl.analysis.runs import COMPUTED_WITH, Run, grouped
from adaptrl.analysis.statistics import stratified_iqm
from adaptrl.core.arrays import Array
from adaptrl.core.curves import MEASURES
from adaptrl.core.schema import canonical

NORMALISATION = (
    "In each env, scores are normalised so that the worst seed of these settings has 0 and the "
    "best has 1; if all are equal, each has 0.5. The result therefore depends on which settings "
    "are reported."
)


class Aggregate(NamedTuple):
    """A setting's interquartile mean of normalised scores over all envs, with its 95% interval."""

    setting: str
    measure: str
    iqm: float
    ci_low: float | None
    ci_high: float | None


class Improvement(NamedTuple):
    """The chance that a seed of `setting` beats one of `over`, with its 95% interval."""

    setting: str
    over: str
    measure: str
    probability: float
    ci_low: float | None
    ci_high: float | None


def setting_names(comparisons: Sequence[Comparison]) -> dict[int, str]:
    """For the `id` of each run, a name that its setting has on every env."""
    # An agent's defaults may differ by env, so it is named by what was varied within any.
    varied: dict[str, set[str]] = {}
    for comparison in comparisons:
        runs = comparison.all_runs
        for run, keys in zip(runs, varied_settings(runs), strict=True):
            varied.setdefault(run.agent, set()).update(keys, run.changed)
    names: dict[int, str] = {}
    for comparison in comparisons:
        runs = comparison.all_runs
        labels = [
            run.label or " ".join([run.agent, *setting_words(run, varied[run.agent])])
            for run in runs
        ]
        for run, label in zip(runs, numbered(labels), strict=True):
            names[id(run)] = label
    return names


def one_for_each_env(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Choose one comparison for each env.

    The one made by current code and inputs wins, then that with most settings, then the longest.
    """
    stale_key = f"env.{COMPUTED_WITH}"

    def env_settings(comparison: Comparison) -> str:
        settings = comparison.runs[0].settings
        keys = [key for key in settings if key.startswith("env.") and key != stale_key]
        return canonical({key: settings[key] for key in keys})

    def preference(comparison: Comparison) -> tuple[bool, int, int]:
        run = comparison.runs[0]
        return stale_key not in run.settings, len(comparison.runs), run.length

    return [max(group, key=preference) for group in grouped(comparisons, env_settings).values()]


class AcrossEnvs:
    """The results of each agent setting on several envs, from one comparison for each env."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self.envs = one_for_each_env(comparisons)
        self.left_out = [c.title for c in comparisons if not any(c is env for env in self.envs)]
        self.measures = [m for m in MEASURES if all(m in env.measures for env in self.envs)]

        names = setting_names(self.envs)
        self.runs: dict[str, dict[int, Run]] = {}  # by setting, and by the env's position
        self.diverged: set[tuple[str, int]] = set()  # each setting and env without a mean
        for position, env in enumerate(self.envs):
            for run in env.runs:
                self.runs.setdefault(names[id(run)], {}).setdefault(position, run)
            for _, run in env.unscored:
                self.diverged.add((names[id(run)], position))
        # The settings that have a score on every env.
        self.complete = [name for name, runs in self.runs.items() if len(runs) == len(self.envs)]

    @functools.cached_property
    def normalised(self) -> dict[str, dict[str, list[Array]]]:
        """The normalised scores, by measure, setting and env."""
        return {measure: self._normalise(measure) for measure in self.measures}

    def _normalise(self, measure: str) -> dict[str, list[Array]]:
        """For each setting that ran on every env, its seeds' scores there, from 0 to 1."""
        if not self.complete:
            return {}
        strata: dict[str, list[Array]] = {name: [] for name in self.complete}
        for position, env in enumerate(self.envs):
            samples = [env.metric.sign * self.runs[n][position].scores(measure) for n in strata]
            pooled = np.concatenate(samples)
            worst, span = pooled.min(), np.ptp(pooled)
            for name, sample in zip(strata, samples, strict=True):
                strata[name].append((sample - worst) / span if span else np.full(len(sample), 0.5))
        return strata

    def aggregates(self) -> list[Aggregate]:
        """The interquartile mean of normalised scores, for each measure and complete setting."""
        return [
            Aggregate(name, measure, *stratified_iqm(strata, limits=(0, 1)))
            for measure in self.measures
            for name, strata in self.normalised[measure].items()
        ]

    def improvements(self, names: Sequence[str]) -> Iterator[Improvement]:
        """The probability of improvement of each of these settings over each later one."""
        for name, rival in itertools.combinations(names, 2):
            for measure in self.measures:
                scores = self.normalised[measure]
                chance, low, high = map(float, intervals.improvement(scores[name], scores[rival]))
                has_interval = all(len(sample) > 1 for sample in scores[name] + scores[rival])
                ends = (low, high) if has_interval else (None, None)
                yield Improvement(name, rival, measure, chance, *ends)
