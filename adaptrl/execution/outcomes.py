"""What became of each job and seed."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from adaptrl.analysis.windows import default_window, first_and_last
from adaptrl.execution.saving import check_place
from adaptrl.execution.trainer import Trainer
from adaptrl.jit import Array
from adaptrl.settings.job import Job
from adaptrl.settings.schema import values
from adaptrl.store.arrays import read_arrays
from adaptrl.store.episodes import count_whole_rows, read_episodes, read_header
from adaptrl.store.files import DamagedFileError, reading
from adaptrl.text import name_seeds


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

    @property
    def complete(self) -> bool:
        return not self.refusal and len(self.scores) == self.seeds

    def causes(self) -> list[str]:
        """One line for each distinct failure."""
        seeds_by_cause: dict[str, list[int]] = {}
        for seed, cause in sorted(self.failures.items()):
            seeds_by_cause.setdefault(cause, []).append(seed)
        lines = [f"{name_seeds(seeds)}: {cause}" for cause, seeds in seeds_by_cause.items()]
        return [self.refusal] if self.refusal else lines


def window(job: Job) -> int:
    return default_window(values(job.protocol), job.protocol.episodes)


def _score(job: Job, metric: Array, sizes: Iterable[float]) -> Score:
    is_test, learned = job.protocol.timeline()
    first, last = first_and_last(learned[is_test], metric[is_test], window(job))
    return Score(first, last, dict(zip(job.agent.columns, map(float, sizes), strict=True)))


def score_of(trainer: Trainer) -> Score:
    return _score(trainer.job, trainer.game.rows[trainer.job.env.metric], trainer.game.sizes[-1])


def read_score(job: Job, seed: int) -> Score:
    """Read a finished seed back. Raises unless both its files are there and whole."""
    path, agent_path = job.folder.episodes_file(seed), job.folder.agent_file(seed)
    check_place(path, read_header(path), job, seed)
    if count_whole_rows(path) != job.protocol.rows:
        raise DamagedFileError(f"{path} is damaged (rows are missing)")
    if not agent_path.exists():
        raise DamagedFileError(f"{agent_path} is missing")
    check_place(agent_path, read_arrays(agent_path)[1], job, seed)
    table = read_episodes(path, [job.env.metric, *job.agent.columns])
    with reading(path):
        return _score(job, table[job.env.metric], [table[name][-1] for name in job.agent.columns])
