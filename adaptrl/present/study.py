"""All that one page reports, and what its figures share."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from adaptrl.analysis.across import setting_names
from adaptrl.analysis.comparisons import Comparison, leaders
from adaptrl.analysis.findings import Findings
from adaptrl.analysis.runs import Run
from adaptrl.present.publish import Content
from adaptrl.present.style import LineStyle, line_styles
from adaptrl.runs.picks import DEFAULT


class Part(NamedTuple):
    """A section of a page."""

    title: str
    answer: Iterable[Content]  # a sentence, a figure and a table
    rest: Iterable[Content]


class Study:
    """The findings of some comparisons. A setting has one line style in all their figures.

    Figures show the `top` settings, and the page leads with `measure`. `diverged` has the runs
    without a mean, of which some may be in no comparison.
    """

    def __init__(
        self, everything: Sequence[Findings], top: int = 8, width: str = "page",
        measure: str = "last", diverged: Sequence[Run] = (),
    ) -> None:  # fmt: skip
        self.everything, self.top, self.width, self.measure = everything, top, width, measure
        self.comparisons = [findings.comparison for findings in everything]
        self.runs = [*(run for each in self.comparisons for run in each.runs), *diverged]
        self._names = setting_names(self.comparisons)
        drawn = {id(each.comparison.runs[n]) for each in everything for n in self.shown(each)}
        runs = sorted(
            (run for each in self.comparisons for run in each.runs),
            # The clearest styles go to what is drawn most, and a winner's line is the solid one.
            key=lambda run: (id(run) not in drawn, run.agent, run.role == DEFAULT),
        )
        agents = {self._names[id(run)]: run.agent for run in runs}
        self._styles = dict(zip(agents, line_styles([*agents.values()]), strict=True))

    def findings(self, comparison: Comparison) -> Findings:
        return next(each for each in self.everything if each.comparison is comparison)

    def shown(self, findings: Findings) -> list[int]:
        """The positions of the runs that a comparison's figures show."""
        best = leaders(findings.comparison.runs, self.top)
        return sorted({*best} if findings.baseline is None else {*best, findings.baseline})

    def styles(self, runs: Iterable[Run]) -> list[LineStyle]:
        return [self._styles[self._names[id(run)]] for run in runs]

    def in_order(self, lines: dict[str, Run]) -> dict[str, Run]:
        """Labelled runs with each agent's side by side, as a legend is to have them."""
        order = {name: place for place, name in enumerate(self._styles)}
        return dict(sorted(lines.items(), key=lambda line: order[self._names[id(line[1])]]))
