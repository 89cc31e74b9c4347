"""The same agents on several envs: their names, and one score over all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adaptrl.analysis.comparisons import Comparison, setting_words, varied_settings
from adaptrl.analysis.measures import MEASURES
from adaptrl.analysis.runs import COMPUTED_WITH, Run
from adaptrl.analysis.statistics import stratified_iqm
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

        # An agent's defaults may differ by env, so it is named by what was varied within any.
        varied: dict[str, set[str]] = {}
        for runs in (env.runs for env in self.envs):
            for run, keys in zip(runs, varied_settings(runs), strict=True):
                varied.setdefault(run.agent, set()).update(keys, run.changed)
        self.runs: dict[str, dict[int, Run]] = {}  # by setting, and by the env's position
        for position, run in ((n, run) for n, env in enumerate(self.envs) for run in env.runs):
            plain = " ".join([run.agent, *setting_words(run, varied[run.agent])])
            self.runs.setdefault(run.label or plain, {}).setdefault(position, run)
        self.complete = [name for name, own in self.runs.items() if len(own) == len(self.envs)]

    def aggregates(self) -> list[Aggregate]:
        """The IQM of normalised scores, by measure, for each setting that ran on every env."""
        found = []
        for measure in MEASURES if self.complete else ():
            strata: dict[str, list[np.ndarray]] = {name: [] for name in self.complete}
            for position, env in enumerate(self.envs):
                scores = [env.metric.sign * self.runs[n][position].scores(measure) for n in strata]
                worst, span = np.concatenate(scores).min(), np.ptp(np.concatenate(scores))
                for own, sample in zip(strata.values(), scores, strict=True):
                    own.append((sample - worst) / span if span else np.full(len(sample), 0.5))
            found += [
                Aggregate(name, measure, *stratified_iqm(own)) for name, own in strata.items()
            ]
        return found
