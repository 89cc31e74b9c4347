"""The inputs that a stored result was made from, and whether they are still the same.

A header's `inputs` has the digests of the files that a user's `env` and `agent` read. Their names
are relative to `cwd`, which is relative to the run's folder, so that a project can move. `init` is
the digest of the agent that the seed began from.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from adaptrl.core.errors import UserError
from adaptrl.core.opened_files import ABSENT, OUTPUT, Digests, file_digest
from adaptrl.runs.arrays import arrays_digest
from adaptrl.runs.episodes import read_header
from adaptrl.runs.files import Header, parsing
from adaptrl.runs.folder import RunFolder

READERS = ("env", "agent")


class PlannedRun(Protocol):
    """The part of a `Job` that a stored seed is held against."""

    @property
    def config(self) -> Mapping[str, Any]: ...

    @property
    def first_files(self) -> Mapping[str, Digests]: ...

    @property
    def warm_start(self) -> RunFolder | None: ...


def record(files: Mapping[str, Digests], folder: RunFolder, init: str | None) -> dict[str, Any]:
    """The `inputs` for a header in this folder."""
    found: dict[str, Any] = {
        group: {_name(path): digest for path, digest in sorted(digests.items())}
        for group, digests in files.items()
        if digests
    }
    if found:
        found["cwd"] = os.path.relpath(Path.cwd(), folder.path.resolve())
    return found | ({"init": init} if init else {})


def _name(path: str) -> str:
    here = Path.cwd()
    return Path(path).relative_to(here).as_posix() if Path(path).is_relative_to(here) else path


def files_in(header: Header) -> Iterator[tuple[str, str, str]]:
    """The group, the name and the digest of each file that a header records."""
    for group in READERS:
        for name, digest in header.get("inputs", {}).get(group, {}).items():
            yield group, str(name), str(digest)


def _old_place(header: Header, folder: RunFolder, name: str) -> str:
    return os.path.normpath(folder.path.resolve() / str(header["inputs"]["cwd"]) / name)


def place_for_job(header: Header, folder: RunFolder, name: str) -> str:
    """Where a recorded file is now: as seen from the current folder, or else where it was."""
    is_here = file_digest(name) != ABSENT
    return str(Path.cwd() / name) if is_here else _old_place(header, folder, name)


def agent_digest(folder: RunFolder, seed: int) -> str | None:
    """A digest of what a seed has learned, or None if no file tells."""
    with contextlib.suppress(UserError, OSError), parsing(path := folder.file("agents", seed)):
        return arrays_digest(path)
    with contextlib.suppress(UserError, OSError):
        return read_header(folder.file("episodes", seed)).get("agent")
    return None


def why_changed(header: Header, folder: RunFolder, job: PlannedRun | None = None) -> str:
    """Which input is no longer the one that the result was made from. Empty if none."""
    if began_from := header.get("inputs", {}).get("init"):
        source = job.warm_start if job else folder.warm_start(folder.config)[0]
        if source and agent_digest(source, header["seed"]) not in (began_from, None):
            return f"begun from an agent of {source.path}, which has changed since"
    return _for_job(header, folder, job.first_files) if job else _for_reader(header, folder)


def _for_reader(header: Header, folder: RunFolder) -> str:
    """Why a seed is stale for a report: a file has changed. A missing one does not count."""
    for _, name, digest in files_in(header):
        if digest == OUTPUT:
            continue
        if file_digest(_old_place(header, folder, name)) not in (digest, ABSENT):
            return f"made from {name}, which has changed since"
    return ""


def _for_job(header: Header, folder: RunFolder, needed: Mapping[str, Digests]) -> str:
    """Why a seed is stale for a job: a file has changed, is gone, or is newly `needed`."""
    now = {_name(path): digest for own in needed.values() for path, digest in own.items()}
    known = {name: digest for _, name, digest in files_in(header)}
    for name, digest in known.items():
        if OUTPUT in (digest, now.get(name)) or (found := file_digest(name)) == digest:
            continue
        if found != ABSENT:
            return f"made from {name}, which has changed since"
        # From another folder, the code may reach the same content by another name.
        if digest not in (file_digest(_old_place(header, folder, name)), *now.values()):
            return f"made from {name}, which is gone"
    contents = {*known.values(), ABSENT, OUTPUT}
    for name in (name for name in now if name not in known and now[name] not in contents):
        return f"made without a record of {name} as it is now"
    return ""
