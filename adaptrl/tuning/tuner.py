"""The rounds of a search, and the confirmation of its winners on fresh seeds.

It stores no state. The same command asks for the same trials again, and finds their runs finished.
"""

import contextlib
import dataclasses
import warnings
from collections.abc import Sequence
from pathlib import Path

import optuna

from adaptrl.analysis.comparisons import numbered
from adaptrl.analysis.loading import read_seeds
from adaptrl.analysis.runs import Run
from adaptrl.config.command import Command
from adaptrl.config.job import Job, folder_name
from adaptrl.core.errors import DIVERGENCE, TOO_LARGE, UserError, suggest
from adaptrl.core.metric import ENV_METRICS, Metric
from adaptrl.core.schema import canonical, spell
from adaptrl.core.sources import digest
from adaptrl.engine.execute import execute
from adaptrl.engine.messages import cautions, failures
from adaptrl.engine.progress import Progress
from adaptrl.engine.seeds import SeedResults
from adaptrl.tuning.request import Request, as_trial
from adaptrl.tuning.search import Search, round_sizes
from adaptrl.tuning.trials import DEFAULT, TUNED, Confirmation, Trial, score_trials, winner


class Tuner:
    """Runs one `tune` command, and then holds its trials and confirmations."""

    def __init__(
        self, command: Command, space: Path | None, measure: str, column: str | None, batch: int
    ) -> None:
        """Trials are scored by a `measure` of a `column`, by default of each env's metric."""
        self.command, self.measure, self.column, self.batch = command, measure, column, batch
        self.request = request = Request(command, space)
        for agent, (job, *_) in request.defaults.items():
            if column not in (None, *(known := [*ENV_METRICS, "terminated", *job.agent.columns])):
                raise UserError(f"{agent} has no column {column}; {suggest(str(column), known)}")
        self.tasks = request.defaults[request.agents[0]]  # the first agent's job on each env
        self.metrics = [Metric(column or job.env.metric) for job in self.tasks]
        titles = [
            " ".join([job.names["env"], *(f"{k}={spell(env[k])}" for k in env if k[:4] == "env.")])
            for env, job in zip(request.envs, self.tasks, strict=True)
        ]
        self.envs = numbered(titles)
        self.trials: dict[str, list[Trial]] = {agent: [] for agent in request.agents}
        self.confirmations: list[Confirmation] = []
        self.warnings: list[str] = []
        self._progress = Progress()

    @property
    def folder(self) -> Path:
        """The folder of this search's page. More trials keep the same one."""
        request, (job, *_) = self.request, self.tasks
        hashes = [own.hash for jobs in request.defaults.values() for own in jobs]
        identity = [hashes, request.spaces, job.seeds, self.measure, self.column, self.batch]
        identity.append(optuna.__version__)  # another may propose other trials
        name = folder_name(
            [*dict.fromkeys(own.names["env"] for own in self.tasks), *request.agents]
        )
        return Path(job.run.out, "tuning", f"{name}-{digest(canonical(identity))[:8]}").expanduser()

    def run(self, trials: int, confirm: int) -> None:
        """Give each agent so many trials, and then each winner so many fresh seeds."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with contextlib.closing(self._progress), warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            self._search(trials, confirm)
            if confirm:
                first = self.tasks[0].seeds[-1] + 1
                self._confirm(tuple(range(first, first + confirm)))

    def _search(self, count: int, confirm: int) -> None:
        request, seeds = self.request, len(self.tasks[0].seeds)
        searches = {
            a: Search(request.spaces[a], request.shared_defaults(a)) for a in request.agents
        }
        length = len(request.agents) * sum(job.protocol.length for job in self.tasks)
        left = count
        for size in round_sizes(count, self.batch):
            left -= size
            self._progress.ahead = length * (left * seeds + 2 * confirm)
            asked = ((a, search.ask()) for a, search in searches.items() for _ in range(size))
            if not (new := [(a, Trial(setting)) for a, setting in asked if setting is not None]):
                break
            self._try(new)
            for agent, trial in new:
                self.trials[agent].append(trial)
            score_trials([trial for own in self.trials.values() for trial in own])
            for agent, search in searches.items():
                search.tell([trial.score for trial in self.trials[agent]])
        self._progress.ahead = 0
        for agent, own in self.trials.items():
            if (failed := sum(bool(trial.failure) for trial in own)) == len(own):
                raise UserError(f"every trial of {agent} failed; the first: {own[0].failure}")
            if failed:
                self.warnings.append(
                    f"{failed} of {len(own)} trials of {agent} diverged, were too large or were "
                    "refused, and count as the worst."
                )

    def _try(self, trials: Sequence[tuple[str, Trial]]) -> None:
        """Run one round's trials, and give each its samples or its failure."""
        planned = []
        for agent, trial in trials:
            try:
                planned.append((trial, self.request.jobs(agent, trial.setting)))
            except UserError as refusal:
                trial.failure = str(refusal)
        jobs = [as_trial(job) for _, own in planned for job in own]
        results = iter(self._execute(jobs, DIVERGENCE, TOO_LARGE))
        for trial, own in planned:
            failed = [result.failure for _ in own for result in next(results).values()]
            trial.failure = next(filter(None, failed), "")
            if not trial.failure:
                runs = map(self._read, own)
                trial.samples = [run.metric.sign * run.scores(self.measure) for run in runs]

    def _execute(self, jobs: Sequence[Job], *tolerated: str) -> list[SeedResults]:
        """Run jobs. A failure that is not `tolerated` says nothing of a setting, and so raises."""
        results = execute(jobs, self.command, all_or_none=True, progress=self._progress)
        if causes := failures(jobs, results, ignoring=tolerated):
            raise UserError(causes[0])
        return results

    def _read(self, job: Job) -> Run:
        run = read_seeds(job.folder, job.seeds, self.column)
        if len(run.seeds) < len(job.seeds) and (run.seeds or not run.diverged):
            raise UserError(run.warnings[0])
        self.warnings += run.warnings
        return run

    def _confirm(self, seeds: tuple[int, ...]) -> None:
        """Run each agent's defaults and its winner on every env."""
        settings = {
            (agent, which): own[number].setting
            for agent, own in self.trials.items()
            for which, number in ((DEFAULT, 0), (TUNED, winner(own)))
        }
        jobs = {
            (env, key): dataclasses.replace(job, seeds=seeds)
            for key, setting in settings.items()
            for env, job in zip(self.envs, self.request.jobs(key[0], setting), strict=True)
        }
        results = self._execute([*jobs.values()], DIVERGENCE)
        self.warnings += [f"{line}." for line in cautions([*jobs.values()], results)]
        runs = {key: run if (run := self._read(job)).seeds else None for key, job in jobs.items()}
        self.confirmations = [
            Confirmation(env, self.measure, {key: runs[env, key] for key in settings})
            for env in self.envs
        ]
