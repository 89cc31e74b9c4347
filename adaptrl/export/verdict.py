"""How the chosen controller plays beside the agent, on starts that had no part in the choice."""

from typing import NamedTuple

import numpy as np

from adaptrl.analysis import intervals
from adaptrl.analysis.statistics import UNLIMITED, Limits
from adaptrl.core.arrays import Array
from adaptrl.core.metric import Metric
from adaptrl.core.text import counted
from adaptrl.present.tables import Table, bold, decimals, interval, number

Row = tuple[int | None, float, float | None, float | None]


class Scores(NamedTuple):
    """The score of each episode, from the first of the same starts."""

    metric: Metric
    agent: Array
    by_size: dict[int, Array]
    chosen: int  # a size
    tolerance: float  # the share of the agent's score by which a match may fall short
    matched_in_search: bool
    has_one_episode: bool
    is_constant: bool = False  # the chosen controller always takes the same action
    limits: Limits = UNLIMITED  # of any mean score

    def lead(self) -> intervals.Estimate:
        """By how much the chosen controller beats the agent on the same starts."""
        ours = self.by_size[self.chosen]
        return intervals.mean(self.metric.sign * (ours - self.agent[: len(ours)]))

    @property
    def allowed(self) -> float:
        """By how much a match may fall short."""
        return self.tolerance * abs(float(self.agent.mean()))

    @property
    def matches(self) -> bool:
        """Whether the controller matched in the search, and these starts do not refute that."""
        return self.matched_in_search and bool(self.lead().high >= -self.allowed)

    def sentences(self) -> str:
        """The verdict in words."""
        sentences = [self._verdict(), self._comparison()]
        if self.matches and self.is_constant:
            sentences.append(
                "It always takes the same action, so the agent may have learned little."
            )
        return " ".join(sentences)

    def _verdict(self) -> str:
        size, margin = counted(self.chosen, "neuron"), f"to within {100 * self.tolerance:g}%"
        if not self.matched_in_search:
            return (
                f"No controller matched the agent {margin} in the search. "
                f"The files hold the best one, with {size}."
            )
        if not self.matches:
            return f"The controller of {size} seemed to match, but falls short on new starts."
        if self.lead().value < -self.allowed:
            return (
                f"The controller of {size} matched the agent {margin} in the search, but on new "
                "starts its mean lies just beyond that, which may be chance."
            )
        return f"The controller of {size} matches the agent {margin}."

    def _comparison(self) -> str:
        value, low, high = (float(x) for x in self.lead())
        digits, count = self._digits(), len(self.by_size[self.chosen])
        amount = f"{number(abs(value), digits)} {'worse' if value < 0 else 'better'}"
        if value == low == high == 0:
            return "It has the same score as the agent from every start that was played."
        if self.has_one_episode:
            return f"From the env's only start, its score is {amount} than the agent's."
        ends = (-high, -low) if value < 0 else (low, high)
        return (
            f"On {count} new starts, its mean score is {amount} than the agent's "
            f"(95% interval: {number(ends[0], digits)} to {number(ends[1], digits)})."
        )

    def rows(self) -> list[Row]:
        """For each size, and then for the agent: the mean score, and its 95% interval."""
        rows: list[Row] = []
        for size, scores in [*sorted(self.by_size.items()), (None, self.agent)]:
            value, low, high = (float(x) for x in intervals.mean(scores, self.limits))
            rows.append((size, value, None, None) if len(scores) == 1 else (size, value, low, high))
        return rows

    def table(self) -> Table:
        digits, rows = self._digits(), []
        for size, mean, low, high in self.rows():
            episodes = len(self.by_size[size] if size else self.agent)
            cells = [
                counted(size, "neuron") if size else "the agent", number(mean, digits),
                interval(low, high, digits), str(episodes),
            ]  # fmt: skip
            rows.append([bold(cell, size == self.chosen) for cell in cells])
        return Table(["", self.metric.noun, "95% interval", "episodes"], rows)

    def _digits(self) -> int:
        return decimals([float(np.mean(self.agent))], shown=3)
