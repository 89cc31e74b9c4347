"""The jobs that some tables and figures need, and their runs once those have finished."""

import copy
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from adaptrl.analysis.loading import read_seeds
from adaptrl.analysis.runs import Run
from adaptrl.analysis.selection import Selection
from adaptrl.config.catalogue import CHOICES, Catalogue
from adaptrl.config.command import Command, single_values
from adaptrl.config.compose import compose
from adaptrl.config.hydra_options import hydra_options
from adaptrl.config.job import Job
from adaptrl.config.mappings import DEFAULT
from adaptrl.core.errors import DIVERGENCE, UserError
from adaptrl.core.metric import diverged_score
from adaptrl.core.schema import spell
from adaptrl.engine.execute import execute
from adaptrl.engine.messages import failures
from adaptrl.engine.stored_agent import load_learner
from adaptrl.papers.open_points import OpenPoint

RULE = "figures cannot sweep"


class Results:
    """The runs behind the figures. Each is named by its overrides, as in "env=maze1 agent=xcsf_c".

    A name without `reading=` means the run under `self.reading`.
    """

    def __init__(self, overrides: Sequence[str], catalogue: Catalogue) -> None:
        """`overrides` are the user's, and apply to every run."""
        self.overrides, self.catalogue = list(overrides), catalogue
        self.given = single_values(overrides, catalogue, RULE)
        self._refuse([*CHOICES, "env.obstacles", "env.map"])
        self.reading = DEFAULT
        self.readings: Sequence[str] = (DEFAULT,)  # all that a table is to set side by side
        self.point: OpenPoint | None = None  # whose alternative replaces the reading's choice
        self.asked: set[str] = set()  # the names of the runs that were read through this view
        self.jobs: dict[Path, Job] = {}
        self._composed: dict[tuple[str, ...], Job] = {}
        self._runs: dict[Path, Run] = {}
        self.short_of_seeds = False  # of those that the experiments ask for

    @property
    def folder(self) -> Path:
        """Where the runs lie."""
        own = {key: value for key, value in self.given.items() if key == "out"}
        return Path(compose(own, self.catalogue).run.out).expanduser()

    def under(self, reading: str, readings: Sequence[str] = ()) -> Self:
        """The same jobs and runs, seen under one of some readings."""
        view = copy.copy(self)
        view.reading, view.readings, view.asked = reading, readings or self.readings, set()
        return view

    def otherwise(self, point: OpenPoint) -> Self | None:
        """The view under an open point's alternative, or None if that changes no run read so far.

        The jobs that it needs for those runs are added, with the same seeds.
        """
        view = self.under(self.reading)
        view.point, view.asked = point, {*self.asked}
        pairs = [(self.job(words).folder.path, view.job(words)) for words in sorted(self.asked)]
        changed = [(path, job) for path, job in pairs if job.folder.path != path]
        for path, job in changed:
            self._add(job, len(self.jobs[path].seeds))
        return view if changed else None

    def each(self) -> dict[str, Self]:
        return {reading: self.under(reading) for reading in self.readings}

    def changes(self) -> str:
        """The overrides that bear on the results."""
        return " ".join(f"{key}={spell(value)}" for key, value in self.given.items() if "." in key)

    def _refuse(self, keys: Iterable[str]) -> None:
        if clashes := sorted(self.given.keys() & keys):
            raise UserError(
                f"the figures choose {clashes[0]} themselves; for other choices, "
                "run them with `adaptrl -m` and use `adaptrl report`"
            )

    def require(self, experiments: Iterable[str], seeds: int | None) -> None:
        """Add the jobs of some experiments, at `seeds` or else at each one's own count."""
        for experiment in dict.fromkeys(experiments):
            name, *narrowing = experiment.split()
            self._refuse(hydra_options([], name, self.catalogue).sweep)
            line = self._line([f"+experiment={name}", *narrowing])
            jobs, refusals = Command(line, multirun=True, catalogue=self.catalogue).jobs()
            if refusals:
                raise UserError(": ".join(refusals[0]))
            for job in jobs:
                count = seeds or job.run.seeds
                self.short_of_seeds |= count < job.run.seeds
                self._add(job, count)

    def _add(self, job: Job, count: int) -> None:
        path, first = job.folder.path, job.run.first_seed
        if path not in self.jobs or len(self.jobs[path].seeds) < count:
            self.jobs[path] = dataclasses.replace(job, seeds=tuple(range(first, first + count)))
            self._runs.pop(path, None)

    def _line(self, words: Sequence[str]) -> list[str]:
        is_named = self.reading == DEFAULT or any(word.startswith("reading=") for word in words)
        mine = [word for word in words if word.partition("=")[0] not in self.given]
        return [*mine, *[f"reading={self.reading}"] * (not is_named), *self.overrides]

    def compute(self, command: Command, needs_means: bool = True) -> list[str]:
        """Run and read the jobs that are not yet read, and return their failures.

        A divergence is no failure, unless it leaves a run without the mean that is needed.
        """
        jobs, causes = [job for path, job in self.jobs.items() if path not in self._runs], []
        if not jobs:
            return []
        for job, own in zip(jobs, execute(jobs, command, all_or_none=True), strict=True):
            has_mean = not all(result.failure for result in own.values())
            is_scored = has_mean and diverged_score(job.env.metric, job.protocol.max_test_steps)
            ignored = (DIVERGENCE,) if is_scored or not needs_means else ()
            lines = failures([job], [own], ignoring=ignored)
            causes += [f"{job.title}: {line}" for line in lines]
        if not causes:
            for job in jobs:
                self._runs[job.folder.path] = read_seeds(job.folder, Selection(job.seeds))
        return causes

    def runs(self) -> list[Run]:
        """All the runs, with exactly the seeds that were asked for."""
        return list(self._runs.values())

    def job(self, words: str) -> Job:
        """Any job, needed or not: for its env, or its settings."""
        job = self._compose(words)
        if self.point and self.point.bears_on(job):
            return self._compose(f"{words} {self.point.alternative}")
        return job

    def _compose(self, words: str) -> Job:
        line = tuple(self._line(words.split()))
        if line not in self._composed:
            self._composed[line] = compose(
                single_values(line, self.catalogue, RULE), self.catalogue
            )
        return self._composed[line]

    def run(self, words: str) -> Run:
        self.asked.add(words)
        return self._runs[self.job(words).folder.path]

    def agents(self, words: str) -> Iterator[Any]:
        """The saved agent of each finished seed of a run."""
        run = self.run(words)
        return (load_learner(run.folders[0], seed.number).agent for seed in run.finished)
