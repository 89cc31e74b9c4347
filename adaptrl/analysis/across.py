"""The same agents on several envs: their names, and their scores over all."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from adaptrl.analysis import intervals
from adaptrl.analysis.comparisons import Comparison, numbered, setting_words, varied_settings
from adaptrl.analysis.runs import COMPUTED_WITH, Run
from adaptrl.analysis.statistics import stratified_iqm
from adaptrl.core.arrays import Array
from adaptrl.core.curves import MEASURES
from adaptrl.core.schema import canonical

NORMALISATION = (
    "In each env, a score is normalised so that the worst seed of these settings has 0 and the "
    "best has 1; if all are equal, each has 0.5. So it depends on which settings are reported."
)


class Aggregate(NamedTuple):
    setting: str
    measure: str
    iqm: float
    ci_low: float | None
    ci_high: float | None


class Improvement(NamedTuple):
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
    sets = [[run for _, run in each.settings] for each in comparisons]
    for runs in sets:
        for run, keys in zip(runs, varied_settings(runs), strict=True):
            varied.setdefault(run.agent, set()).update(keys, run.changed)
    names: dict[int, str] = {}
    for runs in sets:
        own = [r.label or " ".join([r.agent, *setting_words(r, varied[r.agent])]) for r in runs]
        names |= zip(map(id, runs), numbered(own), strict=True)
    return names


class Across:
    """The results of each agent setting on several envs, from one comparison for each env.

    Of several on one env, it prefers current code and inputs, then most settings, then longest.
    """

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        def is_current(comparison: Comparison) -> bool:
            return f"env.{COMPUTED_WITH}" not in comparison.runs[0].settings

        by_env: dict[str, list[Comparison]] = {}
        for comparison in comparisons:
            own = {k: v for k, v in comparison.runs[0].settings.items() if k.startswith("env.")}
            own.pop(f"env.{COMPUTED_WITH}", None)
            by_env.setdefault(canonical(own), []).append(comparison)
        self.envs = [
            max(alike, key=lambda each: (is_current(each), len(each.runs), each.runs[0].length))
            for alike in by_env.values()
        ]
        self.left_out = [c.title for c in comparisons if not any(c is env for env in self.envs)]

        names = setting_names(self.envs)
        self.runs: dict[str, dict[int, Run]] = {}  # by setting, and by the env's position
        for position, run in ((n, run) for n, env in enumerate(self.envs) for run in env.runs):
            self.runs.setdefault(names[id(run)], {}).setdefault(position, run)
        self.diverged = {
            (names[id(run)], position)
            for position, env in enumerate(self.envs)
            for _, run in env.unscored
        }
        self.measures = [m for m in MEASURES if all(m in env.measures for env in self.envs)]
        self.complete = [name for name, own in self.runs.items() if len(own) == len(self.envs)]

    @functools.cached_property
    def normalised(self) -> dict[str, dict[str, list[Array]]]:
        """The normalised scores, by measure and by setting."""
        return {measure: self._normalise(measure) for measure in self.measures}

    def _normalise(self, measure: str) -> dict[str, list[Array]]:
        """For each setting that ran on every env, its seeds' scores there, from 0 to 1."""
        strata: dict[str, list[Array]] = {name: [] for name in self.complete}
        for position, env in enumerate(self.envs if strata else ()):
            scores = [env.metric.sign * self.runs[n][position].scores(measure) for n in strata]
            worst, span = np.concatenate(scores).min(), np.ptp(np.concatenate(scores))
            for own, sample in zip(strata.values(), scores, strict=True):
                own.append((sample - worst) / span if span else np.full(len(sample), 0.5))
        return strata

    def aggregates(self) -> list[Aggregate]:
        """The IQM of normalised scores, by measure."""
        return [
            Aggregate(name, measure, *stratified_iqm(own, limits=(0, 1)))
            for measure in self.measures
            for name, own in self.normalised[measure].items()
        ]

    def improvements(self, names: Sequence[str]) -> Iterator[Improvement]:
        """The probability of improvement of each of these settings over each later one."""
        pairs = itertools.combinations(names, 2)
        for (one, other), measure in itertools.product(pairs, self.measures):
            ours, theirs = self.normalised[measure][one], self.normalised[measure][other]
            value, low, high = map(float, intervals.improvement(ours, theirs))
            ends = (low, high) if min(map(len, [*ours, *theirs])) > 1 else (None, None)
            yield Improvement(one, other, measure, value, *ends)
