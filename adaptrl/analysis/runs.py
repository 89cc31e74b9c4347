"""A run as the statistics see it: its settings, and the measures of its seeds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from adaptrl.analysis.measures import Measures
from adaptrl.core.arrays import Array
from adaptrl.core.metric import Metric, Optimum
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.revisions import UNKNOWN, Header


@dataclass(frozen=True)
class Seed(Measures):
    number: int
    header: Header  # the file's metadata, if it has kept it
    origin: str  # the revisions that wrote it, in words
    caveat: str  # why it is stale or in doubt, if it is


@dataclass
class Run:
    """One env, agent and protocol, with its seeds from however many folders."""

    folders: list[RunFolder]
    settings: dict[str, Any]  # such as "agent.name" and "agent.tilings"
    changed: set[str]  # the settings that were not at their defaults, if recorded
    metric: Metric
    optimum: float | None  # in the metric
    optimum_is_exact: bool
    seeds: list[Seed] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def env(self) -> str:
        return str(self.settings["env.name"])

    @property
    def agent(self) -> str:
        return str(self.settings["agent.name"])

    @property
    def episodes(self) -> int:
        return self.seeds[0].episodes

    @property
    def window(self) -> int:
        return self.seeds[0].window

    @property
    def learned(self) -> Array:
        """The learning episodes at each point of `curves`."""
        return self.seeds[0].learned

    @property
    def columns(self) -> list[str]:
        """The agent's own, such as `neurons`."""
        names = [name for name in self.seeds[0].curves if name != self.metric]
        return [name for name in names if all(name in seed.curves for seed in self.seeds)]

    @property
    def fingerprints(self) -> list[str]:
        return sorted({str(seed.header.get("fingerprint", UNKNOWN)) for seed in self.seeds})

    @property
    def origins(self) -> set[str]:
        return {seed.origin for seed in self.seeds} - {UNKNOWN}

    def scores(self, measure: str) -> Array:
        """One number a seed: `first`, `last` or `curve`."""
        return np.array([seed.scores[measure] for seed in self.seeds])

    def capped(self, measure: str) -> float:
        """The share of a measure's tests that ended at the cap."""
        return float(np.mean([seed.capped[measure] for seed in self.seeds]))

    def curves(self, column: str | None = None) -> Array:
        """(seeds, points) of the metric, or of one of `columns`. The last point is the end."""
        return np.array([seed.curves[column or self.metric] for seed in self.seeds])

    def sampled(self) -> Array:
        """(seeds, samples): the curves that the statistics use."""
        return np.array([seed.sampled for seed in self.seeds])

    def cpu_seconds(self) -> Array:
        """Of the seeds whose files record it, for their whole length."""
        headers = (seed.header for seed in self.seeds)
        return np.array([header["cpu_seconds"] for header in headers if "cpu_seconds" in header])


def optimum(runs: Iterable[Run]) -> Optimum | None:
    """The optimum, if some of the runs record it and all of those agree."""
    known = {Optimum(run.optimum, run.optimum_is_exact) for run in runs if run.optimum}
    return min(known) if known and max(known).steps - min(known).steps < 0.01 else None
