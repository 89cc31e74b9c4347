"""`adaptrl status [DIR ...]`."""

import time

from adaptrl.cli import Parser
from adaptrl.core.text import by_cause, columns, duration, printable, size


def main(args: list[str]) -> int:
    parser = Parser("adaptrl status", description="A line for each run: its seeds, cost and age.")
    parser.add_argument("dirs", nargs="*", default=["runs"], metavar="DIR", help="default: runs")
    places = parser.parse_args(args).dirs

    from adaptrl.runs.folder import find_runs
    from adaptrl.runs.overview import newest_edits, overviews

    if not (runs := overviews(find_runs(places))):
        print(f"There are no runs in {', '.join(places)}.")
        return 0
    newest, now = newest_edits(runs), time.time()
    rows = [["run", "done", "CPU", "size", "age", "notes"]]
    for run in runs:
        notes = [
            f"{group} {edit.label}: {'newest' if newest[edit.name] == edit.label else 'older'} edit"
            for group, edit in run.edits.items()
        ]
        notes += [run.problem] if run.problem else []
        notes += [f"{seeds} {words}" for words, seeds in by_cause(run.remarks).items()]
        done = "" if run.problem else f"{run.done} of {run.asked}"
        cost = duration(run.cpu_seconds), size(run.bytes), duration(max(now - run.written, 0))
        rows.append([printable(str(run.path)), done, *cost, printable("; ".join(notes))])
    print(columns(rows))
    return 0
