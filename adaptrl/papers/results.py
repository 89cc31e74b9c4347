"""The jobs that some tables and figures need, and their runs once those have finished."""

import contextlib
import copy
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

from adaptrl.analysis.loading import read_job
from adaptrl.analysis.runs import Run
from adaptrl.config.catalogue import CHOICES, Catalogue
from adaptrl.config.command import Command, expand, read_overrides
from adaptrl.config.hydra_options import hydra_options
from adaptrl.config.readings import DEFAULT
from adaptrl.core.errors import DIVERGENCE, UserError
from adaptrl.core.metric import diverged_score
from adaptrl.core.schema import spell
from adaptrl.engine import machine
from adaptrl.engine.outcomes import Outcome
from adaptrl.runs.job import Job
from adaptrl.runs.plan import BadJob, compose_job, plan
from adaptrl.runs.stored_agent import stored_agent


class Results:
    """A run is named by its command line, such as "env=maze1 agent=xcsf_c agent.tilings=4".

    One that names no reading is under `reading`.
    """

    def __init__(self, overrides: Sequence[str], catalogue: Catalogue) -> None:
        """`overrides` are the user's, and apply to every run."""
        self.overrides, self.catalogue = list(overrides), catalogue
        self.given, *others = expand(read_overrides(overrides, catalogue, sweeping=True))
        if others:
            raise UserError("figures cannot sweep; give each setting one value")
        self._refuse([*CHOICES, "env.obstacles", "env.map"])
        self.reading = DEFAULT
        self.readings: Sequence[str] = (DEFAULT,)  # all that a table is to set side by side
        self.jobs: dict[Path, Job] = {}
        self._diverged: dict[Path, dict[int, str]] = {}
        self._composed: dict[tuple[str, ...], Job] = {}
        self._runs: dict[Path, Run] = {}
        self.short_of_seeds = False  # of those that the experiments ask for

    @property
    def folder(self) -> Path:
        """Where the runs lie."""
        own = {key: value for key, value in self.given.items() if key == "out"}
        return Path(compose_job(own, self.catalogue).run.out).expanduser()

    def under(self, reading: str, readings: Sequence[str] = ()) -> Self:
        """The same jobs and runs, seen under one of some readings."""
        view = copy.copy(self)
        view.reading, view.readings = reading, readings or self.readings
        return view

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

    def require(
        self, experiments: Iterable[str], seeds: int | None, limits: Mapping[str, int]
    ) -> None:
        """Add the jobs of some experiments, at `seeds` or else at each one's own count."""
        limited = {}
        for words, limit in limits.items():
            with contextlib.suppress(UserError):  # the overrides may suit only other runs
                limited[self.job(words).folder.path] = limit
        for experiment in dict.fromkeys(experiments):
            name, *narrowing = experiment.split()
            self._refuse(hydra_options([], name, self.catalogue).sweep)
            line = self._line([f"+experiment={name}", *narrowing])
            for job in plan(Command(line, multirun=True), self.catalogue):
                if isinstance(job, BadJob):
                    raise UserError(f"{job.title}: {job.cause}")
                count, path = seeds or job.run.seeds, job.folder.path
                self.short_of_seeds |= count < job.run.seeds
                count = min(count, limited.get(path, count), *_own_count(narrowing, job))
                count = max(count, self.jobs[path].run.seeds if path in self.jobs else 0)
                setup = dataclasses.replace(job, run=dataclasses.replace(job.run, seeds=count))
                self.jobs[path] = Job.of(setup)

    def _line(self, words: Sequence[str]) -> list[str]:
        is_named = self.reading == DEFAULT or any(word.startswith("reading=") for word in words)
        mine = [word for word in words if word.partition("=")[0] not in self.given]
        return [*mine, *[f"reading={self.reading}"] * (not is_named), *self.overrides]

    def count_divergence(self, outcomes: Sequence[Outcome]) -> None:
        """Take diverged seeds out of the failures, where they can be given a score."""
        for (path, job), outcome in zip(self.jobs.items(), outcomes, strict=True):
            if outcome.scores and diverged_score(job.env.metric, job.protocol.max_test_steps):
                self._diverged[path] = outcome.take(DIVERGENCE)

    def read(self) -> list[Run]:
        """All the runs, with exactly the seeds that were asked for."""
        with ThreadPoolExecutor(machine.cores()) as pool:
            self._runs.update(zip(self.jobs, pool.map(self._read, self.jobs.values()), strict=True))
        return list(self._runs.values())

    def _read(self, job: Job) -> Run:
        return read_job(job, self._diverged.get(job.folder.path, {}))

    def job(self, words: str) -> Job:
        """Any job, needed or not: for its env, or its settings."""
        line = tuple(self._line(words.split()))
        if line not in self._composed:
            axes = read_overrides(line, self.catalogue, False)
            self._composed[line] = compose_job(expand(axes)[0], self.catalogue)
        return self._composed[line]

    def run(self, words: str) -> Run:
        return self._runs[self.job(words).folder.path]

    def agents(self, words: str) -> Iterator[Any]:
        """Of each seed of a run."""
        run = self.run(words)
        return (stored_agent(run.folders[0], seed.number).agent for seed in run.finished)


def _own_count(narrowing: Sequence[str], job: Job) -> list[int]:
    """An item that narrows an experiment with `seeds=` wants no more than those."""
    return [job.run.seeds for word in narrowing if word.startswith("seeds=")]
