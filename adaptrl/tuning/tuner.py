"""The rounds of a search, and the confirmation of its winners on fresh seeds.

It stores no state. The same command asks for the same trials again, and finds their runs finished.
"""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Sequence
from pathlib import Path

import optuna

from adaptrl.analysis.comparisons import numbered
from adaptrl.analysis.loading import read_seeds
from adaptrl.analysis.runs import Run
from adaptrl.analysis.selection import Selection
from adaptrl.config.command import Command
from adaptrl.config.job import Job, folder_name
from adaptrl.core.errors import DIVERGENCE, TOO_LARGE, UserError, suggest
from adaptrl.core.metric import ENV_METRICS, TEST, Metric, Scoring, default_scoring
from adaptrl.core.schema import canonical, spell
from adaptrl.core.sources import digest
from adaptrl.engine.execute import execute
from adaptrl.engine.messages import cautions, failures
from adaptrl.engine.progress import Progress
from adaptrl.engine.reuse import advising
from adaptrl.engine.seeds import SeedResults
from adaptrl.runs.picks import DEFAULT, TUNED, Pick, Picks, read_picks, write_picks
from adaptrl.tuning.request import Request, as_trial
from adaptrl.tuning.search import round_sizes
from adaptrl.tuning.search_group import SearchGroup
from adaptrl.tuning.trials import Confirmation, Trial

UNCONFIRMED = "No winner is confirmed yet, so these are the trials' own seeds."


