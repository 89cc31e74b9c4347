"""A search's `runs.yaml`, which names the runs and seeds that a report on that search shows."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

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


def write_picks(folder: Path, picks: Iterable[Pick], caution: str = "") -> None:
    runs = [
        # The path is relative, so that a results folder can move.
        {"path": os.path.relpath(path.resolve(), folder.resolve()), "role": role}
        | {"first_seed": seeds.start, "seeds": len(seeds)}
        for path, role, seeds in picks
    ]
    with replacing(folder / NAME) as file:
        file.write(as_yaml({"format": FORMAT, "caution": caution, "runs": runs}).encode())


def read_picks(folder: Path) -> tuple[list[Pick], str]:
    """The picks of a search, and a caution about them. Any other folder has neither."""
    if not (path := folder / NAME).is_file():
        return [], ""
    with parsing(path):
        record = load_yaml(path, SafeLoader)
        check_format(path, record)
        return [
            Pick(
                Path(os.path.relpath(folder.resolve() / own["path"])),
                str(own["role"]),
                range(own["first_seed"], own["first_seed"] + min(own["seeds"], MAX_SEEDS)),
            )
            for own in record["runs"]
        ], str(record["caution"])
