"""The evaluations stored in a run folder: a file for each env on which its agents were played."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from adaptrl.core.metric import diverged_score
from adaptrl.core.schema import canonical, spell
from adaptrl.core.sources import digest
from adaptrl.runs.episodes import Columns, read_header, write_episodes
from adaptrl.runs.files import FORMAT, Header, parsing, remove_leftovers, replacing
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.inputs import agent_digest

CAP = "protocol.max_test_steps"
COLUMNS = ("seed", "episode", "steps", "total_reward", "terminated")


class Evaluation(NamedTuple):
    """The episodes that a run's saved agents played, frozen, on one env."""

    rows: Columns
    changes: dict[str, Any]  # the settings in which it differs from the run
    metric: str
    agents: dict[str, str]  # by seed: the digest of the agent that was played
    made_from: dict[str, Any]  # the `revisions` and the `inputs` of the env, as a seed records them
    cap: int  # on an episode's steps
    diverged: Sequence[int] = ()  # the seeds that have no agent for that reason

    @property
    def words(self) -> str:
        """Its changes to the run, spelled as on a command line."""
        return " ".join(f"{key}={spell(value):.60}" for key, value in self.changes.items())

    def by_seed(self) -> dict[int, tuple[float, float, float]]:
        """Each seed's mean and median of the metric, and its share of episodes at the cap."""
        scores = {}
        for seed in np.unique(self.rows["seed"]).tolist():
            in_seed = self.rows["seed"] == seed
            values = self.rows[self.metric][in_seed]
            capped = ~self.rows["terminated"][in_seed]
            scores[seed] = float(values.mean()), float(np.median(values)), float(capped.mean())
        return scores

    def recorded_means(self) -> dict[str, dict[int, float]]:
        """For each column of `env.record`, each seed's mean."""
        seed_of_row = self.rows["seed"]
        seeds = np.unique(seed_of_row).tolist()
        means = {}
        for name, column in self.rows.items():
            if name not in COLUMNS:
                means[name] = {seed: float(column[seed_of_row == seed].mean()) for seed in seeds}
        return means

    def with_diverged(self, seeds: Sequence[int], count: int) -> list[tuple[float, float, float]]:
        """The scores of some seeds and of `count` diverged ones. Empty if those have no score."""
        worst = diverged_score(self.metric, self.cap)
        scores = self.by_seed()
        if worst is None:
            return [] if count else [scores[seed] for seed in seeds]
        return [scores[seed] for seed in seeds] + [(worst, worst, 1.0)] * count

    @property
    def episodes(self) -> int:
        """How many episodes each seed played."""
        return int(self.rows["episode"].max()) + 1


def was_played(evaluation: Evaluation, folder: RunFolder, seed: int, header: Header) -> bool:
    """Whether the evaluation is of the agent that a seed with this header has now."""
    identities = [agent_digest(folder, seed)]
    if "agent" not in header:  # up to 0.2.0, an evaluation named the code that wrote the agent
        code = [header.get(key) for key in ("hash", "fingerprint", "revisions")]
        identities.append(canonical(code))
    return evaluation.agents.get(str(seed), "") in identities


def write_evaluation(folder: RunFolder, evaluation: Evaluation) -> None:
    """Store an evaluation, in place of any earlier one with the same changes."""
    path = folder.path / "evaluations" / f"{digest(canonical(evaluation.changes))[:12]}.parquet"
    header = {"format": FORMAT} | evaluation._asdict()
    del header["rows"]
    remove_leftovers(path.parent)
    with replacing(path) as file:
        write_episodes(file, [evaluation.rows], header)


def evaluation_files(folder: RunFolder) -> list[Path]:
    """The files of a run's stored evaluations."""
    return sorted(folder.path.glob(f"evaluations/{'[0-9a-f]' * 12}.parquet"))


def read_evaluation(path: Path, folder: RunFolder) -> Evaluation:
    """One of a run's stored evaluations, without its recorded columns and its diverged seeds."""
    header = read_header(path)
    with (
        parsing(path),
        pq.ParquetFile(pa.OSFile(str(path)), page_checksum_verification=True) as file,
    ):
        table = file.read(list(COLUMNS))
        rows = {name: table[name].to_numpy() for name in COLUMNS}
        if header["metric"] not in rows:
            raise KeyError(header["metric"])
        changes, agents = dict(header["changes"]), dict(header["agents"])
        made_from = dict(header.get("made_from", {}))
        cap = header.get("cap") or changes.get(CAP) or folder.config["protocol"]["max_test_steps"]
        return Evaluation(rows, changes, header["metric"], agents, made_from, int(cap))
