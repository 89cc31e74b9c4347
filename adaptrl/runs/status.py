"""The status of a seed. It is decided here alone, from headers, and nothing is written."""

import enum
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from adaptrl.core.text import by_cause
from adaptrl.runs.episodes import read_header
from adaptrl.runs.files import DamagedFileError, parsing
from adaptrl.runs.folder import IMPORTED, RunFolder
from adaptrl.runs.inputs import Needs, why_changed
from adaptrl.runs.notes import read_note
from adaptrl.runs.revisions import Header, why_doubtful, why_stale
from adaptrl.runs.seal import has_its_end

RECOMPUTE = "to compute only such seeds again, add force=stale to the run's command"


class Stage(enum.StrEnum):
    MISSING = enum.auto()
    INTERRUPTED = enum.auto()
    FAILED = enum.auto()
    DONE = enum.auto()
    STALE = enum.auto()  # whole, but today's code or inputs give another result
    DAMAGED = enum.auto()


class Status(NamedTuple):
    stage: Stage
    cause: str = ""  # for a seed that is done: a doubt about it
    header: Header = MappingProxyType({})
    running: bool = False  # some process is computing it, whatever its files hold

    def __str__(self) -> str:
        return "running" if self.running else ": ".join(filter(None, (self.stage, self.cause)))


def seed_status(
    folder: RunFolder, config: Mapping[str, Any], seed: int, needs: Needs | None = None
) -> Status:
    """`config` is the folder's own, or that of a job. Only a newer format raises an error."""
    table, agent, noted = (folder.file(kind, seed) for kind in ("episodes", "agents", "status"))
    try:
        status = file_status(folder, config, seed, table, read_header(table), needs)
        needs_agent = status.stage != Stage.DAMAGED and config["agent"].get("code") != IMPORTED
        if needs_agent and not has_its_end(agent):
            cause = "damaged (it is cut short)" if agent.exists() else "missing"
            status = Status(Stage.DAMAGED, f"{agent} is {cause}")
    except DamagedFileError as error:
        status = Status(Stage.DAMAGED, str(error))
    except (FileNotFoundError, NotADirectoryError):
        begun = noted.exists() or folder.file("checkpoints", seed).exists()
        status = Status(Stage.INTERRUPTED if begun else Stage.MISSING)
    note = read_note(noted)
    # A divergence is a result, and newer than any table beside it.
    if note.divergence or (note.failure and status.stage == Stage.INTERRUPTED):
        return Status(Stage.FAILED, note.failure)
    return status._replace(running=note.running)


def file_status(
    folder: RunFolder,
    config: Mapping[str, Any],
    seed: int,
    path: Path,
    header: Header,
    needs: Needs | None = None,
) -> Status:
    """What one file's header tells: done, stale or damaged."""
    ours = (config.get("facts") or {}).get("hash")
    # A file that was renamed, or copied in from another run, is not this seed's result.
    if header.get("seed", seed) != seed or (ours and header.get("hash", ours) != ours):
        return Status(Stage.DAMAGED, f"{path} belongs to another run or seed")
    if config["agent"].get("code") == IMPORTED:
        return Status(Stage.DONE, header=header)
    source = folder.sources.get("agent", "") if "revision" in config["agent"] else ""
    with parsing(path):
        if cause := why_stale(header, config, source) or why_changed(header, folder, needs):
            return Status(Stage.STALE, cause, header)
    return Status(Stage.DONE, why_doubtful(header, config, source), header)


def diverged_seeds(folder: RunFolder) -> list[int]:
    return [n for n in folder.seeds("status") if read_note(folder.file("status", n)).divergence]


def stale_warnings(folder: RunFolder, causes: Mapping[int, str]) -> list[str]:
    """For seeds that are used although they are stale or in doubt."""
    found = by_cause(causes).items()
    return [f"{folder.path}, {seeds}: {cause}; {RECOMPUTE}." for cause, seeds in found]
