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

NO_SWEEP = "figures cannot sweep"


class Results:
    """The runs behind the figures, each named by its overrides, as in "env=maze1 agent=xcsf_c".

    First `require` adds jobs, then `compute` runs them, and then `run` returns their results.

    A name without `reading=` means the run under `self.reading`. A view, from `under` or
    `with_alternative`, shares the jobs and runs, but takes the same names to mean other runs.
    """

    def __init__(self, overrides: Sequence[str], catalogue: Catalogue) -> None:
        """`overrides` are the user's, and apply to every run."""
        self.overrides = list(overrides)
        self.catalogue = catalogue
        self.given = single_values(overrides, catalogue, NO_SWEEP)
        self._refuse_overrides_of([*CHOICES, "env.obstacles", "env.map"])
        self.reading = DEFAULT
        self.readings: Sequence[str] = (DEFAULT,)  # those that a table sets side by side
        self.open_point: OpenPoint | None = None  # whose alternative replaces the reading's choice
        self.runs_read: set[str] = set()  # the names of the runs that were read through this view
        self.jobs: dict[Path, Job] = {}  # by run folder
        self._composed: dict[tuple[str, ...], Job] = {}
        self._runs: dict[Path, Run] = {}
        self.short_of_seeds = False  # a job has fewer seeds than its experiment asks for

    @property
    def folder(self) -> Path:
        """The folder that holds the runs."""
        out = {key: value for key, value in self.given.items() if key == "out"}
        return Path(compose(out, self.catalogue).run.out).expanduser()

    def under(self, reading: str, readings: Sequence[str] = ()) -> Self:
        """The view under `reading`. If `readings` are given, its tables set those side by side."""
        view = copy.copy(self)
        view.reading = reading
        view.readings = readings or self.readings
        view.runs_read = set()
        return view

    def by_reading(self) -> dict[str, Self]:
        """The view under each of `self.readings`."""
        return {reading: self.under(reading) for reading in self.readings}

    def with_alternative(self, point: OpenPoint) -> Self | None:
        """The view under an open point's alternative, or None if that changes no run read so far.

        For each run that it changes, the alternative's job is added, with as many seeds.
        """
        view = self.under(self.reading)
        view.open_point = point
        view.runs_read = set(self.runs_read)
        changes_a_run = False
        for words in sorted(self.runs_read):
            path = self.job(words).folder.path
            alternative = view.job(words)
            if alternative.folder.path != path:
                self._add(alternative, len(self.jobs[path].seeds))
                changes_a_run = True
        return view if changes_a_run else None

    def changes(self) -> str:
        """The user's overrides of env, agent and protocol settings, as on a command line."""
        return " ".join(f"{key}={spell(value)}" for key, value in self.given.items() if "." in key)

    def _refuse_overrides_of(self, keys: Iterable[str]) -> None:
        if clashes := sorted(self.given.keys() & keys):
            raise UserError(
                f"the figures choose {clashes[0]} themselves; for other choices, "
                "run them with `adaptrl -m` and use `adaptrl report`"
            )

    def require(self, experiments: Iterable[str], seeds: int | None) -> None:
        """Add the jobs of some experiments, with `seeds` seeds or else as many as each asks for."""
        for experiment in dict.fromkeys(experiments):
            name, *narrowing = experiment.split()
            self._refuse_overrides_of(hydra_options([], name, self.catalogue).sweep)
            line = self._command_line([f"+experiment={name}", *narrowing])
            jobs, refusals = Command(line, multirun=True, catalogue=self.catalogue).jobs()
            if refusals:
                raise UserError(": ".join(refusals[0]))
            for job in jobs:
                count = seeds or job.run.seeds
                self.short_of_seeds |= count < job.run.seeds
                self._add(job, count)

    def _add(self, job: Job, seed_count: int) -> None:
        path = job.folder.path
        if path not in self.jobs or len(self.jobs[path].seeds) < seed_count:
            seeds = range(job.run.first_seed, job.run.first_seed + seed_count)
            self.jobs[path] = dataclasses.replace(job, seeds=tuple(seeds))
            self._runs.pop(path, None)

    def _command_line(self, words: Sequence[str]) -> list[str]:
        """Add this view's reading to `words`, and the user's overrides, which take precedence."""
        line = [word for word in words if word.partition("=")[0] not in self.given]
        if self.reading != DEFAULT and not any(word.startswith("reading=") for word in words):
            line.append(f"reading={self.reading}")
        return line + self.overrides

    def compute(self, command: Command, needs_means: bool = True) -> list[str]:
        """Run and read the jobs that are not yet read, and return a message for each failure.

        A seed that diverges is no failure if another seed of its run finishes, and if the metric
        has a score to stand in for it. Without `needs_means`, a divergence is never a failure.
        """
        jobs = [job for path, job in self.jobs.items() if path not in self._runs]
        if not jobs:
            return []
        messages = []
        for job, by_seed in zip(jobs, execute(jobs, command, all_or_none=True), strict=True):
            has_finished_seed = not all(result.failure for result in by_seed.values())
            has_mean = has_finished_seed and diverged_score(
                job.env.metric, job.protocol.max_test_steps
            )
            ignored = (DIVERGENCE,) if has_mean or not needs_means else ()
            lines = failures([job], [by_seed], ignoring=ignored)
            messages += [f"{job.title}: {line}" for line in lines]
        if not messages:
            for job in jobs:
                self._runs[job.folder.path] = read_seeds(job.folder, Selection(job.seeds))
        return messages

    def runs(self) -> list[Run]:
        """All the runs, with exactly the seeds that were asked for."""
        return list(self._runs.values())

    def job(self, words: str) -> Job:
        """The job that some overrides name. It need not have been required or run."""
        job = self._compose(words)
        if self.open_point and self.open_point.bears_on(job):
            return self._compose(f"{words} {self.open_point.alternative}")
        return job

    def _compose(self, words: str) -> Job:
        line = tuple(self._command_line(words.split()))
        if line not in self._composed:
            values = single_values(line, self.catalogue, NO_SWEEP)
            self._composed[line] = compose(values, self.catalogue)
        return self._composed[line]

    def run(self, words: str) -> Run:
        """The computed run that some overrides name."""
        self.runs_read.add(words)
        return self._runs[self.job(words).folder.path]

    def agents(self, words: str) -> Iterator[Any]:
        """The saved agent of each finished seed of a run."""
        run = self.run(words)
        return (load_learner(run.folders[0], seed.number).agent for seed in run.finished)
