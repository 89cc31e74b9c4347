"""What all stored files share: atomic writing, a format version, and how damage is reported."""

import contextlib
import os
import platform
import re
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import psutil

from adaptrl.core.errors import UserError, one_line
from adaptrl.core.text import warn

Header = Mapping[str, Any]  # the metadata of a stored file

FORMAT = 1
ABANDONED_AFTER = 600  # seconds without a write to another machine's temporary file
LEASE_SECONDS = 15
HOST = f"{zlib.crc32(platform.node().encode()):08x}"


class DamagedFileError(UserError):
    """A stored file cannot be read."""


UNREADABLE = DamagedFileError, OSError


@contextlib.contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Report any error from parsing a file as damage to that file."""
    try:
        yield
    except (UserError, FileNotFoundError, NotADirectoryError, PermissionError, MemoryError):
        raise
    except Exception as error:  # parsers fail in every way on damaged bytes
        raise DamagedFileError(f"{path} is damaged ({one_line(error)[:120]})") from error


def check_format(path: Path, header: Header) -> None:
    """Raise if a file was written in a newer format than this release reads."""
    if header.get("format", FORMAT) > FORMAT:
        raise UserError(
            f"{path} has format version {header['format']}, and this adaptrl reads up to "
            f"version {FORMAT}; upgrade adaptrl"
        )


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` only once it is whole and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_beside(path)
    try:
        with temporary.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


@contextlib.contextmanager
def one_at_a_time(folder: Path) -> Iterator[None]:
    """Wait until no other command is within such a block for this folder."""
    import filelock  # slow to import, and most commands do without it

    folder.mkdir(parents=True, exist_ok=True)
    # Without `flock`, a lock is a file, and that must expire in case its command has died.
    native = filelock.FileLock(folder / ".lock", fallback_to_soft=False)
    lease = filelock.SoftFileLease(folder / ".lease", lease_duration=LEASE_SECONDS)
    with contextlib.ExitStack() as held:
        for lock in native, lease:
            with contextlib.suppress(OSError):
                try:
                    held.enter_context(lock.acquire(timeout=1))
                except filelock.Timeout:
                    warn(f"waiting for the command that holds {lock.lock_file}")
                    held.enter_context(lock)
                break
        yield


def temporary_beside(path: Path) -> Path:
    """A new name that says which process made it. The leading dot hides it from pandas."""
    return path.with_name(f".{path.name}.{HOST}-{os.getpid()}.{uuid.uuid4().hex[:12]}.tmp")


def remove_leftovers(folder: Path) -> None:
    """Delete the temporary files and folders that killed processes left in a folder."""
    for leftover in folder.glob(f".*.{'[0-9a-f]' * 12}.tmp"):
        with contextlib.suppress(OSError):
            if maker := re.search(rf"\.{HOST}-(\d{{1,9}})\.", leftover.name):
                is_abandoned = not psutil.pid_exists(int(maker[1]))
            else:
                is_abandoned = leftover.stat().st_mtime < time.time() - ABANDONED_AFTER
            if not is_abandoned:
                continue
            if leftover.is_dir():
                shutil.rmtree(leftover)
            else:
                leftover.unlink()
