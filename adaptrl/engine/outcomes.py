"""What became of each job and seed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from adaptrl.config.per_env import DEFAULT_STEP_LIMIT
from adaptrl.core.errors import DIVERGENCE, GO_ON
from adaptrl.core.metric import first_and_last, steps_learned
from adaptrl.core.text import by_cause
from adaptrl.engine.admission import Work
from adaptrl.runs.arrays import read_arrays
from adaptrl.runs.episodes import Columns, count_whole_rows, read_episodes, read_header
from adaptrl.runs.files import DamagedFileError, parsing
from adaptrl.runs.job import Job
from adaptrl.runs.plan import BadJob
from adaptrl.runs.seal import read_seal
from adaptrl.runs.status import Stage, file_status

MAX_BEYOND = 0.01
FORCED = (
    "with force=true a command starts over each time; leave it out to keep the seeds that are "
    "there, or write force=stale to compute only the stale ones again"
)


@dataclass(frozen=True)
class Score:
    """A finished seed, in the env's metric."""

    first: float
    last: float
    sizes: dict[str, float]
    capped: float = 0.0  # the share of episodes that ended at a cap that neither user nor env chose
    beyond_bounds: float = 0.0  # the share of observations


@dataclass
class Outcome:
    """Plain data, as it may come back from a cluster."""

    title: str
    seeds: int = 0
    scores: dict[int, Score] = field(default_factory=dict)
    reused: int = 0
    failures: dict[int, str] = field(default_factory=dict)
    refusal: str = ""  # why the job as a whole did not run

    @classmethod
    def before(cls, work: Work | BadJob) -> "Outcome":
        if isinstance(work, BadJob):
            return cls(work.title, refusal=work.cause)
        return cls(work.job.title, len(work.job.seeds))

    @property
    def complete(self) -> bool:
        return not self.refusal and len(self.scores) == self.seeds

    @property
    def diverged(self) -> dict[int, str]:
        return {n: why for n, why in self.failures.items() if why.startswith(DIVERGENCE)}

    def take(self, *kinds: str) -> dict[int, str]:
        """Remove and return the failures whose causes start in one of these ways."""
        taken = {n: why for n, why in self.failures.items() if why.startswith(kinds)}
        self.failures = {n: why for n, why in self.failures.items() if n not in taken}
        return taken


def failures(outcomes: Sequence[Outcome]) -> list[str]:
    """One line for each distinct failure of each job."""
    lines = []
    for outcome in outcomes:
        causes = [f"{seeds}: {cause}" for cause, seeds in by_cause(outcome.failures).items()]
        title = f"{outcome.title}: " if len(outcomes) > 1 else ""
        lines += [title + cause for cause in ([outcome.refusal] if outcome.refusal else causes)]
    return lines


def how_to_go_on(jobs: Iterable[Job | BadJob]) -> str:
    return FORCED if any(isinstance(job, Job) and job.run.force is True for job in jobs) else GO_ON


def score(job: Job, table: Columns, episodes: int, beyond_bounds: float | None) -> Score:
    """`table` has the metric, `steps`, `terminated` and the agent's own columns."""
    plan, metric, capped = job.protocol, table[job.env.metric], 0.0
    is_test, x = plan.timeline(episodes)
    if plan.total_steps:
        x = np.minimum(steps_learned(table["steps"], is_test, plan.frozen_tests), plan.total_steps)
    first, last = first_and_last(x[is_test], metric[is_test], plan.window, x[-1])
    caps = job.protocol.max_steps, job.protocol.max_test_steps
    if job.env.in_python and DEFAULT_STEP_LIMIT in caps and job.env.step_limit() is None:
        capped = float(((table["steps"] == DEFAULT_STEP_LIMIT) & ~table["terminated"]).mean())
    sizes = {name: float(table[name][-1]) for name in job.agent.columns}
    return Score(first, last, sizes, capped, beyond_bounds or 0.0)


def cautions(outcomes: Sequence[Outcome]) -> list[str]:
    """What may make the numbers of finished seeds mean something else than the user thinks."""
    lines = []
    for outcome in (outcome for outcome in outcomes if outcome.scores):
        title = f"{outcome.title}: " if len(outcomes) > 1 else ""
        if capped := fmean(score.capped for score in outcome.scores.values()):
            lines.append(
                f"{title}{_percent(capped)} of episodes were cut short at {DEFAULT_STEP_LIMIT} "
                "steps, the default cap for an env without a time limit; set protocol.max_steps"
            )
        if (beyond := fmean(s.beyond_bounds for s in outcome.scores.values())) > MAX_BEYOND:
            lines.append(
                f"{title}{_percent(beyond)} of observations fell outside the bounds, where the "
                "agent cannot tell them apart; widen env.low and env.high"
            )
    return lines


def _percent(share: float) -> str:
    return f"{float(f'{100 * share:.2g}'):g}%"


def read_score(job: Job, seed: int) -> Score:
    """Read a finished seed back. Raises unless both its files are whole, to their last byte."""
    path, agent_path = (job.folder.file(kind, seed) for kind in ("episodes", "agents"))
    if summary := read_seal(path, agent_path):
        return Score(**summary)
    plan = job.protocol
    with parsing(path):
        if not plan.total_steps:
            episodes = plan.length
        elif not (episodes := int(read_header(path).get("episodes", 0))):
            episodes = int(read_episodes(path, ["learned"])["learned"].max())
    if count_whole_rows(path) != plan.rows(episodes):
        raise DamagedFileError(f"{path} is damaged (rows are missing)")
    header = read_arrays(agent_path)[1]
    agent = file_status(job.folder, job.config, seed, agent_path, header)
    if agent.stage == Stage.DAMAGED:
        raise DamagedFileError(agent.cause)
    ends = ("steps", "terminated") if job.env.in_python or plan.total_steps else ()
    table = read_episodes(path, {job.env.metric, *ends, *job.agent.columns})
    with parsing(path):
        return score(job, table, episodes, header.get("beyond_bounds"))
