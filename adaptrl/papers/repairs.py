"""A table that goes from the agent as printed to our default one, a setting at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from adaptrl.papers.results import Results
from adaptrl.papers.suite import Item
from adaptrl.present.publish import Content, Sheet
from adaptrl.present.tables import Table, number, spread


@dataclass(frozen=True)
class Repairs:
    """The changes that lead from the literal reading to the default, and tasks to try them on."""

    tasks: Mapping[str, str]  # by title: an experiment, narrowed to one run
    undone_by: Mapping[str, str]  # by change: the overrides that restore the literal reading's side
    measures: Sequence[str]
    caption: str

    def steps(self, task: str) -> dict[str, str]:
        """Each row's experiment: the default reading, with the changes of later rows undone."""
        names = ["none: the literal reading", *self.undone_by]
        overrides = list(self.undone_by.values())
        return {
            name: " ".join([task, "reading=default", *overrides[done:]])
            for done, name in enumerate(names)
        }

    def item(self) -> Item:
        """The table as an item of a suite."""
        experiments = [line for task in self.tasks.values() for line in self.steps(task).values()]
        title = "From the literal reading to the default"
        return Item(
            "repairs", title, experiments, self._sheet, compares_readings=True, is_costly=True
        )

    def _sheet(self, results: Results) -> Iterator[Content]:
        header = ["repair"]
        rows: dict[str, list[str]] = {}
        records = []
        for title, task in self.tasks.items():
            header += [f"{title}, {measure}" for measure in self.measures]
            for repair, experiment in self.steps(task).items():
                run = results.run(f"+experiment={experiment}")
                row = rows.setdefault(repair, [repair])
                for measure in self.measures:
                    values = run.scores(measure)
                    cell = f"{spread(values)} ({number(np.median(values))})"
                    if run.diverged:
                        cell += f", {len(run.diverged)} diverged"
                    row.append(cell)
                    records.append(
                        {
                            "task": title,
                            "repair": repair,
                            "measure": measure,
                            "seeds": len(values),
                            "mean": values.mean(),
                            "median": np.median(values),
                            "diverged": len(run.diverged),
                        }
                    )
        caption = (
            "Each row adds one change to those above it, and the last row is the default reading. "
            f"Cells give steps as mean ± sd (median), over {len(values)} seeds. {self.caption}"
        )
        yield Sheet("repairs", Table(header, list(rows.values()), caption), pd.DataFrame(records))
