"""The progress bar, and messages above it. Both go to standard error."""

import sys
import threading
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from tqdm import tqdm

from adaptrl.core.protocol import ProtocolSettings

LAYOUT = "{percentage:3.0f}%|{bar}| {n:,}/{total:,} {unit}, {remaining} left{postfix}"


class Position(NamedTuple):
    """How far a seed has come."""

    done: int  # in the unit of its length
    recent_steps: float | None  # the mean length of its latest tests


News = str | Position  # what a running seed tells


class Progress:
    """Counts learning episodes, or the steps of a budget, over all seeds."""

    def __init__(self) -> None:
        self.ahead = 0  # the episodes or steps of `tune`'s later rounds, for the bar's total
        self._bar: Any = None
        self._total = self._done = 0
        self._unit = ""
        self._positions: dict[Hashable, int] = {}
        self._said: set[str] = set()
        self._lock = threading.Lock()

    def expect(self, protocols: Iterable[ProtocolSettings]) -> None:
        """Begin to count some more seeds, which have these protocols."""
        lengths = [(plan.length, "steps" if plan.total_steps else "episodes") for plan in protocols]
        self._total = self._done + self.ahead + sum(length for length, _ in lengths)
        self._unit = " and ".join(sorted({unit for _, unit in lengths}))

    def hear(self, seed: Hashable, news: News) -> None:
        """Move the bar on, or print a line unless it has been printed before."""
        with self._lock:
            if isinstance(news, str):
                if news not in self._said:
                    self._said.add(news)
                    tqdm.write(news, sys.stderr, nolock=True)
                return
            self._done += news.done - self._positions.get(seed, 0)
            self._positions[seed] = news.done
            if self._bar is None and sys.stderr.isatty():
                self._bar = tqdm(
                    total=self._total, bar_format=LAYOUT, unit=self._unit, leave=False, smoothing=0,
                    dynamic_ncols=True,
                )  # fmt: skip
            if self._bar is not None:
                steps = news.recent_steps
                self._bar.total = self._total
                self._bar.set_postfix_str("" if steps is None else f"{steps:.0f} steps", False)
                self._bar.update(min(self._done, self._total) - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
