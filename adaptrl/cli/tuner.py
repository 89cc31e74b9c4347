"""The rounds of `adaptrl tune`.

It stores no state. The same command asks for the same trials again, and finds their runs finished.
"""

import shlex
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import optuna

from adaptrl.analysis.comparisons import numbered
from adaptrl.analysis.loading import read_job
from adaptrl.analysis.reconstructions import is_reconstruction
from adaptrl.analysis.runs import Run
from adaptrl.analysis.tuning import DEFAULT, TUNED, Confirmation, Trial, score_trials, winner
from adaptrl.cli.train import execute
from adaptrl.config.catalogue import Catalogue
from adaptrl.config.command import Command
from adaptrl.core import VERSION
from adaptrl.core.arrays import Array
from adaptrl.core.errors import DIVERGENCE, TOO_LARGE, UserError, suggest
from adaptrl.core.metric import ENV_METRICS, Metric
from adaptrl.core.schema import canonical, spell
from adaptrl.core.sources import digest
from adaptrl.core.text import columns, counted, name_seeds, printable, warn
from adaptrl.engine.outcomes import cautions, failures
from adaptrl.engine.progress import Progress
from adaptrl.engine.search import Search, round_sizes
from adaptrl.engine.tuning import Tuning, as_trial, on_fresh_seeds
from adaptrl.present import tuning_page
from adaptrl.present.page import Paragraph
from adaptrl.present.publish import Content, TextFile, publish
from adaptrl.present.tables import Table
from adaptrl.runs.config_file import as_yaml
from adaptrl.runs.job import Job, folder_name


