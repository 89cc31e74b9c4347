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
from adaptrl.tuning.contest import Contest
from adaptrl.tuning.request import Request, as_trial
from adaptrl.tuning.search import round_sizes
from adaptrl.tuning.trials import Confirmation, Trial

UNCONFIRMED = "No winner is confirmed yet, so these are the trials' own seeds."


class Tuner:
    """Runs one `tune` command, and then holds its contests and confirmations."""

    def __init__(
        self, command: Command, requests: Sequence[Request], measure: str, column: str | None,
        batch: int, phase: str | None = None,
    ) -> None:  # fmt: skip
        """Trials are scored by a `measure` of a `column`, by default of each env's metric."""
        self.phase = phase
        self.command, self.measure, self.column, self.batch = command, measure, column, batch
        for agent, (job, *_) in requests[0].defaults.items():
            if column not in (
                None,
                *(known := [*ENV_METRICS, Metric.RATE, "terminated", *job.columns]),
            ):
                raise UserError(f"{agent} has no column {column}; {suggest(str(column), known)}")
        self.agents, self.tasks = requests[0].agents, [job for own in requests for job in own.tasks]
        if phase == TEST and not all(job.protocol.tests for job in self.tasks):
            raise UserError("--phase test needs tests, and protocol.tests is 0; leave one out")
        self.metrics = [self.scoring(job).metric for job in self.tasks]
        self.contests = [Contest(r, _titles(r), self.scoring(r.tasks[0]).metric) for r in requests]
        self.envs = [env for contest in self.contests for env in contest.envs]
        self.confirmations: list[Confirmation] = []
        self.warnings: list[str] = []
        self._progress = Progress()

    def scoring(self, job: Job) -> Scoring:
        """The episodes and the column by which a job is scored."""
        plan = job.protocol
        phase, metric = default_scoring(
            plan.tests, plan.continuing, job.env.metric, self.phase or ""
        )
        return Scoring(phase, Metric(self.column or metric))

    @functools.cached_property
    def folder(self) -> Path:
        """The folder of this search's page. More trials keep the same one."""
        requests, job = [contest.request for contest in self.contests], self.tasks[0]
        hashes = [own.hash for r in requests for jobs in r.defaults.values() for own in jobs]
        spaces = (request.spaces for request in requests)
        identity = [hashes, *spaces, job.seeds, self.measure, self.column, self.batch]
        identity.append(optuna.__version__)  # another may propose other trials
        if self.scoring(job).phase != job.scoring.phase:
            identity.append(self.phase)
        name = folder_name([*dict.fromkeys(own.names["env"] for own in self.tasks), *self.agents])
        return Path(job.run.out, "tuning", f"{name}-{digest(canonical(identity))[:8]}").expanduser()

    def run(self, trials: int, confirm: int) -> None:
        """Give each agent so many trials, and then each winner so many fresh seeds."""
        jobs = [job for c in self.contests for own in c.request.defaults.values() for job in own]
        # A search cannot make its later trials stale ahead of time, so a forced one starts over.
        is_forced = jobs[0].run.force is True
        with contextlib.closing(self._progress), advising(jobs, starts_over=is_forced):
            self._search(trials, confirm)
            if confirm:
                first = self.tasks[0].seeds[-1] + 1
                self._confirm(range(first, first + confirm))

    def _search(self, count: int, confirm: int) -> None:
        seeds = range(self.tasks[0].seeds[0], self.tasks[0].seeds[-1] + 1)
        length = len(self.agents) * sum(job.protocol.length for job in self.tasks)
        left, confirmed = count, self._confirmed_before()
        for size in round_sizes(count, self.batch):
            left -= size
            self._progress.ahead = length * (left * len(seeds) + 2 * confirm)
            if not (new := [(c.request, *own) for c in self.contests for own in c.ask(size)]):
                break
            self._try(new)
            for contest in self.contests:
                self._sample(contest)
                contest.tell()
            if not confirmed:
                self._pick(seeds, f"{count - left} of {count} trials are done. {UNCONFIRMED}")
        if not confirm and confirmed != {
            job.folder.path.resolve() for job in self._jobs().values()
        }:
            self._pick(seeds, UNCONFIRMED)
        self._progress.ahead = 0
        for contest, agent in itertools.product(self.contests, self.agents):
            own, where = contest.trials[agent], f" on {contest.title}" * (len(self.contests) > 1)
            if (failed := sum(bool(trial.failure) for trial in own)) == len(own):
                raise UserError(
                    f"every trial of {agent}{where} failed; the first: {own[0].failure}"
                )
            if failed:
                self.warnings.append(
                    f"{failed} of {len(own)} trials of {agent}{where} diverged, were too large or "
                    "were refused, and count as the worst."
                )

    def _try(self, trials: Sequence[tuple[Request, str, Trial]]) -> None:
        """Run one round's trials, and give each its jobs or its failure."""
        planned = []
        for request, agent, trial in trials:
            try:
                planned.append((trial, request.jobs(agent, trial.setting)))
            except UserError as refusal:
                trial.failure = str(refusal)
        jobs = [as_trial(job) for _, own in planned for job in own]
        results = iter(self._execute(jobs, DIVERGENCE, TOO_LARGE))
        for trial, own in planned:
            failed = [result.failure for _ in own for result in next(results).values()]
            trial.failure = next(filter(None, failed), "")
            if not trial.failure:
                trial.jobs = own

    def _sample(self, contest: Contest) -> None:
        """Give each trial that has run its samples, which on one env all cover the same steps."""
        trials = [trial for own in contest.trials.values() for trial in own if trial.jobs]
        while unread := [trial for trial in trials if not trial.samples]:
            starts = contest.starts
            for trial in unread:
                runs = [*map(self._read, trial.jobs, starts)]
                trial.samples = [run.metric.sign * run.scores(self.measure) for run in runs]
                contest.starts = [*map(max, contest.starts, map(_start, runs))]
            if contest.starts != starts:
                for trial in trials:
                    trial.samples = []

    def _execute(self, jobs: Sequence[Job], *tolerated: str) -> list[SeedResults]:
        """Run jobs. A failure that is not `tolerated` says nothing of a setting, and so raises."""
        results = execute(jobs, self.command, all_or_none=True, progress=self._progress)
        if causes := failures(jobs, results, ignoring=tolerated):
            raise UserError(causes[0])
        return results

    def _read(self, job: Job, start: int = 0) -> Run:
        selection = Selection(job.seeds, metric=self.column, phase=self.phase)
        run = read_seeds(job.folder, selection, start)
        if len(run.seeds) < len(job.seeds) and (run.seeds or not run.diverged):
            raise UserError(run.warnings[0].removesuffix("; it is left out."))
        if not run.has(self.measure):
            raise UserError(
                f"--score {self.measure} cannot be measured, as some seed has its first test only "
                f"after {max(start, run.begins):,} of {run.length:,} {run.unit}; "
                "use protocol.test_every_steps, or --score last"
            )
        self.warnings += run.warnings
        return run

    def _jobs(self) -> dict[tuple[str, str, str], Job]:
        """The jobs of the defaults and of the best trials so far, by env, agent and role."""
        return {
            (env, agent, role): job
            for contest, agent in itertools.product(self.contests, self.agents)
            for role, trial in ((DEFAULT, Trial({})), (TUNED, contest.best(agent)))
            for env, job in zip(
                contest.envs, contest.request.jobs(agent, trial.setting), strict=True
            )
        }

    def _pick(self, seeds: range, caution: str = "") -> None:
        """Let a report on the search's folder show these seeds of those jobs."""
        runs = [Pick(job.folder.path, key[2], seeds) for key, job in self._jobs().items()]
        write_picks(self.folder, Picks(runs, self.measure, self.column, caution, self.phase))

    def _confirmed_before(self) -> set[Path]:
        """The runs that an earlier command confirmed. Reports keep them while this one searches."""
        with contextlib.suppress(UserError):
            if (old := read_picks(self.folder)) and not old.caution:
                return {pick.path.resolve() for pick in old.runs}
        return set()

    def _confirm(self, seeds: range) -> None:
        """Run each agent's defaults and its winner on every env."""
        self._pick(seeds)
        jobs = {k: dataclasses.replace(job, seeds=tuple(seeds)) for k, job in self._jobs().items()}
        results = self._execute([*jobs.values()], DIVERGENCE)
        self.warnings += [f"{line}." for line in cautions([*jobs.values()], results)]
        for env in self.envs:
            on_env = {key[1:]: job for key, job in jobs.items() if key[0] == env}
            start = max(_start(self._read(job)) for job in on_env.values())
            runs = {
                (agent, role): dataclasses.replace(self._read(job, start), role=role)
                for (agent, role), job in on_env.items()
            }
            self.confirmations.append(Confirmation(env, self.measure, runs))


def _start(run: Run) -> int:
    """The place from which a run's curves were measured."""
    return run.seeds[0].spacing.start if run.seeds else 0


def _titles(request: Request) -> list[str]:
    words = (
        [job.names["env"], *(f"{key}={spell(env[key])}" for key in env if key[:4] == "env.")]
        for env, job in zip(request.envs, request.tasks, strict=True)
    )
    return numbered([*map(" ".join, words)])
