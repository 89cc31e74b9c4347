"""One seed of another library, whatever kind of file it came from."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd


@dataclass(frozen=True, eq=False)
class Log:
    """The episodes of one seed in order, or the means that were taken of them.

    `rows` always has `total_reward`. `steps` are the episodes' lengths, if they were logged.
    `total_steps` are the steps learned from so far; only training episodes whose lengths add up to
    them go without. A vectorised run has `env`, the position in `paths` of each row's file.
    """

    paths: tuple[Path, ...]
    rows: pd.DataFrame
    phase: str = "learn"  # or test
    is_means: bool = False
    seed: int | None = None  # if the file numbers it
    part: str = ""  # what else tells it from the other seeds in its file
    started: float | None = None  # when the run started, if the file says
    env_id: str | None = None  # if the file says

    @property
    def path(self) -> Path:
        """The log's first file, by which messages name it."""
        return self.paths[0]

    @property
    def kind(self) -> str:
        """What the log's rows are, in words, such as "means of tests"."""
        episodes = "test" if self.phase == "test" else "training episode"
        return f"means of {episodes}s" if self.is_means else f"{episodes}s"

    @property
    def total_steps(self) -> int:
        """The steps that the seed had learned from by the end of the log."""
        rows = self.rows
        return int(rows.total_steps.max() if "total_steps" in rows else rows.steps.sum())