class Tuner:
    def __init__(
        self, command: Command, space: Path | None, measure: str, metric: str | None, batch: int
    ) -> None:
        self.command, self.measure, self.metric, self.batch = command, measure, metric, batch
        self.plan = plan = Tuning(command, Catalogue(command.config_dir), space)
        for agent, (job, *_) in plan.defaults.items():
            if metric not in (None, *(known := [*ENV_METRICS, "terminated", *job.agent.columns])):
                raise UserError(f"{agent} has no column {metric}; {suggest(str(metric), known)}")
        self.tasks = plan.defaults[plan.agents[0]]  # for what all agents share: one job an env
        self.envs = _titles(plan.envs, self.tasks)
        self.trials: dict[str, list[Trial]] = {agent: [] for agent in plan.agents}
        self.scored: dict[Path, Array | str] = {}  # by run: its seeds' scores, or its failure
        self.warnings: list[str] = []
        self.bar = Progress()

    @property
    def folder(self) -> Path:
        """One for each search, however far it is taken."""
        plan, (job, *_) = self.plan, self.tasks
        hashes = [own.hash for jobs in plan.defaults.values() for own in jobs]
        identity = [hashes, plan.spaces, job.seeds, self.measure, self.metric, self.batch]
        identity.append(optuna.__version__)  # another may propose other trials
        name = folder_name([*dict.fromkeys(own.names["env"] for own in self.tasks), *plan.agents])
        return Path(job.run.out, "tuning", f"{name}-{digest(canonical(identity))[:8]}").expanduser()

    def carry_out(self, trials: int, confirm: int, line: str) -> str:
        """Returns what the terminal is to show. `line` is the command, for the record."""
        self.count = trials
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with self.bar, warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            self._search(trials, confirm)
            confirmations = self._confirm(confirm) if confirm else []
        return self._write(confirmations, confirm, line)

    def _search(self, count: int, confirm: int) -> None:
        plan, seeds = self.plan, len(self.tasks[0].seeds)
        searches = {a: Search(plan.spaces[a], plan.shared_defaults(a)) for a in plan.agents}
        length = len(plan.agents) * sum(job.protocol.length for job in self.tasks)
        left = count
        for size in round_sizes(count, self.batch):
            left -= size
            self.bar.ahead = length * (left * seeds + 2 * confirm)
            asked = ((a, search.ask()) for a, search in searches.items() for _ in range(size))
            if not (new := [(a, Trial(setting)) for a, setting in asked if setting is not None]):
                break
            self._try(new)
            for agent, trial in new:
                self.trials[agent].append(trial)
            score_trials([trial for own in self.trials.values() for trial in own])
            for agent, search in searches.items():
                search.tell([trial.score for trial in self.trials[agent]])
        self.bar.ahead = 0
        for agent, own in self.trials.items():
            if (failed := sum(bool(trial.failure) for trial in own)) == len(own):
                raise UserError(f"every trial of {agent} failed; the first: {own[0].failure}")
            if failed:
                self.warnings.append(
                    f"{failed} of {len(own)} trials of {agent} diverged, were too large or were "
                    "refused, and count as the worst."
                )

    def _try(self, trials: Sequence[tuple[str, Trial]]) -> None:
        planned = []
        for agent, trial in trials:
            try:
                planned.append((trial, self.plan.jobs(agent, trial.setting)))
            except UserError as refusal:
                trial.failure = str(refusal)
        asked = {job.folder.path: job for _, jobs in planned for job in jobs}
        new = [as_trial(job) for path, job in asked.items() if path not in self.scored]
        for job, failed in zip(new, self._run(new), strict=True):
            if failed:
                self.scored[job.folder.path] = failed[min(failed)]
            else:
                run = self._read(job, {})
                self.scored[job.folder.path] = run.metric.sign * run.scores(self.measure)
        for trial, jobs in planned:
            found = [self.scored[job.folder.path] for job in jobs]
            trial.failure = next((own for own in found if isinstance(own, str)), "")
            trial.samples = [own for own in found if not isinstance(own, str)]

    def _run(self, jobs: Sequence[Job], is_result: bool = False) -> list[dict[int, str]]:
        """The seeds of each that diverged or, in a trial, were too large.

        Any other failure says nothing about a setting, and ends the search.
        """
        outcomes = execute(jobs, self.command, self.plan.catalogue, self.bar)
        kinds = [DIVERGENCE] if is_result else [DIVERGENCE, TOO_LARGE]
        failed = [outcome.take(*kinds) for outcome in outcomes]
        if causes := failures(outcomes):
            raise UserError(causes[0])
        self.warnings += [f"{line}." for line in cautions(outcomes) if is_result]
        return failed

    def _read(self, job: Job, diverged: Mapping[int, str]) -> Run:
        run = read_job(job, diverged, self.metric)
        if len(run.seeds) < len(job.seeds) and (run.seeds or not run.diverged):
            raise UserError(run.warnings[0])
        self.warnings += run.warnings
        return run

    def _confirm(self, count: int) -> list[Confirmation]:
        settings = {
            (agent, which): own[number].setting
            for agent, own in self.trials.items()
            for which, number in ((DEFAULT, 0), (TUNED, winner(own)))
        }
        jobs = {
            (env, key): on_fresh_seeds(job, count)
            for key, setting in settings.items()
            for env, job in zip(self.envs, self.plan.jobs(key[0], setting), strict=True)
        }
        found = map(self._read, jobs.values(), self._run([*jobs.values()], is_result=True))
        runs = {key: run if run.seeds else None for key, run in zip(jobs, found, strict=True)}
        return [
            Confirmation(env, self.measure, {key: runs[env, key] for key in settings})
            for env in self.envs
        ]

    def _write(self, confirmations: list[Confirmation], confirm: int, line: str) -> str:
        plan, folder, seeds = self.plan, self.folder, self.tasks[0].seeds
        budgets = dict.fromkeys(
            f"{own.length:,} {'steps' if own.total_steps else 'learning episodes'}"
            for own in (job.protocol for job in self.tasks)
        )
        method = (
            f"Each agent had {counted(self.count, 'trial')} on "
            f"{name_seeds(seeds)}, of {' or '.join(budgets)} each, scored by {self.measure}."
        )
        for agent, own in self.trials.items():
            if len(own) < self.count:
                method += f" {agent} needed only {len(own)}, which cover its whole space."
        fresh = name_seeds(range(seeds[-1] + 1, seeds[-1] + 1 + confirm))
        method += f" The results are from {fresh}." if confirm else " No winner was confirmed."
        tasks = zip(self.envs, self.tasks, strict=True)
        mazes = [env for env, job in tasks if is_reconstruction(job.config["env"])]
        tuned = tuning_page.Tuned(
            self.envs, [Metric(self.metric or job.env.metric) for job in self.tasks], self.measure,
            plan.spaces, {agent: plan.shared_defaults(agent) for agent in plan.agents},
            self.trials, confirmations, method, [*dict.fromkeys(self.warnings)],
            mazes,
        )  # fmt: skip
        title = f"Tuning {', '.join(plan.agents)} on {', '.join(self.envs)}"
        page = publish("tune", title, [*tuning_page.contents(tuned), *self._files(line)], folder)
        for warning in tuned.warnings:
            warn(warning)
        tables = [tuning_page.winners(tuned)]
        if confirmations:
            tables += filter(
                None, [tuning_page.results(tuned), tuning_page.paired_tests(tuned).table]
            )
        use = (
            f"To use a winner: --config-dir {shlex.quote(str(folder))} agent={plan.agents[0]}_tuned"
        )
        return "\n\n".join([method, *map(_as_text, tables), f"{use}\nPage: {page}"])

    def _files(self, line: str) -> Iterator[Content]:
        """Each winner as an agent, and what it takes to repeat the search."""
        for agent, trials in self.trials.items():
            comment = printable(f"# {agent}, tuned on {', '.join(self.envs)}")
            text = as_yaml(self.plan.agent_file(agent, trials[winner(trials)].setting))
            yield TextFile(f"agent/{agent}_tuned.yaml", f"{comment}\n{text}")
        versions = {"adaptrl": VERSION, "optuna": optuna.__version__}
        yield TextFile("search.yaml", as_yaml({"command": line, **versions}))
        yield Paragraph(f"The command, with Optuna {optuna.__version__}: {line}")


def _as_text(table: Table) -> str:
    rows = [[*map(printable, row)] for row in (table.header, *table.rows)]
    return f"{table.caption}\n{columns(rows, '  ')}"


def _titles(envs: Sequence[Mapping[str, object]], jobs: Sequence[Job]) -> list[str]:
    """Each env's name, with the settings that were given for it."""
    return numbered(
        [
            " ".join([job.names["env"], *(f"{k}={spell(env[k])}" for k in env if k[:4] == "env.")])
            for env, job in zip(envs, jobs, strict=True)
        ]
    )