class Tuner:
    """Runs one `tune` command, and then holds its searches and confirmations."""

    def __init__(
        self,
        command: Command,
        requests: Sequence[Request],
        measure: str,
        column: str | None,
        batch: int,
        phase: str | None = None,
    ) -> None:
        """Trials are scored by a `measure` of a `column`, by default of each env's metric."""
        self.command = command
        self.measure = measure
        self.column = column
        self.batch = batch
        self.phase = phase
        self.agents = requests[0].agents
        self.tasks = [job for request in requests for job in request.tasks]  # one for each env
        for agent, jobs in requests[0].defaults.items():
            columns = [*ENV_METRICS, Metric.RATE, "terminated", *jobs[0].columns]
            if column is not None and column not in columns:
                raise UserError(f"{agent} has no column {column}; {suggest(column, columns)}")
        if phase == TEST and not all(job.protocol.tests for job in self.tasks):
            raise UserError("--phase test needs tests, and protocol.tests is 0; leave one out")
        self.groups = [
            SearchGroup(request, _env_titles(request), self.scoring(request.tasks[0]).metric)
            for request in requests
        ]
        self.confirmations: list[Confirmation] = []  # one for each env
        self.warnings: list[str] = []
        self._progress = Progress()

    def scoring(self, job: Job) -> Scoring:
        """The episodes and the column by which a job is scored."""
        phase, metric = default_scoring(
            job.protocol.tests, job.protocol.continuing, job.env.metric, self.phase or ""
        )
        return Scoring(phase, Metric(self.column or metric))

    def _default_jobs(self) -> list[Job]:
        """The job of each agent's defaults on each env."""
        default_jobs = []
        for group in self.groups:
            for jobs in group.request.defaults.values():
                default_jobs += jobs
        return default_jobs

    @functools.cached_property
    def folder(self) -> Path:
        """The folder of this search's page. More trials keep the same one."""
        job = self.tasks[0]
        identity: list[object] = [
            [default.hash for default in self._default_jobs()],
            *(group.request.spaces for group in self.groups),
            job.seeds,
            self.measure,
            self.column,
            self.batch,
            optuna.__version__,  # another version may propose other trials
        ]
        if self.scoring(job).phase != job.scoring.phase:
            identity.append(self.phase)
        envs = dict.fromkeys(task.names["env"] for task in self.tasks)
        name = folder_name([*envs, *self.agents])
        return Path(job.run.out, "tuning", f"{name}-{digest(canonical(identity))[:8]}").expanduser()

    def run(self, trials: int, confirm: int) -> None:
        """Give each agent `trials` trials, and then each winner `confirm` fresh seeds."""
        jobs = self._default_jobs()
        # A search cannot make its later trials stale ahead of time, so a forced one starts over.
        is_forced = jobs[0].run.force is True
        with contextlib.closing(self._progress), advising(jobs, starts_over=is_forced):
            self._search(trials, confirm)
            self._check_failed_trials()
            if confirm:
                self._confirm(self.fresh_seeds(confirm))

    def fresh_seeds(self, count: int) -> range:
        """The seeds of the confirmation, which follow those of the trials."""
        first = self.tasks[0].seeds[-1] + 1
        return range(first, first + count)

    def _search(self, trials: int, confirm: int) -> None:
        """Run the rounds of trials, and keep what a report shows up to date."""
        seeds = range(self.tasks[0].seeds[0], self.tasks[0].seeds[-1] + 1)
        # The length of one seed of every agent on every env.
        length = len(self.agents) * sum(job.protocol.length for job in self.tasks)
        confirmed = self._confirmed_before()
        done = 0
        for size in round_sizes(trials, self.batch):
            done += size
            self._progress.ahead = length * ((trials - done) * len(seeds) + 2 * confirm)
            new_trials = [
                (group.request, agent, trial)
                for group in self.groups
                for agent, trial in group.ask(size)
            ]
            if not new_trials:
                break
            self._run_trials(new_trials)
            for group in self.groups:
                self._read_samples(group)
                group.tell()
            if not confirmed:
                self._write_picks(seeds, f"{done} of {trials} trials are done. {UNCONFIRMED}")
        if not confirm:
            # An earlier confirmation still stands if it was of the same winners.
            folders = {job.folder.path.resolve() for job in self._default_and_tuned_jobs().values()}
            if folders != confirmed:
                self._write_picks(seeds, UNCONFIRMED)
        self._progress.ahead = 0

    def _check_failed_trials(self) -> None:
        """Warn of an agent's trials that failed, and raise a UserError if all of them did."""
        for group, agent in itertools.product(self.groups, self.agents):
            trials = group.trials[agent]
            causes = [trial.failure for trial in trials if trial.failure]
            searched = f"{agent} on {group.title}" if len(self.groups) > 1 else agent
            if len(causes) == len(trials):
                raise UserError(f"every trial of {searched} failed; the first: {causes[0]}")
            if causes:
                self.warnings.append(
                    f"{len(causes)} of {len(trials)} trials of {searched} diverged, were too large "
                    "or were refused, and count as the worst."
                )

    def _run_trials(self, trials: Sequence[tuple[Request, str, Trial]]) -> None:
        """Run one round's trials, and give each its jobs or its failure."""
        accepted = []
        for request, agent, trial in trials:
            try:
                accepted.append((trial, request.jobs(agent, trial.setting)))
            except UserError as refusal:
                trial.failure = str(refusal)
        all_jobs = [as_trial(job) for _, jobs in accepted for job in jobs]
        results = iter(self._execute(all_jobs, DIVERGENCE, TOO_LARGE))
        for trial, jobs in accepted:
            causes = []
            for by_seed in itertools.islice(results, len(jobs)):
                causes += [result.failure for result in by_seed.values() if result.failure]
            if causes:
                trial.failure = causes[0]
            else:
                trial.jobs = jobs

    def _read_samples(self, group: SearchGroup) -> None:
        """Give each trial that has run its samples, which on one env all cover the same steps.

        If a trial's curves start later than those read so far, all are read again from there.
        """
        trials = [trial for trial in group.all_trials() if trial.jobs]
        while unread := [trial for trial in trials if not trial.samples]:
            starts = list(group.starts)
            for trial in unread:
                runs = [
                    self._read(job, start) for job, start in zip(trial.jobs, starts, strict=True)
                ]
                trial.samples = [run.metric.sign * run.scores(self.measure) for run in runs]
                for env, run in enumerate(runs):
                    group.starts[env] = max(group.starts[env], _start(run))
            if group.starts != starts:
                for trial in trials:
                    trial.samples = []

    def _execute(self, jobs: Sequence[Job], *tolerated: str) -> list[SeedResults]:
        """Run jobs. A failure that is not `tolerated` says nothing of a setting, and so raises."""
        results = execute(jobs, self.command, all_or_none=True, progress=self._progress)
        if causes := failures(jobs, results, ignoring=tolerated):
            raise UserError(causes[0])
        return results

    def _read(self, job: Job, start: int = 0) -> Run:
        """Read a job's run, measured from `start`. Raises a UserError if it cannot be scored."""
        selection = Selection(job.seeds, metric=self.column, phase=self.phase)
        run = read_seeds(job.folder, selection, start)
        has_no_mean = run.diverged and not run.seeds
        if len(run.seeds) < len(job.seeds) and not has_no_mean:
            raise UserError(run.warnings[0].removesuffix("; it is left out."))
        if not run.has(self.measure):
            raise UserError(
                f"--score {self.measure} cannot be measured, as some seed has its first test only "
                f"after {max(start, run.begins):,} of {run.length:,} {run.unit}; "
                "use protocol.test_every_steps, or --score last"
            )
        self.warnings += run.warnings
        return run

    def _default_and_tuned_jobs(self) -> dict[tuple[str, str, str], Job]:
        """The jobs of the defaults and of the best trials so far, by env, agent and role."""
        jobs = {}
        for group, agent in itertools.product(self.groups, self.agents):
            settings = {DEFAULT: {}, TUNED: group.best(agent).setting}
            for role, setting in settings.items():
                for env, job in zip(group.envs, group.request.jobs(agent, setting), strict=True):
                    jobs[env, agent, role] = job
        return jobs

    def _write_picks(self, seeds: range, caution: str = "") -> None:
        """Let a report on the search's folder show these seeds of the defaults and the winners."""
        jobs = self._default_and_tuned_jobs()
        runs = [Pick(job.folder.path, role, seeds) for (_, _, role), job in jobs.items()]
        write_picks(self.folder, Picks(runs, self.measure, self.column, caution, self.phase))

    def _confirmed_before(self) -> set[Path]:
        """The runs that an earlier command confirmed. Reports keep them while this one searches."""
        with contextlib.suppress(UserError):
            picks = read_picks(self.folder)
            if picks and not picks.caution:
                return {pick.path.resolve() for pick in picks.runs}
        return set()

    def _confirm(self, seeds: range) -> None:
        """Run each agent's defaults and its winner on every env."""
        self._write_picks(seeds)
        jobs = {
            key: dataclasses.replace(job, seeds=tuple(seeds))
            for key, job in self._default_and_tuned_jobs().items()
        }
        results = self._execute(list(jobs.values()), DIVERGENCE)
        self.warnings += [f"{line}." for line in cautions(list(jobs.values()), results)]
        for group in self.groups:
            for env in group.envs:
                on_env = {
                    (agent, role): jobs[env, agent, role]
                    for agent, role in itertools.product(self.agents, (DEFAULT, TUNED))
                }
                start = max(_start(self._read(job)) for job in on_env.values())
                runs = {
                    (agent, role): dataclasses.replace(self._read(job, start), role=role)
                    for (agent, role), job in on_env.items()
                }
                self.confirmations.append(Confirmation(env, self.measure, runs))


def _start(run: Run) -> int:
    """The episode or step from which a run's curves were measured."""
    return run.seeds[0].spacing.start if run.seeds else 0


def _env_titles(request: Request) -> list[str]:
    """Each env's name with its overrides, numbered where two would be the same."""
    titles = []
    for env, job in zip(request.envs, request.tasks, strict=True):
        overrides = [
            f"{key}={spell(value)}" for key, value in env.items() if key.startswith("env.")
        ]
        titles.append(" ".join([job.names["env"], *overrides]))
    return numbered(titles)
