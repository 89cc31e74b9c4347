"""The one check of a stored seed: is it there, is it whole, and would we still compute it so?

It reads only headers, and writes nothing.
"""

import enum
import math
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from adaptrl.core.errors import DIVERGENCE
from adaptrl.core.sources import revision
from adaptrl.core.text import by_cause
from adaptrl.runs.arrays import read_arrays
from adaptrl.runs.episodes import read_header
from adaptrl.runs.files import DamagedFileError, Header, parsing
from adaptrl.runs.folder import IMPORTED, RunFolder
from adaptrl.runs.heartbeat import read_heartbeat
from adaptrl.runs.inputs import PlannedRun, why_changed

RECOMPUTE = "to compute only such seeds again, add force=stale to the run's command"


class Stage(enum.StrEnum):
    """What has become of a seed, by the files that it has left."""

    MISSING = enum.auto()
    INTERRUPTED = enum.auto()
    FAILED = enum.auto()
    DONE = enum.auto()
    STALE = enum.auto()  # whole, but today's code or inputs may give another result
    DAMAGED = enum.auto()


class StoredSeed(NamedTuple):
    """What a run folder holds of one seed."""

    folder: RunFolder
    number: int
    stage: Stage
    header: Header
    cause: str = ""  # why it failed, or how it is damaged
    stale: str = ""  # why it is stale; a seed that diverged may be so too
    running: bool = False  # some process is computing it, whatever its files hold

    @property
    def diverged(self) -> bool:
        """Whether it failed because its agent diverged, which counts as a result."""
        return self.cause.startswith(DIVERGENCE)

    @property
    def is_trial(self) -> bool:
        """Whether it took part in a search's choice."""
        return self.folder.file("trials", self.number).exists()

    def __str__(self) -> str:
        if self.running:
            return "running"
        reason = self.cause or self.stale
        return f"{self.stage}: {reason}" if reason else str(self.stage)


def check_seed(
    folder: RunFolder,
    seed: int,
    kind: str = "episodes",
    job: PlannedRun | None = None,
    with_agent: bool = False,
) -> StoredSeed:
    """Judge a seed by its file of one kind: `episodes`, `agents` or `checkpoints`.

    Given a `job`, the seed is held against that job, and not against the folder's config.yaml.
    `with_agent` also asks for a saved agent. A file of a newer format raises an error.
    """
    config = job.config if job else folder.config
    path = folder.file(kind, seed)
    beat = read_heartbeat(folder, seed)
    header = beat.header or {}
    stored = StoredSeed(folder, seed, Stage.FAILED, header, beat.failure, running=beat.running)
    is_imported = config["agent"].get("code") == IMPORTED
    try:
        # A divergence is a result, and newer than any table or agent beside it.
        if kind == "checkpoints" or not stored.diverged:
            if kind == "episodes":
                header = read_header(path)
            else:
                _, header = read_arrays(path, only_header=True)
            stored = stored._replace(stage=Stage.DONE, header=header, cause="")
            if with_agent and not is_imported and has_agent(header):
                _check_agent_is_there(folder.file("agents", seed))
        elif not header:  # 0.2.0 stored none for a divergence
            return stored
        run_hash = (config.get("facts") or {}).get("hash")
        is_of_other_run = run_hash and header.get("hash", run_hash) != run_hash
        if is_of_other_run or header.get("seed", seed) != seed:
            raise DamagedFileError(f"{path} belongs to another run or seed")
        stale = ""
        if not is_imported:
            with parsing(path):
                stale = _why_code_differs(header, config) or why_changed(header, folder, job)
        stale = stale or _why_forced_out(header, folder)
    except DamagedFileError as error:
        return stored._replace(stage=Stage.DAMAGED, cause=str(error), header={})
    except (FileNotFoundError, NotADirectoryError):
        if beat.failure:
            return stored._replace(stage=Stage.FAILED)
        has_begun = any(folder.file(trace, seed).exists() for trace in ("status", "checkpoints"))
        return stored._replace(stage=Stage.INTERRUPTED if has_begun else Stage.MISSING)
    if not stale:
        return stored
    return stored._replace(stage=Stage.FAILED if stored.diverged else Stage.STALE, stale=stale)


def _check_agent_is_there(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        state = "damaged (it is cut short)" if path.exists() else "missing"
        raise DamagedFileError(f"{path} is {state}")


def _why_forced_out(header: Header, folder: RunFolder) -> str:
    forced = folder.forced
    if forced and header.get("forced") != forced:
        return "computed before the latest force=true"
    return ""


def has_agent(header: Header) -> bool:
    """Whether an agent was saved with the table that has this header. A search saves none."""
    return header.get("agent", "") is not None


def _why_code_differs(header: Header, config: Mapping[str, Any]) -> str:
    """Why today's code may give another result than a file with this header. Empty if not."""
    if "revisions" not in header:
        if "code" not in config["agent"]:  # a folder made by hand claims no code
            return ""
        return "written without a record of revisions" if header else "rewritten without metadata"
    if "inputs" not in header and _had_two_lakes(config["env"]):
        return "tested on another random lake than it learned on"
    if _found_a_scale(header, config):  # revision 1 was not recorded
        return why_revised({"revisions": {"core.rescaling": 1} | header["revisions"]})
    return why_revised(header)


def _found_a_scale(header: Header, config: Mapping[str, Any]) -> bool:
    """Whether the env has an axis without bounds, or a tile coder set the bounds aside."""
    if header.get("algorithm"):  # it meets the env's own observations
        return False
    facts = config.get("facts") or {}
    bounds = [*(facts.get("low") or ()), *(facts.get("high") or ())]
    if any(math.isinf(float(bound)) for bound in bounds):
        return True
    revisions = header["revisions"]
    is_tile_coder = "agents.cmac" in revisions or "agents.tile_coding" in revisions
    has_real_axis = len(facts.get("categories") or ()) < len(facts.get("low") or ())
    return is_tile_coder and has_real_axis and bool(config["agent"].get("rescale"))


def why_revised(header: Header) -> str:
    """Which of the revisions in a header are not today's, in words. Empty if all are."""
    return "; ".join(
        f"written by revision {number} of {module}, which is at revision {revision(module)} here"
        for module, number in header.get("revisions", {}).items()
        if number != revision(module)
    )


def _had_two_lakes(env: Mapping[str, Any]) -> bool:
    """Whether this is the random FrozenLake, which 0.2.0 drew again for the tests."""
    kwargs = env.get("kwargs") or {}
    is_random = kwargs.get("map_name", "") is None and kwargs.get("desc") is None
    return is_random and str(env.get("id")).startswith("FrozenLake")


def diverged_seeds(folder: RunFolder) -> list[int]:
    """The seeds of a run whose agents diverged."""
    failures = {seed: read_heartbeat(folder, seed).failure for seed in folder.seeds("status")}
    return [seed for seed, failure in failures.items() if failure.startswith(DIVERGENCE)]


def stale_warnings(folder: RunFolder, seeds: Iterable[StoredSeed]) -> list[str]:
    """A sentence for each reason why some of these seeds are stale."""
    causes = by_cause({seed.number: seed.stale for seed in seeds})
    return [f"{folder.path}, {which}: {cause}; {RECOMPUTE}." for cause, which in causes.items()]
