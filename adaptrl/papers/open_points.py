"""The points that a paper leaves open or states in two ways, and the other way to read each."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from adaptrl.config.job import Job
from adaptrl.present.publish import Content, Sheet
from adaptrl.present.tables import Table


class OpenPoint(NamedTuple):
    """An alternative to the literal reading that the paper's text allows."""

    name: str
    paper: str  # what the paper says of the point, to follow "the paper"
    runs: str  # the runs that it bears on, as a pattern for ENV/AGENT
    alternative: str  # the overrides that choose the alternative

    def bears_on(self, job: Job) -> bool:
        """Whether the point concerns this job's env and agent."""
        return fnmatchcase("{env}/{agent}".format_map(job.names), self.runs)


def open_points_sheet(points: Sequence[OpenPoint]) -> Iterator[Content]:
    """The table of a paper's open points."""
    caption = (
        "An open point is a detail that the paper omits or states in two ways. At each, the "
        "literal reading makes the choice that came closest to the published numbers. A claim "
        "that fails under that reading is tried again with each of these alternatives in turn."
    )
    header = ["open point", "the paper", "env/agent", "alternative"]
    rows = [list(point) for point in points]
    yield Sheet("open_points", Table(header, rows, caption, text_columns=len(header)))
