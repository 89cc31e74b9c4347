"""The inputs that a stored result was made from, and whether they are still the same.

A header's `inputs` has the digests of the files that the settings of `env` and `agent` name. Those
names are relative to `cwd`, which is relative to the run's folder, so that a project can move.
`init` is the digest of the agent that the seed began from.
"""

import contextlib
import functools
import hashlib
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from adaptrl.core.errors import UserError
from adaptrl.runs.arrays import arrays_digest
from adaptrl.runs.episodes import read_header
from adaptrl.runs.files import Header, parsing
from adaptrl.runs.folder import RunFolder

Digests = dict[str, str]  # by the file's name

SETTLED_AFTER = 2  # seconds; until then, a file may change again within one tick of its clock


class PlannedRun(Protocol):
    """The part of a `Job` that a stored seed is held against."""

    @property
    def config(self) -> Mapping[str, Any]:
        """The content of its config.yaml."""

    @property
    def warm_start(self) -> RunFolder | None:
        """The run of its `init`."""


def file_digest(name: str | Path) -> str | None:
    """A digest of a file's content. None if there is no such file."""
    with contextlib.suppress(OSError, ValueError, RuntimeError):
        path = Path(name).expanduser()
        if path.is_file():
            stat = path.stat()
            if time.time() - max(stat.st_ctime, stat.st_mtime) < SETTLED_AFTER:
                return _content_digest(path)
            return _cached_digest(path, stat.st_ino, stat.st_size, stat.st_mtime, stat.st_ctime)
    return None


@functools.cache
def _cached_digest(path: Path, *_version: float) -> str:
    """The digest of a file, which is read again only when its version differs."""
    return _content_digest(path)


def _content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def named_files(value: Any) -> Digests:
    """The digests of the files that a setting names, however deep within lists and mappings."""
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return {name: digest for part in parts for name, digest in named_files(part).items()}
    digest = file_digest(value) if isinstance(value, str) else None
    return {value: digest} if digest else {}


def record(files: Mapping[str, Digests], folder: RunFolder, init: str | None) -> dict[str, Any]:
    """The `inputs` for a header in this folder, from the `named_files` at the seed's start.

    A file that has changed since is one that the code writes, such as a log, and so is no input.
    """
    inputs: dict[str, Any] = {}
    for group, digests in files.items():
        if digests:
            inputs[group] = {name: old for name, old in digests.items() if file_digest(name) == old}
    if inputs:
        inputs["cwd"] = os.path.relpath(Path.cwd(), folder.path.resolve())
    if init:
        inputs["init"] = init
    return inputs


def files_in(header: Header) -> Iterator[tuple[str, str, str]]:
    """The group, the name and the digest of each input file that a header records."""
    for group in "env", "agent":
        for name, digest in header.get("inputs", {}).get(group, {}).items():
            if digest != "output":  # older headers also list what the code wrote
                yield group, str(name), str(digest)


def agent_digest(folder: RunFolder, seed: int) -> str | None:
    """A digest of what a seed has learned, or None if no file tells."""
    path = folder.file("agents", seed)
    with contextlib.suppress(UserError, OSError), parsing(path):
        return arrays_digest(path)
    with contextlib.suppress(UserError, OSError):
        return read_header(folder.file("episodes", seed)).get("agent")
    return None


def why_changed(header: Header, folder: RunFolder, job: PlannedRun | None = None) -> str:
    """Which input is no longer the one that the result was made from. Empty if none.

    A job would read a file from the current folder. A file that is missing does not count.
    """
    if began_from := header.get("inputs", {}).get("init"):
        source = job.warm_start if job else folder.warm_start(folder.config)[0]
        if source and agent_digest(source, header["seed"]) not in (began_from, None):
            return f"begun from an agent of {source.path}, which has changed since"
    for _, name, digest in files_in(header):
        home = Path() if job else folder.path.resolve() / str(header["inputs"]["cwd"])
        if file_digest(home / os.path.expanduser(name)) not in (digest, None):  # noqa: PTH111
            return f"made from {name}, which has changed since"
    return ""
