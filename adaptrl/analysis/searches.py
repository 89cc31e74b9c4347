"""Reporting on the folders that `adaptrl tune` writes, which point to runs in other folders."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from adaptrl.analysis.comparisons import Comparison
from adaptrl.core.curves import MEASURES
from adaptrl.core.errors import UserError
from adaptrl.core.text import name_seeds
from adaptrl.runs.picks import Picks, read_picks


class Searches:
    """The searches among the folders that a report is given.

    If all were scored by the same `measure`, `column` or `phase`, the report uses that too.
    """

    def __init__(self, places: Sequence[str]) -> None:
        self.by_place: dict[str, Picks] = {}
        for place in places:
            if search := read_picks(Path(place).expanduser()):
                self.by_place[place] = search
        searches = self.by_place.values()
        self.picks = [pick for search in searches for pick in search.runs]
        self.folders = [pick.path for pick in self.picks if pick.path.is_dir()]
        if self.picks and not self.folders:
            raise UserError(
                f"the search's runs, such as {self.picks[0].path}, are gone; "
                "keep its folder within its results folder"
            )
        measures = {search.measure for search in searches}.intersection(MEASURES)
        columns = {search.column for search in searches}
        phases = {search.phase for search in searches}
        self.measure = measures.pop() if len(measures) == 1 else "last"
        self.column = columns.pop() if len(columns) == 1 else None
        self.phase = phases.pop() if len(phases) == 1 else None

    def warnings(self, asked_seeds: Sequence[int] | None) -> Iterator[str]:
        """Warn of missing runs, of unconfirmed winners, and of what `--seeds` can choose from."""
        for pick in self.picks:
            if pick.path not in self.folders:
                yield f"{pick.path} is gone."
        for place, search in self.by_place.items():
            if search.caution:
                yield f"{place}: {search.caution}"
            if asked_seeds and search.runs:
                seeds = name_seeds(search.runs[0].seeds)
                yield f"{place} stands for {seeds}; --seeds chooses among those."


def refuse_duplicate_searches(comparisons: Sequence[Comparison]) -> None:
    """Refuse two searches of one agent on one env. Their winners cannot be matched across envs."""
    for comparison in comparisons:
        roles = Counter((run.agent, run.role) for run in comparison.all_runs if run.role)
        for (agent, _), count in roles.items():
            if count > 1:
                raise UserError(
                    f"several of these searches have {agent} on {comparison.name}; name only one"
                )
