"""The findings that one report shows, and the line styles that its figures share."""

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
    answer: Iterable[Content]  # the verdict, a figure and a table
    details: Iterable[Content]


class Study:
    """The findings of all comparisons of a report. A setting has one line style in all figures.

    Figures show the `top` settings, and the page leads with `measure`. `diverged` has the runs
    without a mean, of which some may be in no comparison.
    """

    def __init__(
        self,
        findings: Sequence[Findings],
        top: int = 8,
        width: str = "page",
        measure: str = "last",
        diverged: Sequence[Run] = (),
    ) -> None:
        self.findings = findings
        self.top = top
        self.width = width
        self.measure = measure
        self.comparisons = [result.comparison for result in findings]
        scored = [run for comparison in self.comparisons for run in comparison.runs]
        self.runs = [*scored, *diverged]
        self._names = setting_names(self.comparisons)
        drawn = {id(result.comparison.runs[n]) for result in findings for n in self.shown(result)}
        # The clearest styles go to what is drawn, and a tuned setting's line is the solid one.
        scored.sort(key=lambda run: (id(run) not in drawn, run.agent, run.role == DEFAULT))
        agents = {self._names[id(run)]: run.agent for run in scored}
        self._styles = dict(zip(agents, line_styles(list(agents.values())), strict=True))

    def findings_of(self, comparison: Comparison) -> Findings:
        """The statistics of one of the study's comparisons."""
        return next(findings for findings in self.findings if findings.comparison is comparison)

    def shown(self, findings: Findings) -> list[int]:
        """The positions of the runs that a comparison's figures show: the best and the baseline."""
        positions = set(leaders(findings.comparison.runs, self.top))
        if findings.baseline is not None:
            positions.add(findings.baseline)
        return sorted(positions)

    def styles(self, runs: Iterable[Run]) -> list[LineStyle]:
        """The line style of each run."""
        return [self._styles[self._names[id(run)]] for run in runs]

    def in_order(self, lines: dict[str, Run]) -> dict[str, Run]:
        """Sort labelled runs for a legend, so that each agent's settings are side by side."""
        order = {name: place for place, name in enumerate(self._styles)}
        labels = sorted(lines, key=lambda label: order[self._names[id(lines[label])]])
        return {label: lines[label] for label in labels}
