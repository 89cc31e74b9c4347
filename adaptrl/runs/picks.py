"""A search's `runs.yaml`, which names the runs and seeds that a report on that search shows."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from adaptrl.core.errors import UserError
from adaptrl.core.metric import PHASES
from adaptrl.core.schema import MAX_SEEDS
from adaptrl.core.yaml_files import SafeLoader, as_yaml, load_yaml
from adaptrl.runs.files import FORMAT, check_format, parsing, replacing

NAME = "runs.yaml"
DEFAULT, TUNED = "default", "tuned"


class Pick(NamedTuple):
    """Some seeds of one run, and the part that the run plays in a search."""

    path: Path
    role: str  # DEFAULT or TUNED
    seeds: range


class Picks(NamedTuple):
    """The defaults and winners of one search, and what it scored them by."""

    runs: Sequence[Pick]
    measure: str
    column: str | None  # None: each env's metric
    caution: str = ""  # if the winners are not confirmed
    phase: str | None = None  # None: as the protocol implies


def write_picks(folder: Path, picks: Picks) -> None:
    """Write the `runs.yaml` of the search in a folder."""
    runs = [
        {
            # It is relative, so that a results folder can move.
            "path": os.path.relpath(path.resolve(), folder.resolve()),
            "role": role,
            "first_seed": seeds.start,
            "seeds": len(seeds),
        }
        for path, role, seeds in picks.runs
    ]
    with replacing(folder / NAME) as file:
        file.write(as_yaml({"format": FORMAT} | picks._asdict() | {"runs": runs}).encode())


def read_picks(folder: Path) -> Picks | None:
    """The picks of a search, or None for any other folder."""
    path = folder / NAME
    if not path.is_file():
        if (folder / "search.yaml").is_file():
            raise UserError(f"{folder} lacks {NAME}; give the command in its search.yaml again")
        return None
    with parsing(path):
        record = load_yaml(path, SafeLoader)
        check_format(path, record)
        runs = []
        for entry in record["runs"]:
            run_path = Path(os.path.relpath(folder.resolve() / entry["path"]))
            role, first = str(entry["role"]), entry["first_seed"]
            runs.append(Pick(run_path, role, range(first, first + min(entry["seeds"], MAX_SEEDS))))
        column = record["column"]
        if column:
            column = str(column)
        phase = record.get("phase") if record.get("phase") in PHASES else None
        return Picks(runs, str(record["measure"]), column, str(record["caution"]), phase)
