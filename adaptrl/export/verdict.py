"""How the chosen controller plays beside the agent, on starts that had no part in the choice."""

from typing import NamedTuple

import numpy as np

from adaptrl.analysis import intervals
from adaptrl.analysis.statistics import UNLIMITED, Limits
from adaptrl.core.arrays import Array
from adaptrl.core.metric import Metric
from adaptrl.core.text import counted
from adaptrl.present.tables import Table, bold, decimals, interval, number

# A size, or None for the agent; its mean score; and the ends of the 95% interval, if there is one.
Row = tuple[int | None, float, float | None, float | None]


class Scores(NamedTuple):
    """The score of each episode of the agent and of each size's controller, on new starts.

    All play the same starts in the same order, but a controller whose episodes are very long plays
    only the first few.
    """

    metric: Metric
    agent: Array
    by_size: dict[int, Array]
    chosen: int  # the size that is exported
    tolerance: float  # the share of the agent's score by which a match may fall short
    matched_in_search: bool
    has_one_episode: bool  # the env has one start and no noise
    is_constant: bool = False  # the chosen controller always takes the same action
    limits: Limits = UNLIMITED  # of any mean score

    def lead(self) -> intervals.Estimate:
        """By how much the chosen controller beats the agent on the same starts."""
        controller = self.by_size[self.chosen]
        return intervals.mean(self.metric.sign * (controller - self.agent[: len(controller)]))

    @property
    def allowed_shortfall(self) -> float:
        """By how much a match may fall short."""
        return self.tolerance * abs(float(self.agent.mean()))

    @property
    def matches(self) -> bool:
        """Whether the controller matched in the search, and these starts do not refute that."""
        return self.matched_in_search and bool(self.lead().high >= -self.allowed_shortfall)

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
        if self.lead().value < -self.allowed_shortfall:
            return (
                f"The controller of {size} matched the agent {margin} in the search, but on new "
                "starts its mean lies beyond that, which may be chance."
            )
        return f"The controller of {size} matches the agent {margin}."

    def _comparison(self) -> str:
        value, low, high = (float(x) for x in self.lead())
        digits = self._digits()
        count = len(self.by_size[self.chosen])
        amount = f"{number(abs(value), digits)} {'worse' if value < 0 else 'better'}"
        if value == low == high == 0:
            return "It has the same score as the agent from every start that was played."
        if self.has_one_episode:
            return f"From the env's only start, its score is {amount} than the agent's."
        if value < 0:  # the sentence says how much worse, so the interval must too
            low, high = -high, -low
        return (
            f"On {count} new starts, its mean score is {amount} than the agent's "
            f"(95% interval: {number(low, digits)} to {number(high, digits)})."
        )

    def rows(self) -> list[Row]:
        """For each size, and then for the agent: the mean score, and its 95% interval."""
        rows: list[Row] = []
        for size, scores in [*sorted(self.by_size.items()), (None, self.agent)]:
            value, low, high = (float(x) for x in intervals.mean(scores, self.limits))
            if len(scores) == 1:
                rows.append((size, value, None, None))
            else:
                rows.append((size, value, low, high))
        return rows

    def table(self) -> Table:
        """The table of `rows`, with the chosen size in bold."""
        digits = self._digits()
        rows = []
        for size, mean, low, high in self.rows():
            episodes = len(self.by_size[size] if size else self.agent)
            name = counted(size, "neuron") if size else "the agent"
            cells = [name, number(mean, digits), interval(low, high, digits), str(episodes)]
            rows.append([bold(cell, size == self.chosen) for cell in cells])
        return Table(["", self.metric.noun, "95% interval", "episodes"], rows)

    def _digits(self) -> int:
        return decimals([float(np.mean(self.agent))], shown=3)
