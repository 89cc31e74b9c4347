"""The progress bar, with messages above it and scores below. All go to standard error."""

import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from adaptrl.config.job import Job
from adaptrl.core.protocol import ProtocolSettings
from adaptrl.core.text import printable

LAYOUT = "{percentage:3.0f}%|{bar}| {n:,}/{total:,} {unit}, {remaining} left"


class Position(NamedTuple):
    """How far a seed has come."""

    done: int  # in the unit of its length
    recent: float | None  # the mean score of its latest tests; None once it has ended


News = str | Position  # what a running seed tells


class Progress:
    """Counts learning episodes, or the steps of a budget, over all seeds."""

    def __init__(self) -> None:
        self.ahead = 0  # the episodes or steps of `tune`'s later rounds, for the bar's total
        self._bar: Any = None
        self._lines: list[Any] = []  # below the bar: one for each job that is running
        self._total = self._done = 0
        self._unit = ""
        self._positions: dict[tuple[Path, int], int] = {}
        self._recent: dict[tuple[Job, int], float] = {}
        self._said: set[str] = set()
        self._lock = threading.Lock()

    def expect(self, protocols: Iterable[ProtocolSettings]) -> None:
        """Begin to count some more seeds, which have these protocols."""
        self._total = self._done + self.ahead
        units = set()
        for protocol in protocols:
            self._total += protocol.length
            units.add("steps" if protocol.total_steps else "episodes")
        self._unit = " and ".join(sorted(units))

    def hear(self, job: Job, seed: int, news: News) -> None:
        """Move the bar on, or print a line unless it has been printed before."""
        with self._lock:
            if isinstance(news, str):
                if news not in self._said:
                    self._said.add(news)
                    tqdm.write(news, sys.stderr, nolock=True)
                return
            self._done += news.done - self._positions.get((job.folder.path, seed), 0)
            self._positions[job.folder.path, seed] = news.done
            if news.recent is None:
                self._recent.pop((job, seed), None)
            else:
                self._recent[job, seed] = news.recent
            if sys.stderr.isatty():
                self._draw()

    def _draw(self) -> None:
        style: dict[str, Any] = {"leave": False, "dynamic_ncols": True}
        if self._bar is None:
            self._bar = tqdm(
                total=self._total, bar_format=LAYOUT, unit=self._unit, smoothing=0, **style
            )
        self._bar.total = self._total
        is_drawn = self._bar.update(min(self._done, self._total) - self._bar.n)
        running: dict[Job, list[float]] = {}
        for (job, _), recent in self._recent.items():
            running.setdefault(job, []).append(recent)
        while len(self._lines) < len(running):
            self._lines.append(tqdm(bar_format="{desc}", **style))
        texts = (
            f"  {job.scoring.metric.describe_recent(scores):<22} {printable(job.title)}"
            for job, scores in running.items()
        )
        for line in self._lines:
            line.set_description_str(next(texts, ""), refresh=bool(is_drawn))

    def close(self) -> None:
        """Take the bar and the lines below it off the terminal."""
        if self._bar is not None:
            for line in reversed(self._lines):
                line.close()
            self._bar.close()
