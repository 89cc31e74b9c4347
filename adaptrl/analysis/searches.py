"""The searches among the folders that a report is given, and the runs that they stand for."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from adaptrl.analysis.comparisons import Comparison
from adaptrl.core.curves import MEASURES
from adaptrl.core.errors import UserError
from adaptrl.core.text import name_seeds
from adaptrl.runs.picks import read_picks


class Searches:
    """If all were scored by one `measure`, `column` or `phase`, a report goes by that too."""

    def __init__(self, places: Sequence[str]) -> None:
        found = {place: read_picks(Path(place).expanduser()) for place in places}
        self.by_place = {place: picks for place, picks in found.items() if picks}
        self.picks = [pick for own in self.by_place.values() for pick in own.runs]
        self.folders = [pick.path for pick in self.picks if pick.path.is_dir()]
        measures = {own.measure for own in self.by_place.values()}.intersection(MEASURES)
        columns = {own.column for own in self.by_place.values()}
        self.measure = measures.pop() if len(measures) == 1 else "last"
        self.column = columns.pop() if len(columns) == 1 else None
        phases = {own.phase for own in self.by_place.values()}
        self.phase = phases.pop() if len(phases) == 1 else None
        if self.picks and not self.folders:
            raise UserError(
                f"the search's runs, such as {self.picks[0].path}, are gone; "
                "keep its folder within its results folder"
            )

    def warnings(self, asked: Sequence[int] | None) -> Iterator[str]:
        """`asked` are the seeds of `--seeds`."""
        yield from (f"{pick.path} is gone." for pick in self.picks if pick.path not in self.folders)
        for place, own in self.by_place.items():
            yield from [f"{place}: {own.caution}"] * bool(own.caution)
            for pick in own.runs[:1] if asked else ():
                yield f"{place} stands for {name_seeds(pick.seeds)}; --seeds chooses among those."


def refuse_rivals(comparisons: Sequence[Comparison]) -> None:
    """Two winners of one agent on one env could not be matched with those of another env."""
    for comparison in comparisons:
        roles = Counter((run.agent, run.role) for _, run in comparison.settings if run.role)
        for agent, _ in (key for key, count in roles.items() if count > 1):
            raise UserError(
                f"several of these searches have {agent} on {comparison.name}; name only one"
            )
