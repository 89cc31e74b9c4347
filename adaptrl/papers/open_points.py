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
    paper: str  # what it says of the point
    runs: str  # those that it bears on, as a pattern for ENV/AGENT
    alternative: str  # overrides

    def bears_on(self, job: Job) -> bool:
        return fnmatchcase("{env}/{agent}".format_map(job.names), self.runs)


def open_points_sheet(points: Sequence[OpenPoint]) -> Iterator[Content]:
    caption = (
        "The literal reading takes the side of each point that came closest to the published "
        "numbers. A claim that fails under it is tried under each of these alternatives in turn."
    )
    header = ["open point", "the paper", "env/agent", "alternative"]
    yield Sheet("open_points", Table(header, [[*point] for point in points], caption, len(header)))
