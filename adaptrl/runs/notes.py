"""The note in `status/` that says who is computing a seed, or why it failed."""

import contextlib
import json
import platform
import time
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from adaptrl.core.errors import DIVERGENCE

HEARTBEAT = 10  # seconds between two touches of a running seed's note
SILENCE = 120  # after so many without one, a process on another machine counts as dead


class Note(NamedTuple):
    running: bool  # its process is still at work
    failure: str
    header: dict[str, Any]  # of a divergence: the revisions and the inputs that led to it

    @property
    def divergence(self) -> str:
        """The failure, if it is that the seed diverged."""
        return self.failure if self.failure.startswith(DIVERGENCE) else ""


def write_note(path: Path, failure: str = "", header: dict[str, Any] | None = None) -> None:
    """Without a failure, it says that this process is at work."""
    process = psutil.Process()
    note = {"host": platform.node(), "pid": process.pid, "started": process.create_time()}
    with contextlib.suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(note | {"failure": failure, "header": header}))


def read_note(path: Path) -> Note:
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, psutil.Error):
        note = json.loads(path.read_bytes())
        if note["failure"]:
            return Note(False, str(note["failure"]), dict(note.get("header") or {}))
        if note["host"] != platform.node():
            return Note(time.time() - path.stat().st_mtime < SILENCE, "", {})
        process = psutil.Process(note["pid"])
        is_same = abs(process.create_time() - note["started"]) < SILENCE  # numbers are used again
        return Note(is_same and process.status() != psutil.STATUS_ZOMBIE, "", {})
    return Note(False, "", {})
