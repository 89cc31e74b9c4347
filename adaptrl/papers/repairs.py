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
    tasks: Mapping[str, str]  # by title: an experiment, narrowed to one run
    printed: Mapping[str, str]  # settings as `reading=literal` has them, by the change from them
    measures: Sequence[str]
    caption: str

    def steps(self, task: str) -> dict[str, str]:
        """For each row, the overrides that are left after the repairs so far."""
        names, settings = ["none: the literal reading", *self.printed], [*self.printed.values()]
        return {
            name: " ".join([task, "reading=default", *settings[done:]])
            for done, name in enumerate(names)
        }

    def item(self) -> Item:
        lines = [line for task in self.tasks.values() for line in self.steps(task).values()]
        title = "From the literal reading to the default"
        return Item("repairs", title, lines, self.make, compares=True, is_costly=True)

    def make(self, results: Results) -> Iterator[Content]:
        rows, numbers = dict[str, list[str]](), []
        for title, task in self.tasks.items():
            for repair, line in self.steps(task).items():
                run = results.run(f"+experiment={line}")
                for measure in self.measures:
                    values = run.scores(measure)
                    cell = f"{spread(values)} ({number(np.median(values))})"
                    if lost := len(run.diverged):
                        cell += f", {lost} diverged"
                    rows.setdefault(repair, [repair]).append(cell)
                    numbers.append({
                        "task": title, "repair": repair, "measure": measure, "seeds": len(values),
                        "mean": values.mean(), "median": np.median(values), "diverged": lost,
                    })  # fmt: skip
        header = ["repair", *(f"{title}, {m}" for title in self.tasks for m in self.measures)]
        caption = (
            "Each row adds one change to those above it, and the last is the default reading. "
            f"Steps as mean ± sd (median), over {len(values)} seeds. {self.caption}"
        )
        yield Sheet("repairs", Table(header, [*rows.values()], caption), pd.DataFrame(numbers))
