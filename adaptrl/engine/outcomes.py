"""What became of each job and seed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from adaptrl.core.arrays import Array
from adaptrl.core.errors import GO_ON
from adaptrl.core.metric import first_and_last
from adaptrl.core.text import by_cause
from adaptrl.engine.admission import Work
from adaptrl.runs.arrays import read_arrays
from adaptrl.runs.episodes import count_whole_rows, read_episodes
from adaptrl.runs.files import DamagedFileError, reading
from adaptrl.runs.job import Job
from adaptrl.runs.plan import BadJob
from adaptrl.runs.status import Stage, file_status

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


def score(job: Job, metric: Array, sizes: Iterable[float]) -> Score:
    is_test, learned = job.protocol.timeline()
    first, last = first_and_last(learned[is_test], metric[is_test], job.protocol.window)
    return Score(first, last, dict(zip(job.agent.columns, map(float, sizes), strict=True)))


def read_score(job: Job, seed: int) -> Score:
    """Read a finished seed back. Raises unless both its files are whole, to their last byte."""
    path, agent_path = (job.folder.file(kind, seed) for kind in ("episodes", "agents"))
    if count_whole_rows(path) != job.protocol.rows:
        raise DamagedFileError(f"{path} is damaged (rows are missing)")
    agent = file_status(job.folder, job.config, seed, agent_path, read_arrays(agent_path)[1])
    if agent.stage == Stage.DAMAGED:
        raise DamagedFileError(agent.cause)
    table = read_episodes(path, [job.env.metric, *job.agent.columns])
    with reading(path):
        return score(job, table[job.env.metric], [table[name][-1] for name in job.agent.columns])
