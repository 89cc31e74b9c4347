"""A run as the statistics see it: its settings, and the measures of its seeds."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from adaptrl.analysis.measures import Measures
from adaptrl.core.arrays import Array
from adaptrl.core.curves import MEASURES
from adaptrl.core.metric import TEST, Metric, Optimum
from adaptrl.runs.files import Header
from adaptrl.runs.folder import IMPORTED, WITH_LENGTH, RunFolder
from adaptrl.runs.status import StoredSeed

T = TypeVar("T")

COMPUTED_WITH = "computed_with"  # among the settings, if other code or inputs made some seeds


@dataclass(frozen=True)
class Seed(Measures):
    """The measures of one seed."""

    number: int
    header: Header  # the file's metadata, if it has kept it
    stale: str  # why it is stale, if it is
    diverged: bool = False  # if so, it has no files and no columns but the metric


class Evaluated(NamedTuple):
    """The scores of a run's saved agents in one evaluation."""

    changes: str  # to the env, in words
    metric: str
    episodes: int
    seeds: list[tuple[float, float, float]]  # the mean, the median, and the share at the cap


@dataclass
class Run:
    """One env, agent and protocol, with its seeds from however many folders."""

    folders: list[RunFolder]
    settings: dict[str, Any]  # such as "agent.name" and "agent.tilings"
    changed: set[str]  # the settings that were not at their defaults, if recorded
    metric: Metric
    optimum: float | None  # in the metric
    optimum_is_exact: bool
    x: str = "episodes"  # or steps: the axis along which it is measured
    phase: str = "test"  # or learn: the episodes that are measured
    remeasured: str = ""  # in a copy that is measured like an imported run: what differs, in words
    is_cut: bool = False  # to a length that the user chose
    label: str = ""  # if the user has given it one
    role: str = ""  # in a search: default or tuned
    wanted: Container[int] | None = None  # the seeds to read; by default, all but a search's trials
    evaluations: list[Evaluated] = field(default_factory=list)
    stored: list[StoredSeed] = field(default_factory=list)
    trial_seeds: set[int] = field(default_factory=set)  # left out, as they served a search
    until: int | None = None  # where its seeds were cut, if they were
    seeds: list[Seed] = field(default_factory=list)  # none, if diverged ones leave it no mean
    diverged: list[int] = field(default_factory=list)
    is_unfinished: bool = False
    warnings: list[str] = field(default_factory=list)

    @property
    def env(self) -> str:
        """The env's name."""
        return str(self.settings["env.name"])

    @property
    def agent(self) -> str:
        """The agent's name."""
        return str(self.settings["agent.name"])

    @property
    def is_imported(self) -> bool:
        """Whether it comes from another library's log, by `adaptrl import`."""
        return bool(self.settings.get("agent.code") == IMPORTED)

    @property
    def is_frozen(self) -> bool:
        """Whether its tests left the agent unchanged."""
        return bool(self.settings.get("protocol.frozen_tests"))

    @property
    def is_continuing(self) -> bool:
        """Whether what is measured is the learning of a task without episodes."""
        return self.phase == "learn" and bool(self.settings.get("protocol.continuing"))

    @property
    def cap(self) -> int | None:
        """The cap on the episodes that are measured, if the run records it."""
        key = "protocol.max_test_steps" if self.phase == TEST else "protocol.max_steps"
        return self.settings.get(key)

    @property
    def conditions(self) -> dict[str, Any]:
        """All that runs must share to be compared."""
        ignored: tuple[str, ...] = ("agent.", "protocol.name")
        if self.is_cut:
            ignored += WITH_LENGTH
        shared = {key: value for key, value in self.settings.items() if not key.startswith(ignored)}
        return shared | {"metric": self.metric, "x": self.x, "phase": self.phase}

    @property
    def unit(self) -> str:
        """What the axis counts, in words."""
        return "learning episodes" if self.x == "episodes" else "steps"

    @property
    def episode(self) -> str:
        """The kind of episode that is measured, in words."""
        return "test" if self.phase == "test" else "training episode"

    @property
    def length(self) -> int:
        """The length that was measured, in `unit`."""
        return self.seeds[0].spacing.length

    @property
    def window(self) -> int:
        """The span of the measures `first` and `last`, in `unit`."""
        return self.seeds[0].spacing.window

    @property
    def begins(self) -> int:
        """The place by which every seed has had its first test or episode."""
        return max(seed.begins for seed in self.finished)

    @property
    def known_span(self) -> tuple[int, int]:
        """Where the curves of all its seeds have begun, and where the first of them ends."""
        starts, ends = zip(*(seed.known_span for seed in self.finished), strict=True)
        return max(starts), min(ends)

    @property
    def points(self) -> Array:
        """Where each point of `curves` lies."""
        return self.seeds[0].points

    @property
    def recorded(self) -> list[str]:
        """The columns that come from the env's `info`."""
        return list(self.settings.get("env.record") or ())

    @property
    def columns(self) -> list[str]:
        """The columns besides the metric that all its finished seeds have, such as `neurons`."""
        names = [name for name in self.finished[0].curves if name != self.metric]
        return [name for name in names if all(name in seed.curves for seed in self.finished)]

    @property
    def finished(self) -> list[Seed]:
        """The seeds that did not diverge."""
        return [seed for seed in self.seeds if not seed.diverged]

    @property
    def seed_count(self) -> int:
        """The number of seeds, even if diverged ones leave the run no mean."""
        return len(self.seeds) or len({seed.number for seed in self.stored})

    @property
    def fingerprints(self) -> list[str]:
        """The distinct fingerprints of the code that computed its seeds."""
        return sorted({str(seed.header.get("fingerprint", "unknown")) for seed in self.finished})

    def wants(self, seed: int) -> bool:
        """Whether a seed is among those to be read."""
        return self.wanted is None or seed in self.wanted

    def unread_copy(self, **changes: Any) -> "Run":
        """A copy with these changes, and with no seeds read yet."""
        changes.setdefault("warnings", [*self.warnings])
        return replace(self, seeds=[], evaluations=[], **changes)

    def add_diverged(self, number: int, cap: float) -> None:
        """Count a seed as if all its episodes had ended at the cap."""
        template = self.seeds[0]
        seed = replace(
            template,
            number=number,
            header={},
            stale="",
            diverged=True,
            scores={name: cap if self.has(name) else np.nan for name in template.scores},
            capped=dict.fromkeys(template.capped, 1.0),
            sampled=np.full(len(template.sampled), cap),
            curves={self.metric: np.full(len(template.points), cap)},
        )
        self.seeds.append(seed)

    def has(self, measure: str) -> bool:
        """Whether the episodes of every seed can give a measure."""
        return bool(np.isfinite(self.scores(measure)).all())

    def scores(self, measure: str) -> Array:
        """Each seed's value of a measure: `first`, `last`, `curve` or `area`."""
        return np.array([seed.scores[measure] for seed in self.seeds])

    def capped(self, measure: str) -> float:
        """The share of a measure's tests that ended at the cap."""
        if self.is_continuing:  # its rows are no episodes
            return np.nan
        return float(np.mean([seed.capped[measure] for seed in self.seeds]))

    def curves(self, column: str | None = None) -> Array:
        """(seeds, points) of the metric, or of one of `columns`. The last point is the end."""
        seeds = self.finished if column and column != self.metric else self.seeds
        return np.array([seed.curves[column or self.metric] for seed in seeds])

    def sampled(self) -> Array:
        """(seeds, samples): the curves that the statistics use."""
        return np.array([seed.sampled for seed in self.seeds])

    def cpu_seconds(self) -> Array:
        """The CPU time of each seed whose file records it, for its whole length."""
        headers = (seed.header for seed in self.seeds)
        return np.array([header["cpu_seconds"] for header in headers if "cpu_seconds" in header])


def shared_measures(runs: Sequence[Run]) -> list[str]:
    """The measures that all of some runs have."""
    return [measure for measure in MEASURES if all(run.has(measure) for run in runs)]


def optimum(runs: Iterable[Run]) -> Optimum | None:
    """The optimum, if some of the runs record it and all of those agree."""
    optima = {Optimum(run.optimum, run.optimum_is_exact) for run in runs if run.optimum}
    if optima and max(optima).steps - min(optima).steps < 0.01:
        return min(optima)
    return None


def grouped(items: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    """The items by their keys, in the order in which they came."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups
